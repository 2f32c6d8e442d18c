"""The ego vehicle, nuPlan's Chrysler Pacifica, and its state."""

import math

import numpy as np

from simharness.scenarios.geometry import Rect, moved_forward, norm, wrap_angle
from simharness.scenarios.kernels import Array, Number, Record, inline_rule, kernel

LENGTH_M = 5.176
WIDTH_M = 2.297
WHEEL_BASE_M = 3.089
AXLE_TO_CENTRE_M = LENGTH_M / 2 - 1.127

# The pose is the rear axle's, in the world. Velocity and acceleration are in the vehicle's own frame.
EGO_FIELDS = ("x", "y", "heading", "vx", "vy", "ax", "ay", "steering", "steering_rate", "yaw_rate", "yaw_acceleration")
EGO_STATE = np.dtype([(name, "f8") for name in (*EGO_FIELDS, "cos", "sin")])
_HEADING, _COS, _SIN = EGO_FIELDS.index("heading"), len(EGO_FIELDS), len(EGO_FIELDS) + 1


def ego_states(values: Array) -> Array:
    """States from rows that hold the first few of EGO_FIELDS; the other fields are zero."""
    states = np.zeros(values.shape[:-1], EGO_STATE)
    ego_values(states)[..., : values.shape[-1]] = values
    states["cos"], states["sin"] = np.cos(states["heading"]), np.sin(states["heading"])
    return states


def ego_values(states: Array) -> Array:
    """A view of states as rows of EGO_FIELDS."""
    return _as_rows(states)[..., : len(EGO_FIELDS)]


def ego_poses(states: Array) -> Array:
    """A view of states as rows of x, y and heading."""
    return _as_rows(states)[..., :3]


def states_between(states: Array, times: Array, wanted: Array) -> Array:
    """Logged states interpolated at other times. Past the last, all but the heading goes on changing as it did."""
    result = np.empty(len(wanted), EGO_STATE)
    _interpolate(_as_rows(states), times.astype(np.float64), wanted.astype(np.float64), _as_rows(result))
    return result


def _as_rows(states: Array) -> Array:
    return states[..., None].view(np.float64)


@kernel
def _interpolate(states: Array, times: Array, wanted: Array, result: Array) -> None:
    for index in range(len(wanted)):
        before = np.searchsorted(times[1:-1], wanted[index], side="right")
        a, b, state = states[before], states[before + 1], result[index]
        share = (wanted[index] - times[before]) / (times[before + 1] - times[before])
        for field in range(len(EGO_FIELDS)):
            state[field] = a[field] + share * (b[field] - a[field])
        state[_HEADING] = a[_HEADING] + min(share, 1.0) * wrap_angle(b[_HEADING] - a[_HEADING])
        state[_COS], state[_SIN] = math.cos(state[_HEADING]), math.sin(state[_HEADING])


@inline_rule
def body_at(x: Number, y: Number, cos: Number, sin: Number) -> Rect:
    """The vehicle's outline with its rear axle at (x, y)."""
    return moved_forward(Rect(x, y, cos, sin, LENGTH_M / 2, WIDTH_M / 2), AXLE_TO_CENTRE_M)


@inline_rule
def body(state: Record) -> Rect:
    return body_at(state.x, state.y, state.cos, state.sin)


@inline_rule
def speed(state: Record) -> float:
    return norm(state.vx, state.vy)
