"""Angles, frames and oriented rectangles. Metres and radians throughout."""

import math
from typing import NamedTuple

import numpy as np

from simharness.scenarios.kernels import Array, Number, Record, inline_rule, kernel, rule


class Rect(NamedTuple):
    """An oriented rectangle, by its centre and the direction of its length. Outside kernels, also many at once."""

    x: Number
    y: Number
    cos: Number
    sin: Number
    half_length: Number
    half_width: Number


CORNER_NAMES = ("front left", "rear left", "rear right", "front right")


def to_local(poses: Array, origin: Array) -> Array:
    """Poses (..., 3) as seen from the pose `origin`."""
    local = np.array(poses, np.float64, order="C")
    _move_into_frame(local.reshape(-1, 3), float(origin[0]), float(origin[1]), float(origin[2]))
    return local


@kernel
def _move_into_frame(poses: Array, x: float, y: float, heading: float) -> None:
    cos, sin = math.cos(heading), math.sin(heading)
    for pose in poses:
        pose[0], pose[1] = to_frame(pose[0] - x, pose[1] - y, cos, sin)
        pose[2] = wrap_angle(pose[2] - heading)


def to_world(poses: Array, origin: Array) -> Array:
    """The inverse of `to_local`. Headings are not wrapped."""
    x, y = to_frame(poses[..., 0], poses[..., 1], math.cos(origin[2]), -math.sin(origin[2]))
    return np.stack([x, y, poses[..., 2]], axis=-1) + origin


@inline_rule
def to_frame(x: Number, y: Number, cos: Number, sin: Number) -> tuple[Number, Number]:
    """A vector's components along and to the left of a direction."""
    return x * cos + y * sin, y * cos - x * sin


@inline_rule
def wrap_angle(angle: Number) -> Number:
    """The same direction, from -pi to pi."""
    return angle - math.tau * np.floor(angle * (1 / math.tau) + 0.5)


@inline_rule
def norm(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)  # math.hypot is several times slower


@inline_rule
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@inline_rule
def rect_point(rect: Rect, forward: Number, left: Number) -> tuple[Number, Number]:
    return rect.x + forward * rect.cos - left * rect.sin, rect.y + forward * rect.sin + left * rect.cos


@inline_rule
def moved_forward(rect: Rect, distance: float) -> Rect:
    x, y = rect_point(rect, distance, 0.0)
    return Rect(x, y, rect.cos, rect.sin, rect.half_length, rect.half_width)


@inline_rule
def grown(rect: Rect, margin: float) -> Rect:
    return Rect(rect.x, rect.y, rect.cos, rect.sin, rect.half_length + margin, rect.half_width + margin)


@inline_rule
def corner(rect: Rect, index: int) -> tuple[float, float]:
    """The corner called `CORNER_NAMES[index]`."""
    forward = rect.half_length if index == 0 or index == 3 else -rect.half_length
    return rect_point(rect, forward, rect.half_width if index < 2 else -rect.half_width)


@inline_rule
def reach(rect: Rect, cos: float, sin: float) -> float:
    """How far a rectangle extends from its centre in a direction."""
    along, across = to_frame(cos, sin, rect.cos, rect.sin)
    return rect.half_length * abs(along) + rect.half_width * abs(across)


@inline_rule
def segment_rect(ax: float, ay: float, bx: float, by: float, half_width: float) -> Rect:
    """The rectangle whose centre line runs from a to b."""
    length = norm(bx - ax, by - ay)
    cos, sin = ((bx - ax) / length, (by - ay) / length) if length > 0.0 else (1.0, 0.0)
    return Rect((ax + bx) / 2, (ay + by) / 2, cos, sin, length / 2, half_width)


@inline_rule
def separation(a: Rect, b: Rect) -> float:
    """The widest gap along any side's normal: at most the distance, and minus the depth where they overlap."""
    cos, sin = to_frame(b.cos, b.sin, a.cos, a.sin)
    cos, sin = abs(cos), abs(sin)
    along_a, across_a = to_frame(b.x - a.x, b.y - a.y, a.cos, a.sin)
    along_b, across_b = to_frame(b.x - a.x, b.y - a.y, b.cos, b.sin)
    return max(
        abs(along_a) - a.half_length - b.half_length * cos - b.half_width * sin,
        abs(across_a) - a.half_width - b.half_length * sin - b.half_width * cos,
        abs(along_b) - b.half_length - a.half_length * cos - a.half_width * sin,
        abs(across_b) - b.half_width - a.half_length * sin - a.half_width * cos,
    )


@inline_rule
def touches(a: Rect, b: Rect) -> bool:
    return separation(a, b) <= 0.0


@rule
def rect_distance(a: Rect, b: Rect) -> float:
    if touches(a, b):
        return 0.0
    squared = math.inf
    for index in range(4):
        squared = min(squared, _squared_corner_distance(a, index, b), _squared_corner_distance(b, index, a))
    return math.sqrt(squared)


@inline_rule
def _squared_corner_distance(rect: Rect, index: int, other: Rect) -> float:
    x, y = corner(rect, index)
    return squared_point_distance(other, x, y)


@inline_rule
def squared_point_distance(rect: Rect, x: float, y: float) -> float:
    along, across = to_frame(x - rect.x, y - rect.y, rect.cos, rect.sin)
    along, across = max(abs(along) - rect.half_length, 0.0), max(abs(across) - rect.half_width, 0.0)
    return along * along + across * across


@inline_rule
def segment_distance(x: float, y: float, a: Record, b: Record) -> tuple[float, float]:
    """The distance from a point to the segment between two records, and the share of it before the nearest point."""
    dx, dy = b.x - a.x, b.y - a.y
    squared_length = dx * dx + dy * dy
    share = clamp(((x - a.x) * dx + (y - a.y) * dy) / squared_length, 0.0, 1.0) if squared_length > 0.0 else 0.0
    return norm(x - a.x - share * dx, y - a.y - share * dy), share
