"""DDC, driving direction compliance: how far the ego drives off the route's lanes within a second."""

from simharness.metrics.findings import NONE, Finding
from simharness.metrics.road import NOWHERE, Road, area_at
from simharness.scenarios.geometry import norm
from simharness.scenarios.kernels import Array, rule
from simharness.scenarios.road_map import ON_ROUTE
from simharness.scenarios.vehicle import body

_HALF_M, _ZERO_M = 2.0, 6.0
_WINDOW_STEPS = 11  # NAVSIM's second includes both of its ends


@rule
def driving_direction(rollout: Array, road: Road, in_junction: Array, strayed: Array) -> Finding:
    """Measured is the distance in the worst window, which ends at the step. `strayed` is room for a number a step."""
    lane, worst, worst_step, in_window = NOWHERE, 0.0, NONE, 0.0
    strayed[0] = 0.0
    for step in range(1, len(rollout)):
        strayed[step] = 0.0
        if not in_junction[step]:
            centre, before = body(rollout[step]), body(rollout[step - 1])
            lane = area_at(road, ON_ROUTE, centre.x, centre.y, lane)
            if lane == NOWHERE:
                strayed[step] = norm(centre.x - before.x, centre.y - before.y)
        in_window += strayed[step] - strayed[max(step - _WINDOW_STEPS, 0)]
        if in_window > worst:
            worst, worst_step = in_window, step
    if worst < _ZERO_M:
        return Finding(1.0 if worst < _HALF_M else 0.5, worst_step, NONE, worst, _HALF_M)
    return Finding(0.0, worst_step, NONE, worst, _ZERO_M)
