"""NAVSIM's Trajectory, which may have any rate and length, as a plan."""

import math
from typing import Any

import numpy as np

from simharness.scenarios.clock import FRAME_S, PLAN_S, PLAN_STEPS, STEP_S
from simharness.scenarios.errors import PlanError


def plan_of(trajectory: Any) -> np.ndarray:
    """Cut to 4 s, and resampled unless its poses are 0.5 s or 0.1 s apart."""
    poses, interval = np.asarray(trajectory.poses, np.float64), float(trajectory.trajectory_sampling.interval_length)
    if poses.ndim != 2 or poses.shape[1] != 3:
        raise PlanError(f"Its poses have shape {poses.shape}, not (poses, 3).")
    if not len(poses) * interval > PLAN_S - 1e-6:
        raise PlanError(f"{len(poses)} poses at {interval:g} s are too short for the horizon of {PLAN_S:g} s.")
    if math.isclose(interval, FRAME_S) or math.isclose(interval, STEP_S):
        return poses[: round(PLAN_S / interval)]
    x, y, heading = np.vstack([np.zeros(3), poses]).T
    times, wanted = np.arange(len(x)) * interval, np.arange(1, PLAN_STEPS + 1) * STEP_S
    return np.column_stack([np.interp(wanted, times, values) for values in (x, y, np.unwrap(heading))])
