"""Chooses a path over a map of the ground: on the road, between the lines, toward the command."""

import itertools

import cv2
import numpy as np

from simharness.agents.planners.vision.calibration import CELL_M, to_cells
from simharness.agents.planners.vision.perception import LINE, OFF_ROAD
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import LEFT, RIGHT, STRAIGHT
from simharness.scenarios.vehicle import AXLE_TO_CENTRE_M, LENGTH_M

ARCS_M = np.arange(0.0, 71.0)  # a path is a pose at each of these
_JUDGED = 31  # poses
# A path's curvature runs in straight lines between its values at these arc lengths.
_KNOTS_M = (0.0, 7.0, 15.0, 25.0, 35.0)
_BLEND = np.array([np.interp(ARCS_M + 0.5, _KNOTS_M, row) for row in np.eye(len(_KNOTS_M))[:-1]])
_WIDE_SEARCH = np.array(list(itertools.product([-0.12, -0.07, -0.03, 0.0, 0.03, 0.07, 0.12], repeat=3)))
_NUDGES = np.array(list(itertools.product([-1.0, 0.0, 1.0], repeat=4)))
_NUDGE_SIZES = (0.02, 0.012, 0.008, 0.005, 0.003, 0.002, 0.001)
_WEIGHTS = np.exp(-ARCS_M[:_JUDGED] / 16)  # the near road is surer, and is driven sooner
_NOSE_M = AXLE_TO_CENTRE_M + LENGTH_M / 2
_HALF_LANE_M, _EDGE_MARGIN_M, _OBJECT_MARGIN_M = 1.75, 1.55, 1.6
_COMMAND_POSE = 20


def choose_path(ground: Array, standing: Array, command: int, bend: float, speed: float) -> Array:
    """Poses (len(ARCS_M), 3). `standing` are the feet of objects to steer round; `bend` is the present curvature."""
    danger = _danger(ground, standing)

    def best_of(bends: Array) -> Array:
        return bends[_costs(bends, danger, command, bend, speed).argmin()]

    bends = best_of(np.column_stack([np.full(len(_WIDE_SEARCH), bend), _WIDE_SEARCH]))
    for size in _NUDGE_SIZES:
        bends = best_of(bends + size * _NUDGES)
    return np.stack(_paths(bends[None], len(ARCS_M)), axis=-1)[0]


def _danger(ground: Array, standing: Array) -> Array:
    """What it costs for the vehicle's middle to pass over each cell."""

    def closeness(cells: Array, margin: float) -> Array:
        distance = cv2.distanceTransform((cells == 0).view(np.uint8), cv2.DIST_L2, 5) * CELL_M
        return np.maximum(margin - distance, 0.0) ** 2

    def kernel(along_m: float, across_m: float) -> Array:
        return np.ones((round(along_m / CELL_M) | 1, round(across_m / CELL_M) | 1), np.uint8)

    paint = (ground == LINE).view(np.uint8)
    stop_lines = cv2.dilate(cv2.morphologyEx(paint, cv2.MORPH_OPEN, kernel(0, 1.0)), kernel(0.5, 0.25))
    lane_lines = cv2.dilate(paint & ~stop_lines, kernel(2.0, 0))
    off_road = cv2.morphologyEx((ground == OFF_ROAD).view(np.uint8), cv2.MORPH_OPEN, kernel(0.25, 0.25))
    objects = np.zeros_like(ground)
    objects[to_cells(standing[:, 0], standing[:, 1])] = 1
    return (
        closeness(lane_lines, _HALF_LANE_M)
        + 4 * closeness(off_road, _EDGE_MARGIN_M)
        + 2 * closeness(objects, _OBJECT_MARGIN_M)
    )


def _paths(bends: Array, poses: int) -> tuple[Array, Array, Array]:
    turns = bends @ _BLEND[:, :poses]
    heading = np.cumsum(turns, axis=1) - turns
    dx, dy = np.cos(heading + turns / 2), np.sin(heading + turns / 2)
    return np.cumsum(dx, axis=1) - dx, np.cumsum(dy, axis=1) - dy, heading


def _costs(bends: Array, danger: Array, command: int, bend: float, speed: float) -> Array:
    x, y, heading = _paths(bends, _JUDGED)
    cos, sin = np.cos(heading), np.sin(heading)
    costs = sum(danger[to_cells(x + ahead * cos, y + ahead * sin)] @ _WEIGHTS for ahead in (AXLE_TO_CENTRE_M, _NOSE_M))
    stiffness = 1 + speed**2 / 25
    costs += stiffness * (60 * (bends**2).sum(axis=1) + 150 * (np.diff(bends) ** 2).sum(axis=1))
    costs += stiffness * 600 * (bends[:, 0] - bend) ** 2
    aside = y[:, _COMMAND_POSE]
    wanted = {LEFT: (3.0, np.inf), STRAIGHT: (-2.0, 2.0), RIGHT: (-np.inf, -3.0)}.get(command, (-np.inf, np.inf))
    return costs + (aside - aside.clip(*wanted)) ** 2
