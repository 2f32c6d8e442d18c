"""Speeds and accelerations by central differences, in single precision. The last steps have none, and are NaN."""

import numpy as np

from simharness.metrics.continuation.worlds import LEAD_IN, Worlds
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.kernels import Array


def kinematic_features(worlds: Worlds) -> dict[str, tuple[Array, Array]]:
    """Each feature's values [world, scored agent, future step], and the logged steps that count."""
    poses = worlds.poses[:, worlds.scored]
    dx, dy, dz = (_change(poses[axis]) / 2 for axis in "xyz")
    speed = np.sqrt(dx * dx + dy * dy + dz * dz) / STEP_S
    turn = _turn(poses["heading"])
    # Waymo's oddity: only the neighbours must be valid, and only those in the future are looked at.
    has_speed = _between(worlds.logged[worlds.scored, LEAD_IN:])
    has_acceleration = _between(has_speed)
    features = {
        "linear_speed": (speed, has_speed),
        "linear_acceleration": (_change(speed) / 2 / STEP_S, has_acceleration),
        "angular_speed": (turn / STEP_S, has_speed),
        "angular_acceleration": (_turn(turn) / STEP_S**2, has_acceleration),
    }
    return {name: (values[..., LEAD_IN:], counts) for name, (values, counts) in features.items()}


def _change(values: Array) -> Array:
    change = np.full(values.shape, np.nan, np.float32)
    change[..., 1:-1] = values[..., 2:] - values[..., :-2]
    return change


def _turn(angles: Array) -> Array:
    return ((_change(angles) + np.pi) % (2 * np.pi) - np.pi) / 2


def _between(valid: Array) -> Array:
    both = np.zeros_like(valid)
    both[:, 1:-1] = valid[:, 2:] & valid[:, :-2]
    return both
