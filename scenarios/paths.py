"""Polylines with headings, measured by arc length."""

import math

import numpy as np

from simharness.scenarios.geometry import clamp, norm, segment_distance, wrap_angle
from simharness.scenarios.kernels import Array, frozen, inline_rule, kernel, rule

# A path is an array of these. Aligned runs of 2, 4, 8... segments form a search tree: the point in the middle of
# a run holds its `bulge`, a bound on how far the run strays from its chord.
PATH_POINT = np.dtype([("x", "f8"), ("y", "f8"), ("heading", "f8"), ("arc", "f8"), ("bulge", "f8")])
_ROUNDING_M = 1e-6


def make_paths(x: Array, y: Array, starts: Array, heading: Array | None = None) -> Array:
    """Several paths in one array; path `i` is `[starts[i]:starts[i + 1]]`. By default a point faces the next one."""
    if heading is None:
        heading = np.arctan2(np.diff(y, append=0.0), np.diff(x, append=0.0))
        heading[starts[1:] - 1] = heading[starts[1:] - 2]
    points = np.zeros(len(x), PATH_POINT)
    points["x"], points["y"], points["heading"] = x, y, heading
    _measure_paths(points, np.array(starts, np.int64))
    return frozen(points)


def make_path(x: Array, y: Array, heading: Array | None = None) -> Array:
    return make_paths(x, y, np.array([0, len(x)]), heading)


def shifted_left(path: Array, offset: float) -> Array:
    heading = path["heading"]
    return make_path(path["x"] - offset * np.sin(heading), path["y"] + offset * np.cos(heading), heading)


@kernel
def _measure_paths(points: Array, starts: Array) -> None:
    for index in range(len(starts) - 1):
        path = points[starts[index] : starts[index + 1]]
        for i in range(1, len(path)):
            point, before = path[i], path[i - 1]
            point.arc = before.arc + norm(point.x - before.x, point.y - before.y)
            point.heading = before.heading + wrap_angle(point.heading - before.heading)
        _measure_bulges(path)


@rule
def _measure_bulges(path: Array) -> None:
    last, half = len(path) - 1, 1
    while half < last:
        for middle in range(half, last, 2 * half):
            point = path[middle]
            offset, _ = segment_distance(point.x, point.y, path[middle - half], path[min(middle + half, last)])
            point.bulge = offset + max(_bulge(path, middle - half, half), _bulge(path, middle, half))
        half *= 2


@inline_rule
def _fitted(path: Array, first: int, size: int) -> int:
    """The size of a run once it is halved until its middle lies inside the path."""
    while size > 1 and first + size // 2 >= len(path) - 1:
        size //= 2
    return size


@inline_rule
def _bulge(path: Array, first: int, size: int) -> float:
    size = _fitted(path, first, size)
    return path[first + size // 2].bulge if size > 1 else 0.0


@rule
def nearest_within(path: Array, x: float, y: float, limit: float) -> tuple[float, float]:
    """The distance to the path's nearest point and that point's arc length; infinity beyond `limit`."""
    last, first, size = len(path) - 1, 0, 1
    while size < last:
        size *= 2
    best, best_arc = math.inf, 0.0
    while first < last:
        size = _fitted(path, first, size)
        start, end = path[first], path[min(first + size, last)]
        distance, share = segment_distance(x, y, start, end)
        bulge = _bulge(path, first, size)
        if distance - bulge <= limit:
            limit = min(limit, distance + bulge + _ROUNDING_M)
            if size > 1:
                size //= 2
                continue
            if distance < best:
                best, best_arc = distance, start.arc + share * (end.arc - start.arc)
        first += size
        size = first & -first
    return best, best_arc


@kernel
def project(path: Array, x: float, y: float) -> float:
    """The arc length of the path's point nearest to (x, y)."""
    return nearest_within(path, x, y, math.inf)[1]


@inline_rule
def segment_at(path: Array, arc: float) -> int:
    """The index of the point that ends the segment holding `arc`."""
    low, high = 1, len(path) - 1
    while low < high:
        middle = (low + high) // 2
        if path[middle].arc < arc:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def pose_at(path: Array, arc: float) -> tuple[float, float, float]:
    """x, y and heading at an arc length, which is clamped to the path."""
    index = segment_at(path, arc)
    a, b = path[index - 1], path[index]
    share = clamp((arc - a.arc) / (b.arc - a.arc), 0.0, 1.0) if b.arc > a.arc else 0.0
    heading = wrap_angle(a.heading + share * (b.heading - a.heading))
    return a.x + share * (b.x - a.x), a.y + share * (b.y - a.y), heading


@kernel
def fit_to_vertices(path: Array, x: float, y: float, heading: float) -> tuple[float, float]:
    """The distance to the path's nearest vertex, and the size of the heading error there."""
    best, error = math.inf, math.inf
    for point in path:
        distance = norm(point.x - x, point.y - y)
        if distance < best:
            best, error = distance, abs(wrap_angle(point.heading - heading))
    return best, error
