"""How sure a mean of paired differences is."""

from collections.abc import Sequence

import numpy as np

from simharness.scenarios.kernels import Array

CONFIDENCE = 0.95
_RESAMPLES, _DRAWS_AT_ONCE = 10_000, 2_000_000


def paired_interval(differences: Array, logs: Sequence[str]) -> tuple[float, float] | None:
    """A seeded bootstrap over whole logs, since the scenes of one log overlap. None for a single log.

    Resampling n logs gives (n - 1) / n of the true variance, so the percentiles are widened to make up for it.
    """
    _, log = np.unique(logs, return_inverse=True)
    sums, counts = np.bincount(log, differences), np.bincount(log)
    if (size := len(counts)) < 2:
        return None
    random, means = np.random.default_rng(0), []
    for first in range(0, _RESAMPLES, at_once := max(_DRAWS_AT_ONCE // size, 1)):
        drawn = random.integers(size, size=(min(at_once, _RESAMPLES - first), size))
        means.append(sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1))
    mean, ends = differences.mean(), np.quantile(np.concatenate(means), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    low, high = mean + (ends - mean) * np.sqrt(size / (size - 1))
    return float(low), float(high)
