"""DAC, drivable area compliance: 0 if a corner of the ego leaves the roadblocks, junctions and car parks."""

from simharness.metrics.findings import Finding, passed
from simharness.metrics.road import NOWHERE, Road, area_at
from simharness.scenarios.geometry import Rect, corner
from simharness.scenarios.kernels import Array, rule
from simharness.scenarios.polygons import candidates_near, distance_within
from simharness.scenarios.road_map import DRIVABLE
from simharness.scenarios.vehicle import body

MEASURED_UP_TO_M = 1.0


@rule
def drivable_area(rollout: Array, road: Road, found: Array) -> Finding:
    """The subject is the first corner to leave; measured is how far out it is then. `found` is room for polygons."""
    first_step, first_corner = len(rollout), 0
    for index in range(4):
        area = NOWHERE
        for step in range(first_step):
            x, y = corner(body(rollout[step]), index)
            area = area_at(road, DRIVABLE, x, y, area)
            if area == NOWHERE:
                first_step, first_corner = step, index
                break
    if first_step == len(rollout):
        return passed(0.0)
    x, y = corner(body(rollout[first_step]), first_corner)
    return Finding(0.0, first_step, first_corner, _distance_to_road(road, x, y, found), 0.0)


@rule
def _distance_to_road(road: Road, x: float, y: float, found: Array) -> float:
    distance = MEASURED_UP_TO_M
    for polygon in found[: candidates_near(road.polygons, x, y, distance, found)]:
        if road.roles[polygon] & DRIVABLE:
            distance = min(distance, distance_within(road.polygons, polygon, Rect(x, y, 1.0, 0.0, 0.0, 0.0), distance))
    return distance
