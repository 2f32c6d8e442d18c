"""LK, lane keeping: 0 if the ego's centre stays more than 0.5 m from the centerline for 2 s, junctions aside."""

import math

from simharness.metrics.findings import NONE, Finding, passed
from simharness.metrics.road import Road
from simharness.scenarios.kernels import Array, rule
from simharness.scenarios.paths import nearest_within
from simharness.scenarios.vehicle import body

_LIMIT_M = 0.5
_LIMIT_STEPS = 20


@rule
def lane_keeping(rollout: Array, road: Road, in_junction: Array, counted: Array) -> Finding:
    """Measured is the distance at the step that completes the 2 s. `counted` is room for an integer a step."""
    count = 0
    for step in range(len(rollout)):
        counted[count] = step  # a junction pauses the clock and does not reset it
        count += not in_junction[step]
    # Each window is checked from its end, as one step in lane there clears every window that holds it.
    first, known_out = 0, 0
    while first + _LIMIT_STEPS <= count:
        last = position = first + _LIMIT_STEPS - 1
        while position >= known_out and _distance(rollout, road, counted[position], _LIMIT_M) > _LIMIT_M:
            position -= 1
        if position < known_out:
            return Finding(0.0, counted[last], NONE, _distance(rollout, road, counted[last], math.inf), _LIMIT_M)
        first, known_out = position + 1, last + 1
    return passed(_LIMIT_M)


@rule
def _distance(rollout: Array, road: Road, step: int, limit: float) -> float:
    centre = body(rollout[step])
    return nearest_within(road.centerline, centre.x, centre.y, limit)[0]
