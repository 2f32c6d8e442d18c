"""The smooth speed and curvature that the tracker reads from a plan's poses.

Both are least-squares fits with a penalty on change from step to step. Their normal equations are tridiagonal, so
they are solved in one sweep each way and need no linear algebra library.
"""

import math

import numpy as np

from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import wrap_angle
from simharness.scenarios.kernels import Array, inline_rule, rule

# One step of a plan. The last three are working room for a fit, whose data term is weight*value^2 - 2*target*value.
PROFILE = np.dtype([(name, "f8") for name in ("speed", "curvature", "cos", "sin", "weight", "target", "value")])

_SPEED_STIFFNESS = 1e-4 / STEP_S**4  # relative to a weight of 1 on each step's speed
_CURVATURE_STIFFNESS = 1e-2 / STEP_S**2
_FIRST_CURVATURE_PENALTY = 1e-10


@rule
def fit_profile(poses: Array, profile: Array) -> None:
    """Fill PROFILE [step] for the steps between POSE [step + 1]."""
    for step in range(len(profile)):
        pose, following, row = poses[step], poses[step + 1], profile[step]
        row.cos, row.sin = math.cos(pose.heading), math.sin(pose.heading)
        row.weight, row.target = 1.0, ((following.x - pose.x) * row.cos + (following.y - pose.y) * row.sin) / STEP_S
    _fit_speeds(profile)
    for step in range(len(profile)):
        row = profile[step]
        travel = row.speed * STEP_S
        row.weight, row.target = travel * travel, travel * wrap_angle(poses[step + 1].heading - poses[step].heading)
    profile[0].weight += _FIRST_CURVATURE_PENALTY
    _solve_chain(profile, _CURVATURE_STIFFNESS)
    for row in profile:
        row.curvature = row.value


@inline_rule
def _fit_speeds(profile: Array) -> None:
    # NAVSIM's oddity: its jerk penalty is one on acceleration, except that over the last three speeds it is on jerk.
    # Solving for the last two by hand leaves a pull on the third last.
    chain = profile[: len(profile) - 2]
    third_last, second_last, last = chain[len(chain) - 1], profile[len(chain)], profile[len(chain) + 1]
    pull, extrapolated = 1 / (1 / _SPEED_STIFFNESS + 5), 2 * second_last.target - last.target
    third_last.weight += pull
    third_last.target += pull * extrapolated
    _solve_chain(chain, _SPEED_STIFFNESS)
    for row in chain:
        row.speed = row.value
    strain = pull * (third_last.speed - extrapolated)
    second_last.speed, last.speed = second_last.target + 2 * strain, last.target - strain


@inline_rule
def _solve_chain(rows: Array, stiffness: float) -> None:
    """Set each row's `value` to minimise the data terms plus stiffness * (difference of neighbours)^2."""
    for index in range(1, len(rows)):
        before = rows[index - 1]
        before.value = stiffness / (stiffness + before.weight)  # the share that passes along the chain
        rows[index].weight += before.value * before.weight
        rows[index].target += before.value * before.target
    last = rows[len(rows) - 1]
    last.value = last.target / last.weight
    for index in range(len(rows) - 2, -1, -1):
        rows[index].value *= rows[index].target / stiffness + rows[index + 1].value
