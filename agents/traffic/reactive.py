"""`reactive` traffic: everybody keeps to the log until someone is in the way, then brakes, waits and goes on."""

from typing import NamedTuple

import numpy as np

from simharness.agents.traffic.model import copies_of
from simharness.agents.traffic.reactive_script import Script, write_script
from simharness.agents.traffic.reactive_sight import MOTION
from simharness.agents.traffic.reactive_step import advance_worlds
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import Scene
from simharness.scenarios.tracks import Tracks


class ReactiveTraffic:
    reacts = True

    def __init__(self, scene: Scene, logged: Tracks) -> None:
        self._script, self._steps = write_script(scene, logged), logged.states.shape[2]
        self.objects = self._script.objects

    def start(self, worlds: int) -> "ReactiveWorlds":
        tracks = Tracks(self.objects, copies_of(self._script.states[:, : self._steps], worlds))
        return ReactiveWorlds(tracks, self._script, np.zeros((worlds, len(self.objects) + 1), MOTION))


class ReactiveWorlds(NamedTuple):
    tracks: Tracks
    script: Script
    motions: Array  # MOTION [world, object], and the ego's last

    def advance(self, rollouts: Array, first: int, last: int) -> None:
        assert len(rollouts) == len(self.motions) and last < min(rollouts.shape[1], self.tracks.states.shape[2])
        advance_worlds(self.script, self.motions, self.tracks.states, rollouts, first, last)
