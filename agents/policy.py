"""What a policy is given and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from simharness.metrics.road import Road
from simharness.scenarios.kernels import Array
from simharness.scenarios.route import Route
from simharness.scenarios.scene import Scene
from simharness.scenarios.tracks import Tracks
from simharness.scenarios.vehicle import ego_poses

Observation = dict[str, Any]
"""
camera: uint8 (512, 2048, 3), the left, front and right views in RGB. Absent without a camera.
ego: float32 (4, 7), the last four frames at 2 Hz, oldest first. Each is x, y and heading as seen from the present
    rear axle, then vx, vy, ax and ay in the vehicle's frame at that time.
command: 0 left, 1 straight, 2 right, 3 unknown.
"""


@dataclass(frozen=True)
class Sensors:
    """What a policy reads. Nothing else is prepared for it."""

    front: bool = True  # obs["camera"]


NO_SENSORS = Sensors(front=False)


class World(NamedTuple):
    """The simulator's own knowledge at one step, which only a privileged policy sees."""

    scene: Scene
    step: int
    ego: Array  # EGO_STATE, an array of one
    tracks: Tracks  # one world; reacting vehicles are filled in up to `step`
    route: Route
    road: Road

    @property
    def pose(self) -> Array:
        return ego_poses(self.ego)[0]


class Policy:
    """A planner. A plain function of the observation will do; a class needs only the members that it changes."""

    sensors = Sensors()
    privileged = False  # whether it is called with the World as a second argument
    needs_human = False  # whether it reads the logged ego's future, which synthetic scenes lack

    __call__: Callable[..., Any]
    """(obs) -> plan: (8, 3) at 0.5 s or (40, 3) at 0.1 s; x forward, y left and heading, from the rear axle."""

    batch: Callable[[list[Observation]], Any] | None = None
    """(observations) -> plans. If a policy has it, it is given several scenes at once and may keep no state."""
    batch_size = 16

    def reset(self) -> None:
        """Called before each scene."""
