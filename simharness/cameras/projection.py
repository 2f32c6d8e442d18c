"""Paints flat shapes as a camera with lens distortion sees them."""

from typing import NamedTuple

import numpy as np

from simharness.cameras.filling import paint_rings
from simharness.cameras.shapes import Shapes
from simharness.scenarios.kernels import Array, Record, inline_rule, kernel, rule
from simharness.scenarios.strip import Lens, to_pixel

_NEAREST_M = 0.05
_LONGEST_SLOPE = 0.04  # a straight edge is bent by the lens, so it is drawn in pieces no longer than this
_RAY = np.dtype([("right", "f8"), ("down", "f8"), ("forward", "f8")])
_PLANES = 5


class Viewpoint(NamedTuple):
    position: Array  # (3,)
    axes: Array  # (3, 3); the rows are the camera's right, down and forward
    lens: Lens
    slopes: tuple[float, float, float, float]  # the field of view


def paint_shapes(picture: Array, columns: range, shapes: Shapes, view: Viewpoint) -> None:
    most_points = 2 * int((shapes.ring_starts[1:] - shapes.ring_starts[:-1]).max(initial=0)) + 8
    rays, ends = np.empty((2, _PLANES * most_points), _RAY), np.empty(len(shapes.ring_fills), np.int64)
    pixels = np.empty((4 * len(shapes.points) + 4096, 2))
    while not _project_rings(shapes.points, shapes.ring_starts, view, rays, pixels, ends):
        pixels = np.empty((4 * len(pixels), 2))
    paint_rings(picture, shapes, pixels, ends, columns)


@kernel
def _project_rings(points: Array, ring_starts: Array, view: Viewpoint, rays: Array, pixels: Array, ends: Array) -> bool:
    """False if the pixels do not fit."""
    written = 0
    for ring in range(len(ends)):
        count = ring_starts[ring + 1] - ring_starts[ring]
        cut_by, hidden_by = 0, 2**_PLANES - 1  # the planes that any point is beyond, and that all are
        for index in range(count):
            point, ray = points[ring_starts[ring] + index], rays[0, index]
            ray.right, ray.down = _along(view, 0, point), _along(view, 1, point)
            ray.forward = _along(view, 2, point)
            beyond = 0
            for plane in range(_PLANES):
                beyond |= (_inside(ray, view, plane) <= 0.0) << plane
            cut_by, hidden_by = cut_by | beyond, hidden_by & beyond
        count, turn = 0 if hidden_by else count, 0
        for plane in range(_PLANES):
            if cut_by >> plane & 1:
                count, turn = _clip(rays[turn, :count], view, plane, rays[1 - turn]), 1 - turn
        written = _trace(rays[turn, :count], view.lens, pixels, written)
        if written == len(pixels):
            return False
        ends[ring] = written
    return True


@inline_rule
def _along(view: Viewpoint, axis: int, point: Array) -> float:
    total = 0.0
    for index in range(3):
        total += view.axes[axis, index] * (point[index] - view.position[index])
    return total


@inline_rule
def _inside(ray: Record, view: Viewpoint, plane: int) -> float:
    """Positive on the visible side of one of the planes that bound the field of view."""
    if plane == _PLANES - 1:
        return ray.forward - _NEAREST_M
    beyond = (ray.right if plane < 2 else ray.down) - view.slopes[plane] * ray.forward
    return -beyond if plane % 2 else beyond


@rule
def _clip(ring: Array, view: Viewpoint, plane: int, kept: Array) -> int:
    count = 0
    for index in range(len(ring)):
        a, b = ring[index - 1], ring[index]
        depth_a, depth_b = _inside(a, view, plane), _inside(b, view, plane)
        if (depth_a > 0.0) != (depth_b > 0.0):
            share, cut = depth_a / (depth_a - depth_b), kept[count]
            cut.right, cut.down = a.right + share * (b.right - a.right), a.down + share * (b.down - a.down)
            cut.forward = a.forward + share * (b.forward - a.forward)
            count += 1
        if depth_b > 0.0:
            kept[count] = b
            count += 1
    return count


@rule
def _trace(ring: Array, lens: Lens, pixels: Array, written: int) -> int:
    for index in range(len(ring)):
        a, b = ring[index - 1], ring[index]
        right, down = a.right / a.forward, a.down / a.forward
        to_right, to_down = b.right / b.forward - right, b.down / b.forward - down
        pieces = 1 + int(max(abs(to_right), abs(to_down)) / _LONGEST_SLOPE)
        for piece in range(min(pieces, len(pixels) - written)):
            column, row = to_pixel(lens, right + to_right * piece / pieces, down + to_down * piece / pieces)
            pixels[written, 0], pixels[written, 1] = column, row
            written += 1
    return written
