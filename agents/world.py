"""What a privileged policy sees."""

from typing import NamedTuple

import numpy as np

from simharness.metrics.road import Road
from simharness.scenarios.kernels import Array
from simharness.scenarios.route import Route
from simharness.scenarios.scene import Scene
from simharness.scenarios.tracks import Tracks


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
        return np.array(self.ego.item()[:3])
