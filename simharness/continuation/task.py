"""A clip under a protocol: who is simulated, who is scored, and what a model may know."""

import functools
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from simharness.metrics.continuation.protocols import ContinuationProtocol, protocol_for
from simharness.scenarios.clip import MOTION_FIELDS, POSE_FIELDS, SIZE_FIELDS, Clip, columns
from simharness.scenarios.clips.log_clip import clip_of
from simharness.scenarios.errors import DataError
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import Scene


@dataclass(frozen=True)
class Task:
    clip: Clip
    protocol: ContinuationProtocol

    @classmethod
    def of(cls, scene: Scene, protocol: str | None = None) -> "Task":
        clip = clip_of(scene)
        return cls(clip, protocol_for(clip, protocol))

    @property
    def now(self) -> int:
        return self.protocol.history_steps - 1

    @property
    def has_future(self) -> bool:
        return self.clip.states.shape[1] > self.now + self.protocol.future_steps

    @functools.cached_property
    def rows(self) -> Array:
        """The clip's agents that are simulated: those that are there at the last step of the history."""
        if self.clip.states.shape[1] <= self.now:
            raise DataError(
                f"{self.clip.where} has {self.clip.states.shape[1]} steps, "
                f"and {self.protocol.name} needs {self.protocol.history_steps} of history."
            )
        return np.flatnonzero(self.clip.states["valid"][:, self.now])

    @property
    def ids(self) -> Array:
        return self.clip.ids[self.rows]

    @functools.cached_property
    def scored(self) -> Array:
        """The ego and the agents to predict, by rising id, as indices into `rows`."""
        wanted = np.union1d(self.clip.to_predict, [self.clip.ego])
        if absent := self.clip.ids[np.setdiff1d(wanted, self.rows)].tolist():
            raise DataError(
                f"{self.clip.where}: the scored agents {absent} are absent at step {self.now}, where the history of "
                f"{self.protocol.name} ends. The official code cannot score this scenario either."
            )
        return np.searchsorted(self.rows, wanted[self.clip.ids[wanted].argsort()])

    def logged_future(self) -> Array:
        """(agents, steps, 4), invalid steps as the file has them."""
        if not self.has_future:
            raise DataError(f"{self.clip.where} has no logged future for {self.protocol.name}.")
        return columns(self.clip.states[self.rows, self.now + 1 :][:, : self.protocol.future_steps], POSE_FIELDS)

    def observation(self, samples: int, seed: int) -> dict[str, Any]:
        """Plain arrays, none of which is a view of anything that holds the future."""
        clip, history = self.clip, self.clip.states[self.rows, : self.now + 1]
        return {
            "scene": clip.name,
            "samples": samples,
            "steps": self.protocol.future_steps,
            "seed": zlib.crc32(f"{seed} {clip.name}".encode()),
            "object_ids": self.ids,
            "types": clip.types[self.rows],
            "sizes": columns(history[:, -1], SIZE_FIELDS),
            "is_ego": self.rows == clip.ego,
            "is_scored": np.isin(self.rows, [clip.ego, *clip.to_predict]),
            "history": np.where(history["valid"][..., None], columns(history, MOTION_FIELDS), 0.0),
            "valid": history["valid"].copy(),
            "signals": clip.signals[clip.signals["step"] <= self.now],
            "map": {
                name: part.copy() if hasattr(part, "copy") else [] for name, part in clip.streets._asdict().items()
            },
        }


def observe_history(scene: Scene, protocol: str | None = None, samples: int = 32, seed: int = 0) -> dict[str, Any]:
    """What a continuation model is given for a scene. Its `object_ids` are the agents to continue."""
    return Task.of(scene, protocol).observation(samples, seed)
