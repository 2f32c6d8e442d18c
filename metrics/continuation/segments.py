"""Polylines as single-precision segments."""

from collections.abc import Sequence

import numpy as np

from simharness.scenarios.geometry import clamp
from simharness.scenarios.kernels import Array, Record, inline_rule

SEGMENT = np.dtype([(name, "f4") for name in ("x", "y", "z", "dx", "dy", "dz")])
_ZERO, _ONE = np.float32(0), np.float32(1)


def segments_of(lines: Sequence[Array]) -> tuple[Array, Array]:
    """Line i, which has at least two points, is `segments[starts[i]:starts[i + 1]]`."""
    points, ends = np.concatenate(lines, dtype=np.float32), np.cumsum([len(line) for line in lines])
    segments = np.delete(np.hstack([points[:-1], np.diff(points, axis=0)]), ends[:-1] - 1, axis=0)
    return segments.view(SEGMENT)[:, 0], np.append(0, ends - np.arange(1, len(lines) + 1))


@inline_rule
def share_along(segment: Record, x: np.float32, y: np.float32) -> np.float32:
    """Where a point projects onto a segment's line: 0 at its start, 1 at its end."""
    squared_length = segment.dx * segment.dx + segment.dy * segment.dy
    along = (x - segment.x) * segment.dx + (y - segment.y) * segment.dy
    return along / squared_length if squared_length > 0 else _ZERO


@inline_rule
def share_within(segment: Record, x: np.float32, y: np.float32) -> np.float32:
    return clamp(share_along(segment, x, y), _ZERO, _ONE)  # type: ignore[arg-type, return-value]
