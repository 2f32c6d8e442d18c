"""The steps on which a scored agent passes the stop point of a red light on its own lane."""

import math
from typing import NamedTuple

import numpy as np

from simharness.metrics.continuation.segments import segments_of, share_along, share_within
from simharness.metrics.continuation.worlds import LEAD_IN, Worlds, is_present, per_step
from simharness.scenarios.clip import LaneType, Streets, is_red
from simharness.scenarios.kernels import Array, kernel, rule

_GATE = np.dtype([("x", "f4"), ("y", "f4"), ("share", "f4"), ("segment", "i4"), ("red", "?")], align=True)


class _Lanes(NamedTuple):
    segments: Array  # SEGMENT; lane i is segments[starts[i]:starts[i + 1]]
    starts: Array
    bounds: Array  # (lanes, 4): the least and greatest x and y at which its segments start


def red_light_violations(worlds: Worlds, streets: Streets, signals: Array, first_step: int) -> Array:
    """`first_step` is the clip's step at which the worlds begin."""
    violations, steps = per_step(worlds, np.bool_), worlds.poses.shape[2]
    signals = signals[(signals["step"] >= first_step) & (signals["step"] < first_step + steps)]
    rows = [
        row for row, line in enumerate(streets.lanes) if len(line) > 1 and streets.lane_types[row] == LaneType.STREET
    ]
    ids, first_rows = np.unique(streets.lane_ids[rows], return_index=True)
    is_ever_red = np.isin(ids, signals["lane_id"][is_red(signals)])
    if not is_ever_red.any():
        return violations
    ids, signalled = ids[is_ever_red], first_rows[is_ever_red]
    signals = signals[np.isin(signals["lane_id"], ids)]
    gates = np.zeros((len(ids), steps), _GATE)  # Waymo's oddity: an absent signal stops at the origin
    places = np.searchsorted(ids, signals["lane_id"]), signals["step"] - first_step
    gates["x"][places], gates["y"][places], gates["red"][places] = signals["x"], signals["y"], is_red(signals)
    _find(worlds, _lanes([streets.lanes[row] for row in rows]), signalled, gates, violations)
    return violations


def _lanes(lines: list[Array]) -> _Lanes:
    # Waymo's oddity: each lane but the longest goes on to the origin.
    most = max(map(len, lines))
    segments, starts = segments_of([np.vstack([line, (0, 0, 0)]) if len(line) < most else line for line in lines])
    points = np.column_stack([segments["x"], segments["y"]])
    bounds = np.hstack([np.minimum.reduceat(points, starts[:-1]), np.maximum.reduceat(points, starts[:-1])])
    return _Lanes(segments, starts, bounds)


@kernel
def _find(worlds: Worlds, lanes: _Lanes, signalled: Array, gates: Array, violations: Array) -> None:
    for signal, lane in enumerate(signalled):
        for gate in gates[signal]:
            gate.segment = _nearest_segment(lanes, lane, gate.x, gate.y)[1]
            gate.share = share_along(lanes.segments[gate.segment], gate.x, gate.y)
        for step in range(LEAD_IN, gates.shape[1]):
            before, now = gates[signal, step - 1], gates[signal, step]
            for world in range(len(violations) if now.red else 0):
                for row, agent in enumerate(worlds.scored):
                    last, pose = worlds.poses[world, agent, step - 1], worlds.poses[world, agent, step]
                    violations[world, row, step - LEAD_IN] |= (
                        share_along(lanes.segments[before.segment], last.x, last.y) < before.share
                        and share_along(lanes.segments[now.segment], pose.x, pose.y) > now.share
                        and is_present(worlds, world, agent, step)
                        and _is_nearest_lane(lanes, lane, pose.x, pose.y)
                    )


@rule
def _nearest_segment(lanes: _Lanes, lane: int, x: np.float32, y: np.float32) -> tuple[float, int]:
    best, nearest = math.inf, lanes.starts[lane]
    for index in range(lanes.starts[lane], lanes.starts[lane + 1]):
        segment = lanes.segments[index]
        share = share_within(segment, x, y)
        # Waymo's oddity: the projection is added, not subtracted. So this is at least the distance to the start.
        dx, dy = x - segment.x + segment.dx * share, y - segment.y + segment.dy * share
        distance = np.sqrt(dx * dx + dy * dy)
        if distance < best:
            best, nearest = distance, index
    return best, nearest


@rule
def _is_nearest_lane(lanes: _Lanes, lane: int, x: np.float32, y: np.float32) -> bool:
    own = _nearest_segment(lanes, lane, x, y)[0]
    for other in range(len(lanes.bounds)):
        bounds = lanes.bounds[other]
        if max(bounds[0] - x, bounds[1] - y, x - bounds[2], y - bounds[3]) <= own:
            distance = _nearest_segment(lanes, other, x, y)[0]
            if distance < own or (distance == own and other < lane):
                return False
    return True
