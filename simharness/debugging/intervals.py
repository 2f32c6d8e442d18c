"""How sure a mean of paired differences is."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from simharness.scenarios.kernels import Array

CONFIDENCE = 0.95
_MOST_RESAMPLES, _FEWEST_RESAMPLES, _DRAWS = 10_000, 1000, 10_000_000
_RESAMPLES_AT_ONCE = 100


def paired_intervals(differences: Array, logs: Sequence[str]) -> Array:
    """[score, low and high] for differences [scene, score], by a seeded bootstrap. NaN where under two logs count.

    Whole logs are resampled, since the scenes of one log overlap. With few logs the plain percentiles lie
    too close together, so they are widened.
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
    intervals[usable] = (mean + (ends - mean) * _widening(counting)).T
    return intervals


def _widening(logs: Array) -> Array:
    """For the variance that resampling loses, and for Student's t in place of the normal (by its series in 1 / n)."""
    z2, freedom = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) ** 2, logs - 1
    student = 1 + (z2 + 1) / (4 * freedom) + (5 * z2**2 + 16 * z2 + 3) / (96 * freedom**2)
    return np.sqrt(logs / freedom) * student
