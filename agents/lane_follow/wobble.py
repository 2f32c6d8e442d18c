"""Logs are measurements: boxes drift and shake. Each agent goes on doing so about as much as it did in its history."""

import statistics

import numpy as np

from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import wrap_angle
from simharness.scenarios.kernels import Array

_RECENT_STEPS = 30
_DRIFT_STEPS, _SHAKE_STEPS = 20, 4  # how long each kind of error lasts
_LEAST_DRIFT_M, _MOST_DRIFT_M, _MOST_SHAKE_M, _MOST_SWAY_RAD = 0.06, 0.3, 0.08, 0.1
_LOG_SPREAD = 1.0  # of the size from sample to sample: most are calm


def add_wobble(states: Array, history: Array, valid: Array, random: np.random.Generator) -> None:
    """`states` is (samples, agents, steps, 4); `history` and `valid` are as a model is given them."""
    history, valid = history[:, -_RECENT_STEPS:], valid[:, -_RECENT_STEPS:]
    moves = valid[:, 1:] & valid[:, :-1]
    # What the recorded velocity does not explain of each move.
    slips = np.diff(history[..., :2], axis=1) - (history[:, 1:, 4:] + history[:, :-1, 4:]) * (STEP_S / 2)
    turns = wrap_angle(np.diff(history[..., 3:4], axis=1))
    drift = np.clip(_typical(slips, moves) * _DRIFT_STEPS, _LEAST_DRIFT_M, _MOST_DRIFT_M)
    shake = np.minimum(_typical(np.diff(slips, axis=1), moves[:, 1:] & moves[:, :-1]) * _SHAKE_STEPS**2, _MOST_SHAKE_M)
    sway = np.minimum(_typical(np.diff(turns, axis=1), moves[:, 1:] & moves[:, :-1]) * _SHAKE_STEPS**2, _MOST_SWAY_RAD)
    samples, _, steps, _ = states.shape
    ranks = [
        statistics.NormalDist(-(_LOG_SPREAD**2) / 2, _LOG_SPREAD).inv_cdf((n + 0.5) / samples) for n in range(samples)
    ]
    boldness = random.permutation(np.exp(ranks))[:, None]
    forward = _noise(shake * boldness, _SHAKE_STEPS, steps, random)
    for axis, share in enumerate((np.cos(states[..., 3]), np.sin(states[..., 3]))):
        states[..., axis] += _noise(drift * boldness, _DRIFT_STEPS, steps, random) + share * forward
    states[..., 3] += _noise(sway * boldness, 2 * _SHAKE_STEPS, steps, random)


def _typical(vectors: Array, counts: Array) -> Array:
    """For each agent, the mean size of a component."""
    return (np.abs(vectors).mean(axis=2) * counts).sum(axis=1) / np.maximum(counts.sum(axis=1), 1)


def _noise(sizes: Array, lasting: int, steps: int, random: np.random.Generator) -> Array:
    """Smooth, and zero at the present."""
    times, knots = np.arange(1, steps + 1) / lasting, np.arange(1, steps // lasting + 3)
    bumps = np.maximum(1 - np.abs(times - knots[:, None]) / 1.5, 0) ** 2 * (1 + np.abs(times - knots[:, None]) * 4 / 3)
    bumps *= np.minimum(times, 1.0)
    return (
        random.standard_normal((*sizes.shape, len(knots)), np.float32) * sizes[..., None].astype(np.float32)
    ) @ bumps.astype(np.float32)
