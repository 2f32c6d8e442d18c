"""The kinematic bicycle, with first-order lag in its drive and its steering."""

import math

from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import clamp, wrap_angle
from simharness.scenarios.kernels import Record, inline_rule
from simharness.scenarios.vehicle import WHEEL_BASE_M

_DRIVE_LAG_S, _STEERING_LAG_S = 0.2, 0.05
_MOST_STEERING_RAD = math.pi / 3


@inline_rule
def curvature(steering: float) -> float:
    return math.tan(steering) * (1 / WHEEL_BASE_M)


@inline_rule
def step_bicycle(state: Record, bend: float, acceleration: float, steering_rate: float, after: Record) -> float:
    """Write the next state into `after`. `bend` is the state's curvature, and the next one is returned."""
    after.ax, after.ay = state.ax + STEP_S / (STEP_S + _DRIVE_LAG_S) * (acceleration - state.ax), 0.0
    after.steering_rate = STEP_S / (STEP_S + _STEERING_LAG_S) * steering_rate
    after.x, after.y = state.x + state.vx * state.cos * STEP_S, state.y + state.vx * state.sin * STEP_S
    after.heading = wrap_angle(state.heading + state.vx * bend * STEP_S)
    after.cos, after.sin = math.cos(after.heading), math.sin(after.heading)
    after.vx, after.vy = state.vx + after.ax * STEP_S, 0.0
    after.steering = clamp(state.steering + after.steering_rate * STEP_S, -_MOST_STEERING_RAD, _MOST_STEERING_RAD)
    bend = curvature(after.steering)
    after.yaw_rate = after.vx * bend
    after.yaw_acceleration = (after.yaw_rate - state.yaw_rate) * (1 / STEP_S)
    return bend
