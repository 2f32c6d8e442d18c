"""What the collision scorers share: which objects come near a rollout, and on which side of the ego they are."""

import math
from typing import NamedTuple

import numpy as np

from simharness.scenarios.geometry import moved_forward, norm, reach, to_frame
from simharness.scenarios.kernels import Array, Record, inline_rule, rule
from simharness.scenarios.vehicle import body, speed

_CONE_COS = math.cos(math.radians(30))

BOUNDS = np.dtype([("min_x", "f8"), ("min_y", "f8"), ("max_x", "f8"), ("max_y", "f8")])
SPAN = np.dtype([("row", "i8"), ("first", "i8"), ("last", "i8")])  # the steps at which the ego may reach an object


class Encounters(NamedTuple):
    """The objects of one world, and those of them that one rollout may touch."""

    objects: Array  # OBJECT [object]
    states: Array  # OBJECT_STATE [object, step]
    spans: Array  # SPAN


@rule
def sweep_objects(objects: Array, states: Array, bounds: Array) -> None:
    """Fill `bounds` with the area that each object covers over all steps."""
    for row in range(len(objects)):
        min_x, min_y, max_x, max_y = math.inf, math.inf, -math.inf, -math.inf
        for state in states[row]:
            if state.valid:
                min_x, min_y = min(min_x, state.x), min(min_y, state.y)
                max_x, max_y = max(max_x, state.x), max(max_y, state.y)
        radius = norm(objects[row].length, objects[row].width) / 2
        _set(bounds[row], min_x - radius, min_y - radius, max_x + radius, max_y + radius)


@rule
def find_spans(rollout: Array, look_ahead_s: float, bounds: Array, ego_bounds: Array, spans: Array) -> int:
    """Fill and count the spans. `ego_bounds` is room for one more row than the rollout has steps."""
    min_x, min_y, max_x, max_y = math.inf, math.inf, -math.inf, -math.inf
    for step in range(len(rollout)):
        half_travel = speed(rollout[step]) * look_ahead_s / 2
        middle = moved_forward(body(rollout[step]), half_travel)
        dx = reach(middle, 1.0, 0.0) + half_travel * abs(middle.cos)
        dy = reach(middle, 0.0, 1.0) + half_travel * abs(middle.sin)
        _set(ego_bounds[step], middle.x - dx, middle.y - dy, middle.x + dx, middle.y + dy)
        min_x, min_y = min(min_x, middle.x - dx), min(min_y, middle.y - dy)
        max_x, max_y = max(max_x, middle.x + dx), max(max_y, middle.y + dy)
    overall = ego_bounds[len(rollout)]
    _set(overall, min_x, min_y, max_x, max_y)
    count = 0
    for row in range(len(bounds)):
        if _overlap(bounds[row], overall):
            first, last = 0, len(rollout) - 1
            while first <= last and not _overlap(bounds[row], ego_bounds[first]):
                first += 1
            while first <= last and not _overlap(bounds[row], ego_bounds[last]):
                last -= 1
            spans[count].row, spans[count].first, spans[count].last = row, first, last
            count += first <= last
    return count


@inline_rule
def _set(bounds: Record, min_x: float, min_y: float, max_x: float, max_y: float) -> None:
    bounds.min_x, bounds.min_y, bounds.max_x, bounds.max_y = min_x, min_y, max_x, max_y


@inline_rule
def _overlap(a: Record, b: Record) -> bool:
    return (a.min_x <= b.max_x) & (b.min_x <= a.max_x) & (a.min_y <= b.max_y) & (b.min_y <= a.max_y)


@inline_rule
def _bearing_cos(ego: Record, other: Record) -> float:
    along, across = to_frame(other.x - ego.x, other.y - ego.y, ego.cos, ego.sin)
    return along / norm(along, across)


@inline_rule
def is_ahead(ego: Record, other: Record) -> bool:
    """Within 30 degrees of straight ahead, seen from the rear axle."""
    return _bearing_cos(ego, other) > _CONE_COS


@inline_rule
def is_behind(ego: Record, other: Record) -> bool:
    return _bearing_cos(ego, other) < -_CONE_COS
