"""How sure a mean of paired differences is."""

from collections.abc import Sequence

import numpy as np

from simharness.scenarios.kernels import Array

CONFIDENCE = 0.95
_MOST_RESAMPLES, _FEWEST_RESAMPLES, _DRAWS = 10_000, 1000, 10_000_000
_RESAMPLES_AT_ONCE = 100


def paired_intervals(differences: Array, logs: Sequence[str]) -> Array:
    """[score, low and high] for differences [scene, score], by a seeded bootstrap. NaN where under two logs count.

    Whole logs are resampled, since the scenes of one log overlap. For n logs that gives (n - 1) / n of the true
    variance, so the percentiles are widened to make up for it.
    """
    names, log = np.unique(logs, return_inverse=True)
    size, is_known = len(names), ~np.isnan(differences)
    sums, counts = np.zeros((2, size, differences.shape[1]))
    np.add.at(sums, log, np.where(is_known, differences, 0.0))
    np.add.at(counts, log, is_known)
    intervals, counting = np.full((differences.shape[1], 2), np.nan), (counts > 0).sum(axis=0)
    if not (usable := counting > 1).any():
        return intervals
    sums, counts, counting = sums[:, usable], counts[:, usable], counting[usable]
    random, means = np.random.default_rng(0), []
    for _ in range(np.clip(_DRAWS // size, _FEWEST_RESAMPLES, _MOST_RESAMPLES) // _RESAMPLES_AT_ONCE):
        drawn = np.array(
            [np.bincount(row, minlength=size) for row in random.integers(size, size=(_RESAMPLES_AT_ONCE, size))]
        )
        scenes = drawn @ counts
        means.append(drawn @ sums / np.where(scenes > 0, scenes, np.nan))
    ends = np.nanquantile(np.concatenate(means), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
    mean = sums.sum(axis=0) / counts.sum(axis=0)
    intervals[usable] = (mean + (ends - mean) * np.sqrt(counting / (counting - 1))).T
    return intervals
