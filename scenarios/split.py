"""Which scenes belong to a benchmark, and how its two stages are linked."""

import hashlib
import json
from dataclasses import dataclass
from typing import NamedTuple

from simharness.scenarios.clock import HISTORY_FRAMES, PLAN_POSES


class Group(NamedTuple):
    """Two adjacent first-stage scenes and their second-stage scenes. Each pair is (now, half a second before)."""

    first_stage: tuple[str, str]
    second_stage: tuple[tuple[str, str], ...]

    @property
    def tokens(self) -> list[str]:
        return [token for pair in (self.first_stage, *self.second_stage) for token in pair]

    def branches(self) -> list[tuple[str, list[str]]]:
        """Each first-stage scene with the scenes that follow it."""
        return [(self.first_stage[side], [pair[side] for pair in self.second_stage]) for side in range(2)]


@dataclass(frozen=True)
class Split:
    """The default takes every scene that can be scored. None means no restriction."""

    name: str | None = None
    folder: str | None = None  # such as "test", of the logs and images
    history_frames: int = HISTORY_FRAMES
    future_frames: int = PLAN_POSES
    frame_interval: int = 1
    needs_route: bool = True
    max_scenes: int | None = None
    log_names: frozenset[str] | None = None
    tokens: frozenset[str] | None = None
    synthetic_tokens: frozenset[str] | None = None
    groups: tuple[Group, ...] = ()

    def digest(self) -> str:
        return hashlib.sha256(json.dumps(vars(self), default=sorted).encode()).hexdigest()[:16]
