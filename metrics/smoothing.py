"""Savitzky-Golay filters, as SciPy applies them in its `interp` mode."""

import functools
import math
from fractions import Fraction

import numpy as np

from simharness.scenarios.clock import STEP_S
from simharness.scenarios.kernels import Array, frozen, rule


@functools.cache
def smoothing_weights(window: int, degree: int, derivative: int) -> Array:
    """[position, sample]: the rows for the first half window, one row for the interior, then the last half window.

    An even window's interior row is for the point half a step after the sample. The fit is done in fractions, by
    orthogonal polynomials, so that no linear algebra library has a say in a score.
    """
    half, samples = window // 2, np.array([Fraction(sample) for sample in range(window)])
    positions = np.array([*samples[:half], Fraction(window - 1, 2), *samples[window - half :]])
    weights = np.zeros((len(positions), window), object)
    basis: list[tuple[Array, Array]] = []  # each polynomial at the samples, and its derivative at the positions
    for power in range(degree + 1):
        values, slopes = samples**power, math.perm(power, derivative) * positions ** max(power - derivative, 0)
        for earlier_values, earlier_slopes in basis:
            share = (values * earlier_values).sum() / (earlier_values**2).sum()
            values, slopes = values - share * earlier_values, slopes - share * earlier_slopes
        basis.append((values, slopes))
        weights += np.outer(slopes, values / (values**2).sum())
    return frozen(weights.astype(np.float64) / STEP_S**derivative)


@rule
def smooth(signal: Array, weights: Array, result: Array) -> None:
    """Filter a signal that is at least one window long."""
    length, window = len(signal), weights.shape[1]
    half = window // 2
    for position in range(half):
        head = tail = 0.0
        for sample in range(window):
            head += weights[position, sample] * signal[sample]
            tail += weights[half + 1 + position, sample] * signal[length - window + sample]
        result[position], result[length - half + position] = head, tail
    interior = result[half : length - half]
    for position in range(len(interior)):
        interior[position] = 0.0
    for sample in range(window):
        weight, shifted = weights[half, sample], signal[half - (window - 1) // 2 + sample :]
        for position in range(len(interior)):
            interior[position] += weight * shifted[position]
