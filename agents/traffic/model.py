"""What the engine asks of a traffic model."""

from typing import Protocol

import numpy as np

from simharness.scenarios.kernels import Array
from simharness.scenarios.records import copy_into
from simharness.scenarios.tracks import OBJECT_STATE, Tracks


class Worlds(Protocol):
    """The traffic of a batch of worlds, as far as it has been stepped."""

    @property
    def tracks(self) -> Tracks: ...

    def advance(self, rollouts: Array, first: int, last: int) -> None:
        """Go from step `first` to step `last`, given EGO_STATE [world, step] up to there."""


class TrafficModel(Protocol):
    """One scene's traffic, ready to be run any number of times."""

    @property
    def reacts(self) -> bool: ...

    @property
    def objects(self) -> Array:
        """The OBJECT rows of every world's tracks."""

    def start(self, worlds: int) -> Worlds: ...


def copies_of(states: Array, worlds: int) -> Array:
    """OBJECT_STATE [world, object, step] from [object, step]."""
    copies = np.empty((worlds, *states.shape), OBJECT_STATE)
    copy_into(copies, states)
    return copies
