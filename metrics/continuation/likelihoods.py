"""How likely the logged value of a feature is under the histogram of an agent's simulated values."""

from typing import NamedTuple

import numpy as np

from simharness.metrics.continuation.worlds import LOG
from simharness.scenarios.kernels import Array

_BINS = {  # least, greatest, how many
    "linear_speed": (0.0, 25.0, 10),  # m/s
    "linear_acceleration": (-12.0, 12.0, 11),
    "angular_speed": (-0.628, 0.628, 11),  # rad/s
    "angular_acceleration": (-3.14, 3.14, 11),
    "distance_to_nearest_object": (-5.0, 40.0, 10),  # m
    "time_to_collision": (0.0, 5.0, 10),  # s
    "distance_to_road_edge": (-20.0, 40.0, 10),  # m
}
_FLAG_BINS = (-0.5, 1.5, 2)
_PSEUDOCOUNT, _FLAG_PSEUDOCOUNT = 0.1, 0.001


class Histogram(NamedTuple):
    edges: Array
    simulated: Array  # [scored agent, bin]: probabilities
    logged: Array  # [scored agent, bin]: how many of the logged values that count

    @property
    def likelihood(self) -> float:
        """The geometric mean over all agents' values together; NaN if none counts."""
        count = self.logged.sum()
        return float(np.exp((self.logged * np.log(self.simulated)).sum() / count)) if count else np.nan


def bin_edges(feature: str) -> Array:
    """Stepped in single precision, as TensorFlow does."""
    least, greatest, bins = _BINS.get(feature, _FLAG_BINS)
    step = (np.float32(greatest) - np.float32(least)) / np.float32(bins)
    return np.append(np.float32(least) + step * np.arange(bins, dtype=np.float32), np.float32(greatest))


def histogram(feature: str, values: Array, counts: Array) -> Histogram:
    """`values` is [world, scored agent, step], and `counts` says which of the log's do."""
    edges = bin_edges(feature)
    shape = values.shape[1], len(edges) - 1
    # Waymo's oddities: all simulated steps are pooled, valid or not, and NaN falls into the last bin.
    cells = np.searchsorted(edges[1:-1], values, "right") + shape[1] * np.arange(shape[0])[:, None]
    logged, simulated = (
        np.bincount(part.ravel(), minlength=shape[0] * shape[1]).reshape(shape)
        for part in (cells[LOG][counts], cells[LOG + 1 :])
    )
    weights = simulated + (_PSEUDOCOUNT if feature in _BINS else _FLAG_PSEUDOCOUNT)
    return Histogram(edges, weights / weights.sum(axis=1, keepdims=True), logged)
