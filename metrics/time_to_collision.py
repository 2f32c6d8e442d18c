"""TTC, time to collision: 0 if the ego, held at its speed and heading, would hit something within 0.9 s."""

from simharness.metrics.encounters import Encounters, is_ahead, is_behind
from simharness.metrics.findings import Finding, passed
from simharness.metrics.road import Road, is_in, is_out_of_lane
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import moved_forward, touches
from simharness.scenarios.kernels import Array, Record, inline_rule, rule
from simharness.scenarios.road_map import JUNCTION
from simharness.scenarios.tracks import box
from simharness.scenarios.vehicle import body, speed

LOOK_AHEAD_STEPS = 9
LOOK_AHEAD_S = LOOK_AHEAD_STEPS * STEP_S
_PROBE_EVERY_STEPS = 3
_STANDING_MPS = 0.005
_CLEAR = -1


@rule
def time_to_collision(rollout: Array, road: Road, near: Encounters) -> Finding:
    """The subject is the object's row; measured is the time to contact. Steps too near the tracks' end are skipped."""
    earliest = passed(LOOK_AHEAD_S)
    last_step = near.states.shape[1] - 1 - LOOK_AHEAD_STEPS
    for span in near.spans:
        thing, track = near.objects[span.row], near.states[span.row]
        for step in range(span.first, min(span.last, last_step) + 1):
            ahead = _steps_to_contact(rollout[step], thing, track[step:])
            if ahead != _CLEAR:
                if _is_at_fault(rollout[step], road, track[step + ahead]):
                    earliest, last_step = Finding(0.0, step, span.row, ahead * STEP_S, LOOK_AHEAD_S), step - 1
                break  # the first foreseen contact with an object decides
    return earliest


@inline_rule
def _steps_to_contact(ego: Record, thing: Record, future: Array) -> int:
    outline, metres_per_step = body(ego), speed(ego) * STEP_S
    if speed(ego) >= _STANDING_MPS:
        for ahead in range(0, LOOK_AHEAD_STEPS + 1, _PROBE_EVERY_STEPS):
            other = future[ahead]
            if other.valid and touches(moved_forward(outline, ahead * metres_per_step), box(thing, other)):
                return ahead
    return _CLEAR


@rule
def _is_at_fault(ego: Record, road: Road, other: Record) -> bool:
    if is_ahead(ego, other):
        return True
    return not is_behind(ego, other) and (is_in(road, JUNCTION, ego.x, ego.y) or is_out_of_lane(road, ego))
