"""What each lost sub-score costs."""

import numpy as np

from simharness.metrics.totals import EPDMS
from simharness.scenarios.kernels import Array

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)  # exact for a product of five factors


def costs(values: Array) -> Array:
    """Splits what EPDMS lacks among the sub-scores [..., metric], so that the shares add up to it.

    A share is the gain from mending that sub-score, averaged over all orders of mending (its Shapley value). As the
    total is linear in each sub-score, that is an integral along the straight line to a perfect score.
    """
    shares, is_own = np.zeros(values.shape), np.eye(values.shape[-1], dtype=np.bool_)
    lost, mended = values[..., None, :], np.where(np.isnan(values), np.nan, 1.0)[..., None, :]
    for node, weight in zip((_NODES + 1) / 2, _WEIGHTS / 2):
        between = lost + node * (1 - lost)
        shares += weight * (
            EPDMS.total(np.where(is_own, mended, between)) - EPDMS.total(np.where(is_own, lost, between))
        )
    return shares
