"""NC, no at-fault collision: 0 for hitting a road user, 0.5 for a static object."""

from simharness.metrics.encounters import Encounters, is_behind
from simharness.metrics.findings import Finding, passed
from simharness.metrics.road import Road, is_out_of_lane
from simharness.scenarios.geometry import Rect, rect_point, separation, touches
from simharness.scenarios.kernels import Array, Record, rule
from simharness.scenarios.tracks import box, can_move
from simharness.scenarios.vehicle import body, speed

_STANDING_MPS = 0.05


@rule
def no_collision(rollout: Array, road: Road, near: Encounters) -> Finding:
    """The value is that of the worst collision, and the evidence that of the first.

    The subject is the object's row; measured is how deep the boxes overlap at first contact, in metres.
    """
    value, first = 1.0, passed(0.0)
    for span in near.spans:
        thing, track = near.objects[span.row], near.states[span.row]
        for step in range(span.first, span.last + 1):
            gap = separation(body(rollout[step]), box(thing, track[step]))
            if track[step].valid and gap <= 0.0:
                own = 0.0 if can_move(thing.kind) else 0.5
                is_first = value == 1.0 or step < first.step or (step == first.step and own < first.value)
                if (is_first or own < value) and _is_at_fault(rollout[step], road, thing, track[step]):
                    value, first = min(value, own), Finding(own, step, span.row, -gap, 0.0) if is_first else first
                break  # the first contact with an object decides
    return Finding(value, first.step, first.subject, first.measured, first.limit)


@rule
def _is_at_fault(ego: Record, road: Road, thing: Record, other: Record) -> bool:
    if speed(ego) <= _STANDING_MPS:
        return False
    if thing.first_speed <= _STANDING_MPS:  # NAVSIM's oddity: the speed when first seen, not at the collision
        return True
    if is_behind(ego, other):
        return False
    outline = body(ego)
    x, y = rect_point(outline, outline.half_length, 0.0)
    bumper = Rect(x, y, outline.cos, outline.sin, 0.0, outline.half_width)
    return touches(bumper, box(thing, other)) or is_out_of_lane(road, ego)
