"""Plans: checking what a policy returns, and sampling it at the engine's rate."""

import math
from typing import Any

import numpy as np

from simharness.scenarios.errors import PlanError
from simharness.scenarios.geometry import to_frame, to_local, wrap_angle
from simharness.scenarios.kernels import Array, kernel
from simharness.scenarios.vehicle import FRAME_S, PLAN_STEPS, STEP_S, STEPS_PER_FRAME

_POSE_FIELDS = ("x", "y", "heading")
POSE = np.dtype([(name, "f8") for name in _POSE_FIELDS])
PLAN_POSES = PLAN_STEPS // STEPS_PER_FRAME
PLAN_S = PLAN_STEPS * STEP_S
PLAN_LIMIT = 10_000.0  # for any value, in metres or radians
_SHAPES = f"({PLAN_POSES}, 3) at {FRAME_S} s or ({PLAN_STEPS}, 3) at {STEP_S} s, each pose x, y, heading"


def checked_plans(plans: Any) -> Array:
    """As float64 (N, poses, 3). One plan counts as a batch of one."""
    try:
        given = np.asarray(plans.detach().cpu().double() if hasattr(plans, "detach") else plans)  # torch tensors
    except (TypeError, ValueError, RuntimeError) as error:
        raise PlanError(f"A plan must be an array of shape {_SHAPES}; this has no such shape: {error}") from error
    if given.dtype.kind not in "fiu":
        raise PlanError(f"A plan must be an array of numbers of shape {_SHAPES}, not {type(plans).__name__}.")
    if given.ndim not in (2, 3) or given.shape[-1] != 3:
        raise PlanError(f"A plan must have shape {_SHAPES}, not shape {given.shape}.")
    poses = given.shape[-2]
    if poses not in (PLAN_POSES, PLAN_STEPS):
        step = FRAME_S if poses < PLAN_POSES else STEP_S
        short = f" At {step} s, {poses} poses make a horizon of {poses * step:g} s: too short." * (poses < PLAN_STEPS)
        raise PlanError(f"A plan must cover a horizon of {PLAN_S:g} s with shape {_SHAPES}, not {given.shape}.{short}")
    batch = np.array(given, np.float64, order="C", ndmin=3)
    if batch.size and not -PLAN_LIMIT <= batch.min() <= batch.max() <= PLAN_LIMIT:
        plan, pose, column = np.argwhere(~(np.abs(batch) <= PLAN_LIMIT))[0]
        value = batch[plan, pose, column]
        raise PlanError(
            f"{f'Plan {plan}' if given.ndim == 3 else 'The plan'} has {'NaN' if math.isnan(value) else value} for "
            f"{_POSE_FIELDS[column]} of pose {pose}. Values must be finite and within ±{PLAN_LIMIT:g}."
        )
    return batch


def checked_plan(plan: Any) -> Array:
    """As float64 (poses, 3)."""
    batch = checked_plans(plan)
    if len(batch) != 1:
        raise PlanError(f"One plan of shape {_SHAPES} is needed, not a batch of shape {batch.shape}.")
    return batch[0]


def sample_plans(plans: Array, origin: Array, time_us: int) -> Array:
    """POSE [plan, step] in the world, from checked plans that were made at the pose `origin`."""
    spacing = PLAN_S / plans.shape[1]
    knots_us = _clock(time_us, np.arange(-1, plans.shape[1]) * spacing + spacing)
    knots_us[0] = 0
    return _sampled(plans, origin, time_us, knots_us)


def sample_timed_path(poses: Array, time_us: int) -> Array:
    """POSE [1, step] from poses (41, 3) in the world, the first of which is for the present."""
    return _sampled(to_local(poses[None, 1:], poses[0]), poses[0], time_us, np.arange(len(poses)) * round(STEP_S * 1e6))


def _sampled(paths: Array, origin: Array, time_us: int, knots_us: Array) -> Array:
    times = np.clip(_clock(time_us, np.arange(PLAN_STEPS + 1) * STEP_S), 0, knots_us[-1])
    positions = np.interp(times, knots_us, np.arange(len(knots_us)))
    samples = np.empty((len(paths), PLAN_STEPS + 1), POSE)
    _sample(paths, float(origin[0]), float(origin[1]), float(origin[2]), positions, samples)
    return samples


def _clock(time_us: int, seconds: Array) -> Array:
    # NAVSIM's oddity: times pass through floating-point seconds since 1970, which loses a microsecond here and there.
    return ((seconds + time_us * 1e-6) * 1e6).astype(np.int64) - time_us


@kernel
def _sample(paths: Array, x: float, y: float, heading: float, positions: Array, samples: Array) -> None:
    cos, sin = math.cos(heading), math.sin(heading)
    for index in range(len(paths)):
        for step in range(len(positions)):
            knot = min(int(positions[step]), paths.shape[1] - 1)
            share, after = positions[step] - knot, paths[index, knot]
            forward, left, turn = 0.0, 0.0, 0.0
            if knot > 0:
                forward, left, turn = paths[index, knot - 1, 0], paths[index, knot - 1, 1], paths[index, knot - 1, 2]
            dx, dy = to_frame(forward + share * (after[0] - forward), left + share * (after[1] - left), cos, -sin)
            sample = samples[index, step]
            sample.x, sample.y, sample.heading = x + dx, y + dy, heading + turn + share * wrap_angle(after[2] - turn)
