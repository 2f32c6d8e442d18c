"""Which scenes belong to a benchmark, and how its two stages are linked."""

from dataclasses import dataclass
from typing import NamedTuple

from simharness.scenarios.vehicle import HISTORY_FRAMES, PLAN_STEPS, STEPS_PER_FRAME


class Group(NamedTuple):
    """Two adjacent first-stage scenes and their second-stage scenes. Each pair is (now, half a second before)."""

    first_stage: tuple[str, str]
    second_stage: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Split:
    """The default takes every scene that can be scored. None means no restriction."""

    name: str | None = None
    folder: str | None = None  # such as "test", of the logs and images
    history_frames: int = HISTORY_FRAMES
    future_frames: int = PLAN_STEPS // STEPS_PER_FRAME
    frame_interval: int = 1
    needs_route: bool = True
    max_scenes: int | None = None
    log_names: frozenset[str] | None = None
    tokens: frozenset[str] | None = None
    synthetic_tokens: frozenset[str] | None = None
    groups: tuple[Group, ...] = ()
