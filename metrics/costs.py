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
    shares = np.zeros(values.shape)
    for node, weight in zip((_NODES + 1) / 2, _WEIGHTS / 2):
        between = values + node * (1 - values)
        for metric in range(values.shape[-1]):
            lost, mended = between.copy(), between.copy()
            lost[..., metric], mended[..., metric] = values[..., metric], np.where(values[..., metric] >= 0, 1, np.nan)
            shares[..., metric] += weight * (EPDMS.total(mended) - EPDMS.total(lost))
    return shares
