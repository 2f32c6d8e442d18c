"""Generated situations, and a policy's plan in each."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from simharness.agents.plugins.hosting import Answer, Host, Outcome, PlanRequest
from simharness.agents.policy import Observation
from simharness.agents.world import World
from simharness.cameras.sensing import Sensing
from simharness.course import Course, Rules
from simharness.episode import Episode
from simharness.scenarios.generated.script import Actor, scripted_scene
from simharness.scenarios.generated.town import Town, course_line
from simharness.scenarios.scene import LEFT, RIGHT, STRAIGHT, UNKNOWN, Scene

_BEND = 1 / 35


class Situation(NamedTuple):
    name: str
    speed: float
    command: int
    bend: float = 0.0  # of the road from 3 m ahead
    is_blocked: bool = False


CRUISING = Situation("on a straight road at 8 m/s", 8.0, STRAIGHT)
TURNING_LEFT = Situation("before a left bend, with command 0 (left)", 6.0, LEFT, _BEND)
TURNING_RIGHT = Situation("before a right bend, with command 2 (right)", 6.0, RIGHT, -_BEND)
SITUATIONS = (
    CRUISING,
    TURNING_LEFT,
    TURNING_RIGHT,
    Situation("with command 3 (unknown)", 8.0, UNKNOWN),
    Situation("at a standstill", 0.0, STRAIGHT),
    Situation("at 25 m/s", 25.0, STRAIGHT),
)
BLOCKED = Situation("before a blocked bend", 8.0, STRAIGHT, _BEND, is_blocked=True)


def scene_of(situation: Situation) -> Scene:
    town = Town("probe", speed_limit=max(situation.speed, 8.0))
    turn = (math.pi / 2 / _BEND, situation.bend)
    road = town.road(course_line(0, 0, 0, (53, 0), turn, (320, 0)), lanes=1)
    lane = town.line_through([road.forward], 0)
    others = [Actor(lane, 66, size=(7.5, 2.4, 3.0))] * situation.is_blocked
    return scripted_scene("probe", town.road_map(), [road.forward], Actor(lane, 50, [(0, situation.speed)]), others)


class Prober:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.seconds: list[float] = []  # that each answer took

    def plan(self, situation: Situation, frames_of: Situation | None = None) -> Outcome:
        """As the first decision of a scene. With `frames_of`, the cameras show that other situation."""
        obs, world = self._input(situation, frames_of)
        started = time.perf_counter()
        answer = self.host.answer(PlanRequest([obs], [world] if self.host.traits.privileged else None))
        self.seconds.append(time.perf_counter() - started)
        return answer.outcomes[0]

    def batch(self, situations: Sequence[Situation]) -> Answer:
        return self.host.answer(PlanRequest([self._input(situation)[0] for situation in situations]))

    def _input(self, situation: Situation, frames_of: Situation | None = None) -> tuple[Observation, World]:
        episode, shown = (Episode(Course(scene_of(one), Rules())) for one in (situation, frames_of or situation))
        obs: Observation = episode.observation() | {"command": situation.command}
        source = "rendered" if self.host.traits.sensors.has_images else "none"
        obs = Sensing(self.host.traits.sensors, source, shown.course.scene, lambda: shown).sense(obs, 0)
        if "commands" in obs:
            obs["commands"][:], obs["poses"] = situation.command, obs["ego"][:, :3].copy()
        return obs, episode.world
