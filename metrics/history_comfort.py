"""HC, history comfort: 0 if the motion, joined to the 1.5 s before it, passes a limit of comfort."""

import math

import numpy as np

from simharness.metrics.findings import HC, Finding, passed, store
from simharness.metrics.motion import SIGNALS, Smoothing, motion_signals
from simharness.scenarios.clock import PLAN_STEPS
from simharness.scenarios.kernels import Array, kernel, rule
from simharness.scenarios.scene import Scene
from simharness.scenarios.vehicle import EGO_STATE

COMFORT_LIMITS = {
    "longitudinal acceleration": (-4.05, 2.40),  # m/s2
    "lateral acceleration": (-4.89, 4.89),
    "longitudinal jerk": (-4.13, 4.13),  # m/s3
    "jerk": (-8.37, 8.37),
    "yaw rate": (-0.95, 0.95),  # rad/s
    "yaw acceleration": (-1.93, 1.93),  # rad/s2
}
_LOWEST, _HIGHEST = np.array([COMFORT_LIMITS.get(name, (-math.inf, math.inf)) for name in SIGNALS]).T.copy()
_STEP_US = 100_000
_V1_SMOOTHING = Smoothing(acceleration_window=PLAN_STEPS + 1, jerk_window=PLAN_STEPS + 1, lever_m=0.0)


def comfort_history(scene: Scene) -> Array:
    """The logged states before a scene, at 10 Hz from its oldest frame."""
    times = scene.log.times_us[scene.history] - scene.time_us
    # NAVSIM's oddity: it drops the last sample, so a gap of up to two steps is taken for one.
    return scene.past_states(np.arange(times[0], 0, _STEP_US)[:-1], times)


def judge_history_comfort(history: Array, rollouts: Array, findings: Array) -> None:
    """The subject indexes SIGNALS. The step of the worst excess is negative in the history."""
    _judge(motion_signals(history, rollouts, Smoothing()), len(history), findings)


def judge_v1_comfort(rollouts: Array, findings: Array) -> None:
    """NAVSIM v1's comfort, in HC's place: no history, and one fit over the whole rollout."""
    _judge(motion_signals(np.empty(0, EGO_STATE), rollouts, _V1_SMOOTHING), 0, findings)


@kernel
def _judge(signals: Array, history_steps: int, findings: Array) -> None:
    for index in range(len(signals)):
        store(findings[index, HC], _worst_excess(signals[index], history_steps))


@rule
def _worst_excess(signals: Array, history_steps: int) -> Finding:
    worst, worst_ratio = passed(math.nan), 0.0
    for signal in range(len(signals)):
        for step in range(signals.shape[1]):
            value = signals[signal, step]
            if not _LOWEST[signal] < value < _HIGHEST[signal]:
                limit = _HIGHEST[signal] if value > 0.0 else _LOWEST[signal]
                if value / limit > worst_ratio:
                    worst, worst_ratio = Finding(0.0, step - history_steps, signal, value, limit), value / limit
    return worst
