"""How far the samples are from the log, and from each other."""

import numpy as np

from simharness.metrics.continuation.worlds import LEAD_IN, LOG, Worlds
from simharness.scenarios.kernels import Array

_MISS_M = 2.0


def displacement_scores(
    worlds: Worlds, truth: Array, past_steps: Array, is_predicted: Array, probability: Array
) -> dict[str, float]:
    """For each scored agent: its logged future unrounded, its valid steps before, and whether it is no mere ego."""
    poses, logged = worlds.poses[:, worlds.scored, LEAD_IN:], worlds.logged[worlds.scored, LEAD_IN:]
    x, y, z = (poses[axis].astype(np.float64) for axis in "xyz")
    dx, dy = (np.where(logged, values[LOG + 1 :] - truth[..., axis], 0.0) for axis, values in enumerate((x, y)))
    flat, steps = np.sqrt(dx * dx + dy * dy), logged.sum(axis=1)
    # Waymo's oddity: it averages over the history too, where the error is zero.
    dx, dy, dz = (np.where(logged, values[LOG + 1 :] - values[LOG], 0.0) for values in (x, y, z))
    with_history = (np.sqrt(dx * dx + dy * dy + dz * dz).sum(axis=2) / (steps + past_steps)).mean(axis=1)
    average = flat.sum(axis=2)[:, steps > 0] / steps[steps > 0]
    last_steps = logged.shape[1] - 1 - logged[:, ::-1].argmax(axis=1)
    final = flat[:, np.arange(len(logged)), last_steps][:, is_predicted & (steps > 0)]
    best = np.lexsort((-probability, _mean(final)))[0]
    return {
        "min_ade": _mean(average).min(),
        "min_ade_per_agent": _mean(average.min(axis=0)),
        "min_ade_sim_agents": with_history.min(),
        "ade_sim_agents": with_history.mean(),
        "min_fde": _mean(final[best]),
        "min_fde_per_agent": _mean(final.min(axis=0)),
        "brier_min_fde": _mean(final[best]) + (1 - probability[best]) ** 2,
        "miss_rate": _mean(final[best] > _MISS_M),
        "miss_rate_per_agent": _mean(final.min(axis=0) > _MISS_M),
        "coverage": _coverage(x[LOG + 1 :, :, -1], y[LOG + 1 :, :, -1]),
    }


def _mean(values: Array) -> Array:
    """Over the agents; NaN if there are none."""
    return values.mean(axis=-1) if values.shape[-1] else np.full(values.shape[:-1], np.nan)


def _coverage(x: Array, y: Array) -> float:
    first, second = np.triu_indices(len(x), 1)
    return float(np.hypot(x[first] - x[second], y[first] - y[second]).mean()) if len(first) else 0.0
