"""The map as the scorers see it in one scene."""

from typing import NamedTuple

import numpy as np

from simharness.scenarios.geometry import Rect, corner
from simharness.scenarios.kernels import Array, Record, inline_rule, rule
from simharness.scenarios.polygons import Polygons, candidates_at, contains, polygons_in_square
from simharness.scenarios.road_map import CONNECTOR, DRIVABLE, LANE, ON_ROUTE
from simharness.scenarios.route import Route
from simharness.scenarios.vehicle import body, body_at

NAVSIM_MAP_RADIUS_M = 100.0
NOWHERE = -1


class Road(NamedTuple):
    polygons: Polygons
    roles: Array  # each polygon's bits; 0 where it does not count
    centerline: Array  # a path


class RedLights(NamedTuple):
    lanes: Array  # the signalled connectors of the route, as polygons
    red: Array  # bool [lane, step]


def road_along(route: Route, around: Array | None) -> Road:
    """With `around`, a state, only what reaches into NAVSIM's square about the ego counts."""
    polygons, roles = route.map.arrays.polygons, route.map.arrays.roles.copy()
    roles[list(route.lanes)] |= ON_ROUTE
    if around is not None:
        centre = body_at(around["x"], around["y"], around["cos"], around["sin"])
        near = np.zeros(len(roles), np.uint8)
        near[polygons_in_square(polygons, centre.x, centre.y, NAVSIM_MAP_RADIUS_M)] = 1
        roles *= near[route.map.owners]
    return Road(polygons, roles, route.centerline)


@inline_rule
def area_at(road: Road, role: int, x: float, y: float, likely: int) -> int:
    """A polygon with a role that holds the point, or NOWHERE. `likely` is tried first and may be NOWHERE."""
    if likely != NOWHERE and contains(road.polygons, likely, x, y):
        return likely
    for polygon in candidates_at(road.polygons, x, y):
        if road.roles[polygon] & role and polygon != likely and contains(road.polygons, polygon, x, y):
            return polygon
    return NOWHERE


@rule
def is_in(road: Road, role: int, x: float, y: float) -> bool:
    return area_at(road, role, x, y, NOWHERE) != NOWHERE


@rule
def is_out_of_lane(road: Road, state: Record) -> bool:
    """Whether the ego is off the road or astride lanes, where it also answers for what happens at its sides."""
    outline, first_lane, astride = body(state), NOWHERE, False
    for index in range(4):
        x, y = corner(outline, index)
        if not is_in(road, DRIVABLE, x, y):
            return True
        for polygon in candidates_at(road.polygons, x, y):
            if road.roles[polygon] & (LANE | CONNECTOR) and contains(road.polygons, polygon, x, y):
                first_lane = polygon if first_lane == NOWHERE else first_lane
                astride |= polygon != first_lane
    return astride and not _in_one_lane(road, outline)


@rule
def _in_one_lane(road: Road, outline: Rect) -> bool:
    x, y = corner(outline, 0)
    for polygon in candidates_at(road.polygons, x, y):
        if road.roles[polygon] & (LANE | CONNECTOR):
            corners_inside = 0
            for index in range(4):
                x, y = corner(outline, index)
                corners_inside += contains(road.polygons, polygon, x, y)
            if corners_inside == 4:
                return True
    return False
