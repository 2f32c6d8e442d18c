"""Checks what a policy returns."""

import math
from typing import Any

import numpy as np

from simharness.scenarios.clock import FRAME_S, PLAN_POSES, PLAN_S, PLAN_STEPS, STEP_S
from simharness.scenarios.errors import PlanError

PLAN_LIMIT = 10_000.0  # for any value, in metres or radians
_POSE_FIELDS = ("x", "y", "heading")
_SHAPES = f"({PLAN_POSES}, 3) at {FRAME_S} s or ({PLAN_STEPS}, 3) at {STEP_S} s, each pose x, y, heading"


def as_numbers(values: Any, what: str, shape: str = "") -> np.ndarray:
    try:
        array = np.asarray(_without_tensors(values))
    except (TypeError, ValueError, RuntimeError) as error:
        raise PlanError(f"{what} must be an array{shape}; this has no such shape: {error}") from error
    if array.dtype.kind not in "fiu":
        raise PlanError(f"{what} must be an array of numbers{shape}, not {type(values).__name__}.")
    return array


def _without_tensors(values: Any) -> Any:
    """NumPy refuses a torch tensor that is on a GPU or has a gradient."""
    if isinstance(values, (list, tuple)):
        return [item if type(item) is float else _without_tensors(item) for item in values]
    return values.detach().cpu().double().numpy() if hasattr(values, "detach") else values


def checked_plans(plans: Any) -> np.ndarray:
    """As float64 (N, poses, 3). One plan counts as a batch of one."""
    given = as_numbers(plans, "A plan", f" of shape {_SHAPES}")
    if given.ndim not in (2, 3) or given.shape[-1] != 3:
        raise PlanError(f"A plan must have shape {_SHAPES}, not shape {given.shape}.")
    poses = given.shape[-2]
    if poses not in (PLAN_POSES, PLAN_STEPS):
        step = FRAME_S if poses < PLAN_POSES else STEP_S
        short = f" At {step} s, {poses} poses make a horizon of {poses * step:g} s: too short." * (poses < PLAN_STEPS)
        raise PlanError(f"A plan must cover a horizon of {PLAN_S:g} s with shape {_SHAPES}, not {given.shape}.{short}")
    batch = np.array(given, np.float64, order="C", ndmin=3)
    if batch.size and not np.abs(batch).max() <= PLAN_LIMIT:
        plan, pose, column = np.argwhere(~(np.abs(batch) <= PLAN_LIMIT))[0]
        value = batch[plan, pose, column]
        raise PlanError(
            f"{f'Plan {plan}' if given.ndim == 3 else 'The plan'} has {'NaN' if math.isnan(value) else value} for "
            f"{_POSE_FIELDS[column]} of pose {pose}. Values must be finite and within ±{PLAN_LIMIT:g}."
        )
    return batch


def checked_plan(plan: Any) -> np.ndarray:
    """As float64 (poses, 3)."""
    batch = checked_plans(plan)
    if len(batch) != 1:
        raise PlanError(f"One plan of shape {_SHAPES} is needed, not a batch of shape {batch.shape}.")
    return batch[0]
