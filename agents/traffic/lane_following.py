"""Continues a moving vehicle's track along the lane graph, straight on wherever it has a choice."""

import math

from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import clamp, norm, to_frame, wrap_angle
from simharness.scenarios.kernels import Array, Record, rule
from simharness.scenarios.paths import nearest_within, pose_at
from simharness.scenarios.polygons import candidates_at, contains
from simharness.scenarios.road_map import CONNECTOR, LANE, LaneArrays
from simharness.scenarios.tracks import place

_NO_LANE = -1
_ALIGNED_RAD = math.pi / 4
_DEFAULT_LIMIT_MPS = 10.0
_SPEEDING_UP_MPS2, _SLOWING_MPS2, _CORNERING_MPS2 = 1.0, 2.5, 2.5
_PREVIEW_M = 15.0
_SETTLING_M = 10.0  # the distance over which an offset from the lane's middle fades to a third
_MOST_LANES_AT_ONCE = 16  # a ring of lanes without length must not hold the walk for ever


@rule
def follow_lanes(lanes: LaneArrays, onward: Array, states: Array) -> int:
    """Fill OBJECT_STATE [step] from its first, for as long as there are lanes, and count the steps added."""
    start = states[0]
    lane, arc = _lane_under(lanes, start)
    if lane == _NO_LANE:
        return 0
    _, _, x, y, heading = _ahead(lanes, onward, lane, arc)
    dx, dy, turn = start.x - x, start.y - y, wrap_angle(start.heading - heading)
    speed = first_speed = norm(start.vx, start.vy)
    for step in range(1, len(states)):
        limit = lanes.speed_limits[lane] if lanes.speed_limits[lane] > 0.0 else _DEFAULT_LIMIT_MPS
        bend = abs(wrap_angle(_ahead(lanes, onward, lane, arc + _PREVIEW_M)[4] - heading)) / _PREVIEW_M
        wanted = min(max(limit, first_speed), math.sqrt(_CORNERING_MPS2 / bend))
        speed = clamp(wanted, speed - _SLOWING_MPS2 * STEP_S, speed + _SPEEDING_UP_MPS2 * STEP_S)
        lane, arc, x, y, heading = _ahead(lanes, onward, lane, arc + speed * STEP_S)
        if lane == _NO_LANE:
            return step - 1
        fading = _SETTLING_M / (_SETTLING_M + speed * STEP_S)
        dx, dy, turn = dx * fading, dy * fading, turn * fading
        place(states[step], x + dx, y + dy, wrap_angle(heading + turn), 0.0, 0.0)
        states[step].vx, states[step].vy = speed * states[step].cos, speed * states[step].sin
    return len(states) - 1


@rule
def _lane_under(lanes: LaneArrays, state: Record) -> tuple[int, float]:
    """The best aligned lane under a vehicle that drives forwards, and the arc length there."""
    best, best_arc, least_error = _NO_LANE, 0.0, _ALIGNED_RAD
    if to_frame(state.vx, state.vy, state.cos, state.sin)[0] > 0.0:
        for lane in candidates_at(lanes.polygons, state.x, state.y):
            if lanes.roles[lane] & (LANE | CONNECTOR) and contains(lanes.polygons, lane, state.x, state.y):
                path = lanes.points[lanes.starts[lane] : lanes.starts[lane + 1]]
                arc = nearest_within(path, state.x, state.y, math.inf)[1]
                error = abs(wrap_angle(pose_at(path, arc)[2] - state.heading))
                if error < least_error:
                    best, best_arc, least_error = lane, arc, error
    return best, best_arc


@rule
def _ahead(lanes: LaneArrays, onward: Array, lane: int, arc: float) -> tuple[int, float, float, float, float]:
    """The lane, arc length and pose at an arc length that may lie beyond `lane`. Past a dead end it has no lane."""
    for _ in range(_MOST_LANES_AT_ONCE):
        length = lanes.points[lanes.starts[lane + 1] - 1].arc
        if arc <= length or onward[lane] == _NO_LANE:
            break
        lane, arc = onward[lane], arc - length
    path = lanes.points[lanes.starts[lane] : lanes.starts[lane + 1]]
    x, y, heading = pose_at(path, arc)
    return lane if arc <= path[len(path) - 1].arc else _NO_LANE, arc, x, y, heading
