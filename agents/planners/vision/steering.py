"""Chooses a path over a map of the ground: on the road, between the lines, toward the command."""

import itertools

import cv2
import numpy as np

from simharness.agents.planners.vision.calibration import CELL_M, to_cells
from simharness.agents.planners.vision.perception import LINE, ROAD, off_road
from simharness.scenarios.geometry import clamp
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import LEFT, RIGHT, STRAIGHT
from simharness.scenarios.vehicle import AXLE_TO_CENTRE_M, LENGTH_M

ARCS_M = np.arange(0.0, 71.0)  # a path is a pose at each of these
_BLIND, _JUDGED = 8, 31  # poses
_SEEN_SHARE = 0.7
# A path's curvature runs in straight lines between its values at these arc lengths.
_KNOTS_M = (0.0, 7.0, 15.0, 25.0, 35.0)
_BLEND = np.array([np.interp(ARCS_M + 0.5, _KNOTS_M, row) for row in np.eye(len(_KNOTS_M))[:-1]])
_WIDE_SEARCH = np.array(list(itertools.product([-0.12, -0.07, -0.03, 0.0, 0.03, 0.07, 0.12], repeat=3)))
_TIGHTEST_BEND, _ENDING_BEND = 0.2, 0.06
_NUDGES = np.array(list(itertools.product([-1.0, 0.0, 1.0], repeat=4)))
_NUDGE_SIZES = (0.02, 0.012, 0.008, 0.005, 0.003, 0.002, 0.001)
_WEIGHTS = np.exp(-ARCS_M[:_JUDGED] / 16)  # the near road is surer, and is driven sooner
_NOSE_M = AXLE_TO_CENTRE_M + LENGTH_M / 2
_HALF_LANE_M, _EDGE_MARGIN_M = 1.75, 1.55
_LINE_COST, _EDGE_COST = 0.3, 6.0
_BEND_COST, _WEAVE_COST, _JOLT_COST, _TURN_BONUS = 60.0, 150.0, 600.0, 6.0
_COMMAND_POSE, _STRAIGHT_M, _TURNING_M, _REAL_TURN_RAD = 20, 2.0, 3.0, 1.0
_SIDES = {LEFT: 1, RIGHT: -1}


def choose_path(ground: Array, command: int, bend: float, speed: float) -> Array:
    """Poses (len(ARCS_M), 3). `bend` is the present curvature."""
    danger = _danger(ground)

    def refined(seeds: Array) -> tuple[float, Array]:
        for size in (*_NUDGE_SIZES, 0.0):
            costs = _costs(seeds, danger, command, bend, speed)
            best = seeds[costs.argmin()]
            seeds = best + size * _NUDGES
        return costs.min(), np.stack(_paths(best[None], len(ARCS_M)), axis=-1)[0]

    bend = clamp(bend, -_TIGHTEST_BEND, _TIGHTEST_BEND)
    seeds = np.column_stack([np.full(len(_WIDE_SEARCH), bend), _WIDE_SEARCH])
    cost, path = refined(seeds)
    if side := _SIDES.get(command):
        # Moving over a lane also gets far enough aside, so a real turn is looked for apart, and preferred.
        turn_cost, turn = refined(seeds[side * _paths(seeds, _JUDGED)[2][:, -1] > _REAL_TURN_RAD])
        is_seen = np.isin(ground[to_cells(*turn[_BLIND:_JUDGED, :2].T)], (ROAD, LINE)).mean() > _SEEN_SHARE
        if is_seen and turn_cost - cost < _TURN_BONUS * side * (turn - path)[_JUDGED - 1, 2]:
            return turn
    return path


def _danger(ground: Array) -> Array:
    """What it costs for the vehicle's middle to pass over each cell."""

    def closeness(cells: Array, margin: float) -> Array:
        distance = cv2.distanceTransform((cells == 0).view(np.uint8), cv2.DIST_L2, 5) * CELL_M
        return np.maximum(margin - distance, 0.0) ** 2

    def kernel(along_m: float, across_m: float) -> Array:
        return np.ones((round(along_m / CELL_M) | 1, round(across_m / CELL_M) | 1), np.uint8)

    paint = (ground == LINE).view(np.uint8)
    stop_lines = cv2.dilate(cv2.morphologyEx(paint, cv2.MORPH_OPEN, kernel(0, 1.0)), kernel(0.5, 0.25))
    lane_lines = cv2.dilate(cv2.subtract(paint, stop_lines), kernel(2.0, 0))
    return _LINE_COST * closeness(lane_lines, _HALF_LANE_M) + _EDGE_COST * closeness(off_road(ground), _EDGE_MARGIN_M)


def _paths(bends: Array, poses: int) -> tuple[Array, Array, Array]:
    turns = bends @ _BLEND[:, :poses]
    heading = np.cumsum(turns, axis=1) - turns
    dx, dy = np.cos(heading + turns / 2), np.sin(heading + turns / 2)
    return np.cumsum(dx, axis=1) - dx, np.cumsum(dy, axis=1) - dy, heading


def _costs(bends: Array, danger: Array, command: int, bend: float, speed: float) -> Array:
    x, y, heading = _paths(bends, _JUDGED)
    cos, sin = np.cos(heading), np.sin(heading)
    costs = sum(danger[to_cells(x + ahead * cos, y + ahead * sin)] @ _WEIGHTS for ahead in (AXLE_TO_CENTRE_M, _NOSE_M))
    unease = _BEND_COST * (bends**2).sum(axis=1) + _WEAVE_COST * (np.diff(bends) ** 2).sum(axis=1)
    costs += (1 + speed**2 / 25) * (unease + _JOLT_COST * (bends[:, 0] - bend) ** 2)
    aside = y[:, _COMMAND_POSE]
    if command in _SIDES:
        # The command lasts to the very end of a turn, so less is asked of an ego that is already turning.
        costs += np.maximum(_TURNING_M * (1 - abs(bend) / _ENDING_BEND) - _SIDES[command] * aside, 0) ** 2
    elif command == STRAIGHT:
        costs += np.maximum(np.abs(aside) - _STRAIGHT_M, 0) ** 2
    return costs
