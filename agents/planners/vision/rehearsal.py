"""Tries a plan and its variants on the vehicle model, since the vehicle does not follow a path exactly."""

import itertools

import cv2
import numpy as np

from simharness.agents.planners.vision.calibration import CELL_M, to_cells
from simharness.agents.planners.vision.perception import OBSTACLE, Sighting, off_road
from simharness.agents.planners.vision.steering import ARCS_M
from simharness.agents.plans import sample_plans
from simharness.agents.tracker import track
from simharness.scenarios.clock import PLAN_STEPS, STEP_S, STEPS_PER_FRAME
from simharness.scenarios.geometry import rect_point
from simharness.scenarios.kernels import Array
from simharness.scenarios.vehicle import body_at

_SHIFTS_M = np.array([0.0, 0.25, -0.25, 0.6, -0.6, 1.1, -1.1])
_SHIFT_OVER_M = 9.0
_MARGIN_M = 0.3
_OUTLINE = np.array(list(itertools.product((1.0, 0.33, -0.33, -1.0), (1.0, -1.0))))  # in half lengths and widths
_URGENCY = np.exp(-np.arange(PLAN_STEPS + 1) * STEP_S / 2.0)
_SHIFT_COST, _SLOWING_COST = 0.6, 1.0


def rehearse(path: Array, paces: list[Array], seen: Sighting, start: Array) -> tuple[Array, float]:
    """The plan that keeps clear of the road's edge with the least change, and the steering one frame into it.

    `paces` are arc lengths at each step, the preferred first. `start` is the ego's state at the origin.
    """
    variants = list(itertools.product(range(len(paces)), _SHIFTS_M))
    plans = np.array([_plan(path, paces[pace], shift) for pace, shift in variants])
    states = track(sample_plans(plans, np.zeros(3), 0), start)
    outline = body_at(*(states[field][..., None] for field in ("x", "y", "cos", "sin")))
    points = rect_point(outline, _OUTLINE[:, 0] * outline.half_length, _OUTLINE[:, 1] * outline.half_width)
    blocked = off_road(seen.ground)
    blocked[to_cells(*seen.feet[seen.kinds == OBSTACLE].T)] = 1
    clearance = cv2.distanceTransform(1 - blocked, cv2.DIST_L2, 3)[to_cells(*points)].min(axis=2) * CELL_M
    costs = np.maximum(1 - clearance / _MARGIN_M, 0) ** 2 @ _URGENCY
    best = np.argmin(costs + [_SLOWING_COST * pace + _SHIFT_COST * abs(shift) for pace, shift in variants])
    return plans[best], float(states[best, STEPS_PER_FRAME]["steering"])


def _plan(path: Array, arcs: Array, shift: float) -> Array:
    x, y, heading = (np.interp(arcs, ARCS_M, path[:, column]) for column in range(3))
    phase = np.pi * np.minimum(arcs / _SHIFT_OVER_M, 1.0)
    offset, slope = shift * (1 - np.cos(phase)) / 2, shift * np.sin(phase) * np.pi / (2 * _SHIFT_OVER_M)
    return np.column_stack([x - offset * np.sin(heading), y + offset * np.cos(heading), heading + slope])
