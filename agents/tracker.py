"""NAVSIM's LQR tracker: turns a plan into the states that the vehicle really reaches."""

import numpy as np

from simharness.agents.bicycle import curvature, step_bicycle
from simharness.agents.profiles import PROFILE, fit_profile
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import to_frame, wrap_angle
from simharness.scenarios.kernels import Array, Record, frozen, inline_rule, kernel, rule
from simharness.scenarios.vehicle import EGO_STATE, WHEEL_BASE_M

_LOOK_AHEAD_STEPS = 10
_LOOK_AHEAD_S = _LOOK_AHEAD_STEPS * STEP_S
# Each error's cost at the end of the look-ahead, relative to that of the control.
_SPEED_COST, _OFFSET_COST, _HEADING_COST = 10.0, 1.0, 10.0
_SPEED_GAIN = _SPEED_COST * _LOOK_AHEAD_S / (_SPEED_COST * _LOOK_AHEAD_S**2 + 1)
_STOPPING_MPS, _STOPPING_GAIN = 0.2, 0.5


def track(poses: Array, start: Array, out: Array | None = None) -> Array:
    """EGO_STATE [plan, step] for POSE [plan, step], from the states in `start`: one for all, or one each."""
    rollouts = np.empty(poses.shape, EGO_STATE) if out is None else out
    _track_all(poses, frozen(np.ascontiguousarray(start).view()), np.empty(poses.shape[1] - 1, PROFILE), rollouts)
    return rollouts


@kernel
def _track_all(poses: Array, start: Array, profile: Array, rollouts: Array) -> None:
    for index in range(len(poses)):
        rollouts[index, 0] = start[min(index, len(start) - 1)]
        _track_one(poses[index], profile, rollouts[index])


@rule
def _track_one(poses: Array, profile: Array, rollout: Array) -> None:
    fit_profile(poses, profile)
    bend = curvature(rollout[0].steering)
    for step in range(len(profile)):
        state, wanted_speed = rollout[step], profile[min(step + _LOOK_AHEAD_STEPS, len(profile) - 1)].speed
        if max(state.vx, wanted_speed) <= _STOPPING_MPS:
            acceleration, steering_rate = _STOPPING_GAIN * (wanted_speed - state.vx), 0.0
        else:
            acceleration = _SPEED_GAIN * (wanted_speed - state.vx)
            steering_rate = _steering_rate(state, acceleration, poses[step], profile[step:])
        bend = step_bicycle(state, bend, acceleration, steering_rate, rollout[step + 1])


@inline_rule
def _steering_rate(state: Record, acceleration: float, wanted: Record, ahead: Array) -> float:
    """The constant rate that costs least, by the linearised errors at the end of the look-ahead."""
    _, offset = to_frame(state.x - wanted.x, state.y - wanted.y, ahead[0].cos, ahead[0].sin)
    heading_error = wrap_angle(state.heading - wanted.heading)
    offset_per_rate = heading_per_rate = 0.0
    for step in range(_LOOK_AHEAD_STEPS):
        travel = (state.vx + acceleration * (step * STEP_S)) * STEP_S
        offset += travel * heading_error
        heading_error += travel * (state.steering * (1 / WHEEL_BASE_M) - ahead[min(step, len(ahead) - 1)].curvature)
        offset_per_rate += travel * heading_per_rate
        heading_per_rate += travel * (step * STEP_S / WHEEL_BASE_M)
    gradient = _OFFSET_COST * offset_per_rate * offset + _HEADING_COST * heading_per_rate * wrap_angle(heading_error)
    return -gradient / (_OFFSET_COST * offset_per_rate**2 + _HEADING_COST * heading_per_rate**2 + 1)
