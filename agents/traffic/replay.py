"""`log` traffic: everything moves as it was recorded."""

import numpy as np

from simharness.scenarios.geometry import touches
from simharness.scenarios.kernels import Array, kernel
from simharness.scenarios.scene import Scene
from simharness.scenarios.tracks import Tracks, box
from simharness.scenarios.vehicle import body


class LogTraffic:
    """Objects that overlap the ego at the start are left out. All worlds share the same tracks."""

    reacts = False

    def __init__(self, scene: Scene, logged: Tracks) -> None:
        clear = clear_of_ego(scene, logged)
        self.tracks = logged if clear.all() else Tracks(logged.objects[clear], logged.states.compress(clear, axis=1))
        self.objects = self.tracks.objects

    def start(self, worlds: int) -> "LogTraffic":
        return self

    def advance(self, rollouts: Array, first: int, last: int) -> None:
        pass


def clear_of_ego(scene: Scene, logged: Tracks) -> Array:
    """For each object, whether the ego does not overlap it at the start."""
    clear = np.empty(len(logged.objects), np.bool_)
    _mark_clear(scene.start, logged, clear)
    return clear


@kernel
def _mark_clear(start: Array, tracks: Tracks, clear: Array) -> None:
    for row in range(len(clear)):
        state = tracks.states[0, row, 0]
        clear[row] = not (state.valid and touches(body(start[0]), box(tracks.objects[row], state)))
