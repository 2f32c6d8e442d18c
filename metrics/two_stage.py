"""NAVSIM v2's pseudo closed loop: a first-stage score times the weighted score of the scenes that follow it."""

from typing import NamedTuple

import numpy as np

from simharness.scenarios.kernels import Array

_VARIANCE_M2 = 0.1
_NEGLIGIBLE_WEIGHT = 1e-8  # in all; no start then lies within about 1.9 m


class Branch(NamedTuple):
    """A first-stage scene and those that follow it, as rows of a table."""

    first: int
    following: Array
    weights: Array  # they sum to 1
    is_uniform: bool


def branch(first: int, following: Array, plan_end: Array, starts: Array) -> Branch:
    """Weights fall off with a start's distance from the end of the plan, not of the tracked path."""
    weights = np.exp(-((starts - plan_end) ** 2).sum(axis=1) / (2 * _VARIANCE_M2))
    if not weights.sum() > _NEGLIGIBLE_WEIGHT:
        return Branch(first, following, np.full(len(following), 1 / len(following)), True)
    return Branch(first, following, weights / weights.sum(), False)


def stage_scores(scores: Array, branches: list[Branch]) -> tuple[Array, Array]:
    """Each branch's first-stage and weighted second-stage score. Undefined scores are left out with their weights."""
    second = np.full(len(branches), np.nan)
    for index, (_, following, weights, _) in enumerate(branches):
        defined = ~np.isnan(scores[following])
        if weights[defined].sum() > 0:
            second[index] = (scores[following] * weights)[defined].sum() / weights[defined].sum()
    return scores[[branch.first for branch in branches]], second
