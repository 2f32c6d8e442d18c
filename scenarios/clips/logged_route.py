"""Finds the lanes that a logged drive follows."""

import math
from collections.abc import Sequence

import numpy as np
import shapely

from simharness.scenarios.geometry import wrap_angle
from simharness.scenarios.kernels import Array

_CANDIDATES = 8
# Costs, in square metres of distance from a lane's middle.
_PER_SQUARE_RAD, _PER_LANE, _JUMP = 20.0, 0.05, 12.0
_MOST_LANES_PER_FRAME = 4
_BEYOND_LOG_M = 150.0
_BESIDE_M, _ALIGNED_RAD = 12.0, 0.45
_PROBES = np.linspace(0.05, 0.95, 5)


def lanes_driven(lines: Sequence[Array], successors: Sequence[Sequence[int]], poses: Array) -> list[int]:
    """The likeliest chain of lanes under some poses, continued as straight as the map allows."""
    shapes, places = np.array([shapely.LineString(line) for line in lines]), shapely.points(poses[:, :2])
    distances = shapely.distance(places[:, None], shapes)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :_CANDIDATES]
    turns = wrap_angle(_headings_near(shapes[nearest], places[:, None]) - poses[:, 2:])
    misfits = np.take_along_axis(distances, nearest, axis=1) ** 2 + _PER_SQUARE_RAD * turns**2

    chains = [(misfit, [lane]) for lane, misfit in zip(nearest[0].tolist(), misfits[0].tolist())]
    for lanes, costs in zip(nearest[1:].tolist(), misfits[1:].tolist()):
        onward = [(cost, chain, _ways_on(successors, chain[-1])) for cost, chain in chains]
        chains = [
            min(
                (
                    cost + misfit + (_PER_LANE * len(ways[lane]) if lane in ways else _JUMP),
                    chain + ways.get(lane, [lane]),
                )
                for cost, chain, ways in onward
            )
            for lane, misfit in zip(lanes, costs)
        ]
    driven = min(chains)[1]
    ahead = shapes[driven[-1]].length - shapes[driven[-1]].project(places[-1])
    while ahead < _BEYOND_LOG_M and (choices := [lane for lane in successors[driven[-1]] if lane not in driven]):
        driven.append(min(choices, key=lambda lane: _bend(lines[driven[-1]], lines[lane])))
        ahead += shapes[driven[-1]].length
    return driven


def lanes_beside(lines: Sequence[Array], driven: Sequence[int], in_junction: Array) -> list[int]:
    """Lanes that run along the driven ones, in their direction. In a junction they must do so throughout."""
    shapes = np.array([shapely.LineString(line) for line in lines])
    probes = shapely.line_interpolate_point(shapes[:, None], _PROBES, normalized=True)
    distances = shapely.distance(probes[..., None], shapes[list(driven)])
    nearest = shapes[list(driven)][distances.argmin(axis=-1)]
    turns = wrap_angle(_headings_near(shapes[:, None], probes) - _headings_near(nearest, probes))
    is_near = distances.min(axis=-1) < _BESIDE_M
    fits = np.where(is_near, np.abs(turns) < _ALIGNED_RAD, ~in_junction[:, None])
    return np.flatnonzero(is_near.any(axis=1) & fits.all(axis=1)).tolist()


def _headings_near(lines: Array, places: Array) -> Array:
    arcs = shapely.line_locate_point(lines, places)
    before, after = (shapely.line_interpolate_point(lines, np.maximum(arcs + step, 0.0)) for step in (-0.5, 0.5))
    return np.arctan2(shapely.get_y(after) - shapely.get_y(before), shapely.get_x(after) - shapely.get_x(before))


def _ways_on(successors: Sequence[Sequence[int]], start: int) -> dict[int, list[int]]:
    ways: dict[int, list[int]] = {start: []}
    for _ in range(_MOST_LANES_PER_FRAME):
        ways = {after: [*way, after] for lane, way in ways.items() for after in successors[lane]} | ways
    return ways


def _bend(before: Array, after: Array) -> float:
    (ax, ay), (bx, by) = before[-1] - before[-2], after[-1] - after[-2]
    return abs(wrap_angle(math.atan2(by, bx) - math.atan2(ay, ax)))
