"""The ego vehicle, nuPlan's Chrysler Pacifica, and its state."""

import numpy as np

from simharness.scenarios.geometry import Rect, moved_forward, norm
from simharness.scenarios.kernels import Array, Number, Record, inline_rule

LENGTH_M = 5.176
WIDTH_M = 2.297
WHEEL_BASE_M = 3.089
AXLE_TO_CENTRE_M = LENGTH_M / 2 - 1.127

# The pose is the rear axle's, in the world. Velocity and acceleration are in the vehicle's own frame.
EGO_FIELDS = ("x", "y", "heading", "vx", "vy", "ax", "ay", "steering", "steering_rate", "yaw_rate", "yaw_acceleration")
EGO_STATE = np.dtype([(name, "f8") for name in (*EGO_FIELDS, "cos", "sin")])


def ego_states(values: Array) -> Array:
    """States from rows that hold the first few of EGO_FIELDS; the other fields are zero."""
    states = np.zeros(values.shape[:-1], EGO_STATE)
    ego_values(states)[..., : values.shape[-1]] = values
    states["cos"], states["sin"] = np.cos(states["heading"]), np.sin(states["heading"])
    return states


def ego_values(states: Array) -> Array:
    """A view of states as rows of EGO_FIELDS."""
    return states[..., None].view(np.float64)[..., : len(EGO_FIELDS)]


def ego_poses(states: Array) -> Array:
    """A view of states as rows of x, y and heading."""
    return ego_values(states)[..., :3]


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
