"""The smoothed accelerations and turn rates that comfort is judged by."""

from typing import NamedTuple

import numpy as np

from simharness.metrics.smoothing import smooth, smoothing_weights
from simharness.scenarios.geometry import norm, wrap_angle
from simharness.scenarios.kernels import Array, kernel, rule
from simharness.scenarios.vehicle import AXLE_TO_CENTRE_M

SIGNALS = (
    "longitudinal acceleration",
    "lateral acceleration",
    "acceleration",
    "longitudinal jerk",
    "jerk",
    "yaw rate",
    "yaw acceleration",
)
UNITS = dict(zip(SIGNALS, ("m/s²", "m/s²", "m/s²", "m/s³", "m/s³", "rad/s", "rad/s²")))
LON_ACCELERATION, LAT_ACCELERATION, ACCELERATION, LON_JERK, JERK, YAW_RATE, YAW_ACCELERATION = range(len(SIGNALS))


class Smoothing(NamedTuple):
    """Windows in steps. The defaults are those of NAVSIM v2's history comfort."""

    acceleration_window: int = 8
    jerk_window: int = 15
    yaw_acceleration_degree: int = 3
    lever_m: float = AXLE_TO_CENTRE_M  # how far ahead of the rear axle the longitudinal acceleration is taken


class _Filters(NamedTuple):
    acceleration: Array
    before_jerk: Array
    jerk: Array
    yaw_rate: Array
    yaw_acceleration: Array


_BEFORE_JERK_WINDOW, _YAW_WINDOW = 8, 5
SHORTEST_STEPS = _YAW_WINDOW


def motion_signals(history: Array, rollouts: Array, smoothing: Smoothing) -> Array:
    """[rollout, signal, step] over the states of `history` followed by those of each rollout."""
    steps = len(history) + rollouts.shape[1]
    assert steps >= SHORTEST_STEPS
    filters = _Filters(
        smoothing_weights(min(smoothing.acceleration_window, steps), 2, 0),
        smoothing_weights(min(_BEFORE_JERK_WINDOW, steps), 2, 0),
        smoothing_weights(min(smoothing.jerk_window, steps), 2, 1),
        smoothing_weights(_YAW_WINDOW, 2, 1),
        smoothing_weights(_YAW_WINDOW, smoothing.yaw_acceleration_degree, 2),
    )
    signals = np.empty((len(rollouts), len(SIGNALS), steps))
    _fill_signals(history, np.ascontiguousarray(rollouts), filters, smoothing.lever_m, np.empty((5, steps)), signals)
    return signals


@kernel
def _fill_signals(history: Array, rollouts: Array, filters: _Filters, lever: float, room: Array, out: Array) -> None:
    for index in range(len(rollouts)):
        _fill_one(history, rollouts[index], filters, lever, room, out[index])


@rule
def _fill_one(history: Array, rollout: Array, filters: _Filters, lever: float, room: Array, signals: Array) -> None:
    forward, sideways, size, turned, smoothed = room[0], room[1], room[2], room[3], room[4]
    heading = 0.0
    for step in range(len(forward)):
        state = history[step] if step < len(history) else rollout[step - len(history)]
        # NAVSIM's oddity: both terms of the shift go forward, and the centripetal one with the wrong sign.
        forward[step] = state.ax + lever * (state.yaw_rate**2 + state.yaw_acceleration)
        sideways[step], size[step] = state.ay, norm(state.ax, state.ay)
        turned[step] = turned[step - 1] + wrap_angle(state.heading - heading) if step else 0.0
        heading = state.heading
    smooth(forward, filters.acceleration, signals[LON_ACCELERATION])
    smooth(sideways, filters.acceleration, signals[LAT_ACCELERATION])
    smooth(size, filters.before_jerk, signals[ACCELERATION])
    smooth(signals[ACCELERATION], filters.jerk, signals[JERK])
    smooth(forward, filters.before_jerk, smoothed)
    smooth(smoothed, filters.jerk, signals[LON_JERK])
    smooth(turned, filters.yaw_rate, signals[YAW_RATE])
    smooth(turned, filters.yaw_acceleration, signals[YAW_ACCELERATION])
