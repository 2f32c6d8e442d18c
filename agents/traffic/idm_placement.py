"""Which vehicles NAVSIM's IDM traffic drives, on which lanes, and which it leaves parked."""

import math

import numpy as np

from simharness.scenarios.geometry import Rect, norm, touches
from simharness.scenarios.kernels import Array, Record, kernel, rule
from simharness.scenarios.paths import pose_at, project
from simharness.scenarios.polygons import candidates_at, contains
from simharness.scenarios.road_map import CONNECTOR, JUNCTION, LANE, LaneArrays
from simharness.scenarios.tracks import Kind, Tracks, box
from simharness.scenarios.vehicle import body, speed

DROPPED, DRIVEN, PARKED = range(3)
# One for each object. The rectangle is a driven vehicle's box once it is moved onto its lane.
PLACEMENT = np.dtype(
    [(name, "f8") for name in (*Rect._fields, "arc", "speed", "desired_speed")] + [("lane", "i8"), ("role", "i8")]
)
_NO_LANE = -1
_SNAP_M = 3.0
_PARKED_MPS = 0.1
_DEFAULT_MPS = 10.0
_HEADING_BASE_M = 0.5


def place_vehicles(lanes: LaneArrays, start: Array, logged: Tracks) -> Array:
    placements = np.zeros(len(logged.objects), PLACEMENT)
    _place_all(lanes, start, logged, placements)
    return placements


@kernel
def _place_all(lanes: LaneArrays, start: Array, logged: Tracks, placements: Array) -> None:
    desired_speed = _DEFAULT_MPS
    for row in range(len(placements)):
        thing, state, placement = logged.objects[row], logged.states[0, row, 0], placements[row]
        if thing.kind != Kind.VEHICLE.value or thing.first_step > 0:
            continue
        role = LANE if _is_in(lanes, LANE, state) else CONNECTOR if _is_in(lanes, JUNCTION, state) else 0
        _snap_to_lane(lanes, role, thing, state, placement)
        if placement.lane == _NO_LANE:
            placement.role = PARKED if role == 0 and thing.first_speed < _PARKED_MPS else DROPPED
        elif norm(placement.x - state.x, placement.y - state.y) > _SNAP_M:
            placement.role = PARKED
        elif _has_room(_rect(placement), start[0], placements[:row]):
            # NAVSIM's oddity: where a lane has no limit, the previous vehicle's is taken.
            if lanes.speed_limits[placement.lane] > 0.0:
                desired_speed = lanes.speed_limits[placement.lane]
            placement.role, placement.desired_speed = DRIVEN, desired_speed
            placement.speed = speed(start[0]) if math.isnan(thing.first_speed) else thing.first_speed


@rule
def _rect(placement: Record) -> Rect:
    return Rect(placement.x, placement.y, placement.cos, placement.sin, placement.half_length, placement.half_width)


@rule
def _is_in(lanes: LaneArrays, role: int, state: Record) -> bool:
    for polygon in candidates_at(lanes.polygons, state.x, state.y):
        if lanes.roles[polygon] & role and contains(lanes.polygons, polygon, state.x, state.y):
            return True
    return False


@rule
def _snap_to_lane(lanes: LaneArrays, role: int, thing: Record, state: Record, placement: Record) -> None:
    """Move a vehicle onto the best aligned lane of a role under its centre."""
    placement.lane, least_error, outline = _NO_LANE, math.inf, box(thing, state)
    for lane in candidates_at(lanes.polygons, state.x, state.y):
        if lanes.roles[lane] & role and contains(lanes.polygons, lane, state.x, state.y):
            path = lanes.points[lanes.starts[lane] : lanes.starts[lane + 1]]
            arc = project(path, state.x, state.y)
            x, y, heading = _pose_by_chord(path, arc)
            if abs(heading - state.heading) < least_error:  # nuPlan's oddity: the difference is not wrapped
                placement.lane, placement.arc, least_error = lane, arc, abs(heading - state.heading)
                placement.x, placement.y, placement.cos, placement.sin = x, y, math.cos(heading), math.sin(heading)
                placement.half_length, placement.half_width = outline.half_length, outline.half_width


@rule
def _pose_by_chord(path: Array, arc: float) -> tuple[float, float, float]:
    x, y, _ = pose_at(path, arc)
    ahead_x, ahead_y, _ = pose_at(path, arc + _HEADING_BASE_M)
    if ahead_x == x and ahead_y == y:
        behind_x, behind_y, _ = pose_at(path, arc - _HEADING_BASE_M)
        return x, y, math.atan2(y - behind_y, x - behind_x)
    return x, y, math.atan2(ahead_y - y, ahead_x - x)


@rule
def _has_room(outline: Rect, ego: Record, earlier: Array) -> bool:
    for other in earlier:
        if other.role == DRIVEN and touches(outline, _rect(other)):
            return False
    return not touches(outline, body(ego))
