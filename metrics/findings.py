"""What a scorer returns: a value with its evidence."""

import math
from typing import NamedTuple

import numpy as np

from simharness.scenarios.kernels import Record, inline_rule

METRICS = ("nc", "dac", "ddc", "tlc", "ep", "ttc", "lk", "hc", "ec")
NC, DAC, DDC, TLC, EP, TTC, LK, HC, EC = range(len(METRICS))
NONE = -1  # no step, no subject


class Finding(NamedTuple):
    """Each scorer says what its subject and its measured figure are."""

    value: float
    step: int
    subject: int
    measured: float
    limit: float


FINDING = np.dtype([("value", "f8"), ("step", "i4"), ("subject", "i4"), ("measured", "f8"), ("limit", "f8")])
_BLANK = np.array([[(math.nan, NONE, NONE, math.nan, math.nan)] * len(METRICS)], FINDING)


def blank_findings(rollouts: int) -> np.ndarray:
    """FINDING [rollout, metric], all undefined."""
    return _BLANK.repeat(rollouts, axis=0)


@inline_rule
def passed(limit: float) -> Finding:
    return Finding(1.0, NONE, NONE, math.nan, limit)


@inline_rule
def store(record: Record, finding: Finding) -> None:
    record.value, record.step, record.subject, record.measured, record.limit = finding
