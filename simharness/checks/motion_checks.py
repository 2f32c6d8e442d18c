"""Checks of what plans say about motion. Each returns a finding, or None."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from simharness.agents.plans import sample_plans
from simharness.agents.tracker import track
from simharness.checks.probing import TURNING_LEFT, TURNING_RIGHT, Situation
from simharness.scenarios.clock import FRAME_S, PLAN_POSES, STEPS_PER_FRAME
from simharness.scenarios.geometry import to_frame, wrap_angle
from simharness.scenarios.kernels import Array
from simharness.scenarios.vehicle import ego_poses, ego_states

Plans = Mapping[Situation, Array]

_MOVING_M = 0.5  # in a frame
_HEADING_ERROR_RAD = 0.3
_SPEED_RATIOS = (0.65, 1.4)
_TURNING_M = 1.0
_SIDEWAYS_ERROR_M, _LENGTHWAYS_ERROR_M = 1.5, 6.0


class Finding(NamedTuple):
    is_fault: bool  # else a remark
    what: str
    fix: str


def _at_frames(plan: Array) -> Array:
    """(9, 3), from the ego's own pose."""
    stride = len(plan) // PLAN_POSES
    return np.vstack([np.zeros(3), plan[stride - 1 :: stride]])


def heading(plans: Plans) -> Finding | None:
    for situation, plan in plans.items():
        poses = _at_frames(plan)[1:]
        moves = np.diff(poses, axis=0)
        errors = wrap_angle(poses[:-1, 2] + wrap_angle(moves[:, 2]) / 2 - np.arctan2(moves[:, 1], moves[:, 0]))
        errors = np.abs(errors[np.hypot(moves[:, 0], moves[:, 1]) > _MOVING_M])
        error, is_huge = np.median(errors) if len(errors) else 0.0, np.abs(plan[:, 2]).max() > 2 * np.pi
        if error > _HEADING_ERROR_RAD or is_huge:
            size = "and looks like degrees" if is_huge else f"by {error:.2f} rad"
            return Finding(
                True,
                f"The heading disagrees with the direction of motion {size}, {situation.name}.",
                "The heading is in radians, 0 ahead and positive to the left: arctan2(dy, dx), in that order.",
            )
    return None


def time_step(plans: Plans) -> Finding | None:
    for situation, plan in plans.items():
        speed = _at_frames(plan)[1, 0] / FRAME_S
        if situation.speed > 0 and not _SPEED_RATIOS[0] < speed / situation.speed < _SPEED_RATIOS[1]:
            return Finding(
                True,
                f"The plan starts at a forward speed of {speed:.1f} m/s where the ego has {situation.speed:g} m/s, "
                f"{situation.name}.",
                "Check the time step: 8 poses are 0.5 s apart and 40 are 0.1 s apart, and the first lies one step "
                "after the present. x is forward, in metres from the rear axle.",
            )
    return None


def axes(plans: Plans) -> Finding | None:
    if TURNING_LEFT not in plans or TURNING_RIGHT not in plans:
        return None
    left, right = plans[TURNING_LEFT][-1, 1], plans[TURNING_RIGHT][-1, 1]
    what = f"Plans end at y = {left:.1f} m for a left bend and command, and at {right:.1f} m for right ones."
    if left - right < -_TURNING_M:
        fix = "The y axis or the commands are mirrored: y and heading grow to the left; 0 is left and 2 is right."
        return Finding(True, what, fix)
    if left - right < _TURNING_M:
        return Finding(False, what, 'If the policy is meant to turn, see that it reads obs["command"] and the road.')
    return None


def feasibility(plans: Plans) -> Finding | None:
    for situation, plan in plans.items():
        start = ego_states(np.array([[0.0, 0.0, 0.0, situation.speed]]))
        driven = ego_poses(track(sample_plans(plan[None], np.zeros(3), 0), start))[0, ::STEPS_PER_FRAME]
        errors = _at_frames(plan) - driven
        along, across = np.abs(to_frame(errors[:, 0], errors[:, 1], np.cos(driven[:, 2]), np.sin(driven[:, 2])))
        if across.max() > _SIDEWAYS_ERROR_M or along.max() > _LENGTHWAYS_ERROR_M:
            return Finding(
                True,
                f"The tracker misses the plan by {across.max():.1f} m sideways and {along.max():.1f} m lengthways, "
                f"{situation.name}.",
                "Scores are for the tracked path. Start from the ego's speed and heading, and keep the plan smooth, "
                "within about 4 m/s2.",
            )
    return None
