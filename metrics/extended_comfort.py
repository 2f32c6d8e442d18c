"""EC, extended comfort: 0 if two consecutive plans, each tracked, move differently while they overlap."""

import numpy as np

from simharness.metrics.findings import FINDING, NONE
from simharness.metrics.motion import ACCELERATION, JERK, YAW_ACCELERATION, YAW_RATE, Smoothing, motion_signals
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.kernels import Array
from simharness.scenarios.vehicle import EGO_STATE

ADJACENT_S = 0.55  # scenes at most this far apart are compared
_RMS_LIMITS = {ACCELERATION: 0.7, JERK: 0.5, YAW_RATE: 0.1, YAW_ACCELERATION: 0.1}
_SIGNALS, _LIMITS = np.array(list(_RMS_LIMITS)), np.array(list(_RMS_LIMITS.values()))
_SMOOTHING = Smoothing(yaw_acceleration_degree=2)
_NO_HISTORY = np.empty(0, EGO_STATE)


def steps_between(earlier_us: int, later_us: int) -> int | None:
    """How many steps one scene lies after another; None unless they are adjacent."""
    seconds = later_us * 1e-6 - earlier_us * 1e-6
    return round(seconds / STEP_S) if STEP_S / 2 < seconds <= ADJACENT_S else None


def extended_comfort(earlier: Array, later: Array, shift: int) -> Array:
    """FINDING [rollout] for rollouts that start `shift` steps apart.

    The subject indexes SIGNALS: the one nearest to its limit or furthest past it. Measured is its RMS difference.
    """
    difference = motion_signals(_NO_HISTORY, later[:, :-shift], _SMOOTHING)[:, _SIGNALS]
    difference -= motion_signals(_NO_HISTORY, earlier[:, shift:], _SMOOTHING)[:, _SIGNALS]
    rms = np.sqrt(np.mean(difference**2, axis=2))
    worst = (rms / _LIMITS).argmax(axis=1)
    findings = np.empty(len(later), FINDING)
    findings["value"], findings["step"], findings["subject"] = (rms <= _LIMITS).all(axis=1), NONE, _SIGNALS[worst]
    findings["measured"], findings["limit"] = rms[np.arange(len(rms)), worst], _LIMITS[worst]
    return findings
