"""EP, ego progress: the distance gained along the centerline, as a share of the best that was gained safely."""

import math

from simharness.metrics.findings import NONE, Finding
from simharness.metrics.road import Road
from simharness.scenarios.kernels import Array, Record, rule
from simharness.scenarios.paths import nearest_within
from simharness.scenarios.vehicle import body

_NEGLIGIBLE_M = 5.0


@rule
def progress(rollout: Array, road: Road) -> Finding:
    """Measured is the distance. The value and the limit follow from `rate_progress`."""
    gained = _arc(rollout[len(rollout) - 1], road) - _arc(rollout[0], road)
    return Finding(math.nan, len(rollout) - 1, NONE, max(gained, 0.0), math.nan)


@rule
def _arc(state: Record, road: Road) -> float:
    centre = body(state)
    return nearest_within(road.centerline, centre.x, centre.y, math.inf)[1]


@rule
def rate_progress(gained: float, best: float) -> float:
    """Where the best is no more than 5 m, any progress is full progress."""
    return min(gained / best, 1.0) if best > _NEGLIGIBLE_M else 1.0
