"""Everything about a scene that does not depend on the policy, prepared once."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from simharness.agents.planners.pdm_closed import pdm_closed
from simharness.agents.plans import sample_timed_path
from simharness.agents.tracker import track
from simharness.agents.traffic.idm import IdmTraffic
from simharness.agents.traffic.model import TrafficModel
from simharness.agents.traffic.reactive import ReactiveTraffic
from simharness.agents.traffic.replay import LogTraffic
from simharness.agents.world import World
from simharness.metrics.driving import judge_driving
from simharness.metrics.history_comfort import comfort_history
from simharness.metrics.road import RedLights, Road, road_along
from simharness.metrics.totals import EPDMS, ScoreVersion
from simharness.metrics.traffic_lights import red_lights
from simharness.scenarios.clock import FRAME_S, PLAN_S, PLAN_STEPS, STEP_S
from simharness.scenarios.errors import SettingError
from simharness.scenarios.kernels import Array
from simharness.scenarios.route import Route, find_route
from simharness.scenarios.scene import Scene
from simharness.scenarios.tracks import Tracks


def _lane_follow(scene: Scene, logged: Tracks) -> TrafficModel:
    from simharness.agents.lane_follow.traffic import LaneFollowTraffic  # only its users wait for the import

    return LaneFollowTraffic(scene, logged)


TRAFFIC_MODELS: dict[str, Callable[[Scene, Tracks], TrafficModel]] = {
    "log": LogTraffic,
    "idm": IdmTraffic,
    "reactive": ReactiveTraffic,
    "lane-follow": _lane_follow,
}
CLOSED_LOOP_TRAFFIC = "reactive"
LONGEST_HORIZON_S = 600.0


@dataclass(frozen=True)
class Rules:
    """How an episode is run. The defaults are NAVSIM's: one decision, tracked for 4 s."""

    traffic: str = "log"
    steps: int = PLAN_STEPS
    steps_per_decision: int = PLAN_STEPS

    def __post_init__(self) -> None:
        if self.traffic not in TRAFFIC_MODELS:
            raise SettingError(
                f"There is no traffic {self.traffic!r}. Choose from: {', '.join(TRAFFIC_MODELS)}. "
                "The devkit's non_reactive is log, and its reactive is idm."
            )

    @classmethod
    def from_seconds(cls, traffic: str, horizon: float, replan_interval: float) -> "Rules":
        steps = _steps("horizon", horizon, FRAME_S, LONGEST_HORIZON_S)
        return cls(traffic, steps, min(_steps("replan interval", replan_interval, STEP_S, PLAN_S), steps))

    @property
    def closed_loop(self) -> bool:
        return self.steps_per_decision < self.steps

    def for_scene(self, scene: Scene) -> "Rules":
        """A synthetic scene has no logged future, so its traffic is always IDM."""
        return Rules("idm", self.steps, self.steps_per_decision) if scene.synthetic else self


def _steps(name: str, seconds: float, shortest: float, longest: float) -> int:
    if not (shortest <= seconds <= longest and math.isclose(seconds / STEP_S, round(seconds / STEP_S))):
        raise SettingError(
            f"The {name} must be a multiple of {STEP_S} s from {shortest} to {longest:g} s, not {seconds}."
        )
    return round(seconds / STEP_S)


@dataclass(frozen=True)
class Course:
    scene: Scene
    rules: Rules

    @cached_property
    def logged(self) -> Tracks:
        return self.scene.tracks(self.rules.steps)

    @cached_property
    def traffic(self) -> TrafficModel:
        return TRAFFIC_MODELS[self.rules.traffic](self.scene, self.logged)

    @cached_property
    def route(self) -> Route:
        return find_route(self.scene, whole=self.rules.closed_loop)

    @cached_property
    def road(self) -> Road:
        return road_along(self.route, None if self.rules.closed_loop else self.scene.start[0])

    @cached_property
    def lights(self) -> RedLights:
        # NAVSIM's oddity: lights count on the route as logged, not as repaired.
        return red_lights(self.scene, self.scene.map.lanes_of(self.scene.logged_route), self.rules.steps)

    @cached_property
    def history(self) -> Array:
        return comfort_history(self.scene)

    @cached_property
    def reference(self) -> Array:
        """PDM-Closed's first plan, tracked: EGO_STATE [1, step]."""
        return self.track_reference(EPDMS)[:, : self.rules.steps + 1]

    def reference_poses(self, version: ScoreVersion) -> Array:
        return pdm_closed(World(self.scene, 0, self.scene.start, self.logged, self.route, self.road), version)

    def track_reference(self, version: ScoreVersion) -> Array:
        return track(sample_timed_path(self.reference_poses(version), self.scene.time_us), self.scene.start)

    def judge(self, rollouts: Array, tracks: Tracks) -> Array:
        """The findings that depend on the map and the traffic."""
        steps = rollouts.shape[1]
        if tracks.states.shape[2] > steps:  # tracks come in whole frames
            tracks = Tracks(tracks.objects, tracks.states[:, :, :steps].copy())
        return judge_driving(rollouts, self.road, self.lights, tracks)


# Training code scores the same scene again and again.
prepare_course = functools.lru_cache(maxsize=8)(Course)
