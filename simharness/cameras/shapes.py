"""Flat shapes in space, packed for drawing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simharness.scenarios.appearance import Colour
from simharness.scenarios.kernels import Array


class Shapes(NamedTuple):
    """Rings in the order of painting. The rings of one fill are painted together, so an inner one is a hole."""

    points: Array  # (n, 3); ring i is points[ring_starts[i]:ring_starts[i + 1]]
    ring_starts: Array
    ring_fills: Array  # each ring's index into `colours`
    colours: Array  # int64 (fills, 3)


def pack_fills(fills: Sequence[tuple[Colour, Array, Array]]) -> Shapes:
    """From each fill's colour, points (n, 2) on the ground, and sizes of rings."""
    flat = np.concatenate([points for _, points, _ in fills])
    sizes = [ring_sizes for _, _, ring_sizes in fills]
    return Shapes(
        np.column_stack([flat, np.zeros(len(flat))]),
        np.concatenate([[0], *sizes]).cumsum().astype(np.int64),
        np.repeat(np.arange(len(fills)), [len(ring_sizes) for ring_sizes in sizes]),
        np.array([colour for colour, _, _ in fills], np.int64),
    )


def pack_faces(faces: Array, colours: Array) -> Shapes:
    """From quadrilaterals (n, 4, 3) and their colours (n, 3)."""
    return Shapes(faces.reshape(-1, 3), np.arange(len(faces) + 1) * 4, np.arange(len(faces)), np.minimum(colours, 255))
