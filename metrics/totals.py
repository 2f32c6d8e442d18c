"""Score versions: how sub-scores become a total."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simharness.metrics.findings import EP, METRICS
from simharness.metrics.progress import rate_progress
from simharness.scenarios.errors import SettingError
from simharness.scenarios.kernels import Array, kernel, rule

# NAVSIM's filter could forgive all but EC. It scores the human alone and without history, so EP and HC never fail.
FORGIVABLE = ("nc", "dac", "ddc", "tlc", "ttc", "lk")
_IS_FORGIVABLE = np.isin(METRICS, FORGIVABLE)
_TERM = np.dtype([("multiplies", "?"), ("weight", "f8")], align=True)  # one for each metric


@dataclass(frozen=True)
class ScoreVersion:
    """A product of multipliers times a weighted mean. Methods take values [..., metric] in the order of METRICS."""

    multipliers: tuple[str, ...]
    weights: Mapping[str, float]
    scales_progress: bool = False  # whether the multipliers also scale the progress that EP rates

    @cached_property
    def _formula(self) -> Array:
        return np.array([(name in self.multipliers, self.weights.get(name, 0.0)) for name in METRICS], _TERM)

    def total(self, values: Array) -> Array:
        """An undefined sub-score, as EC is without an adjacent scene, is left out with its weight."""
        totals = np.empty(values.shape[:-1])
        _add_up(self._formula, np.array(values, np.float64, order="C").reshape(-1, len(METRICS)), totals.reshape(-1))
        return totals[()]

    def safe_progress(self, findings: Array) -> Array:
        """The metres that count when rollouts are compared."""
        metres = np.empty(len(findings))
        _measure_safe_progress(self._formula, findings, metres)
        return metres

    def rate_progress(self, findings: Array, rivals_m: Array) -> None:
        """Complete EP in FINDING [rollout, metric], against rivals' safe progress: one for all, or one each."""
        _rate_progress(self._formula, self.scales_progress, findings, rivals_m)

    def reweighted(self, text: str) -> "ScoreVersion":
        """With the weights in text such as "ep=5,lk=0" replaced, or with "equal" weights."""
        if text.strip().lower() == "equal":
            return replace(self, weights=dict.fromkeys(self.weights, 1.0))
        weights = dict(self.weights)
        for item in text.split(","):
            name, _, number = (part.strip().lower() for part in item.partition("="))
            try:
                weight = float(number)
            except ValueError:
                weight = math.nan
            if name not in weights or not 0 <= weight < math.inf:
                raise SettingError(
                    f"Cannot read the weight {item.strip()!r}. Write `equal`, or such as `ep=5,lk=0.5`, "
                    f"with numbers from 0 for any of {', '.join(weights)}."
                )
            weights[name] = weight
        if not any(weight for name, weight in weights.items() if name != "ec"):
            raise SettingError("A weight other than EC's must be above 0, since some scenes have no EC.")
        return replace(self, weights=weights)


@rule
def _multiplier(formula: Array, values: Array) -> float:
    product = 1.0
    for metric in range(len(formula)):
        if formula[metric].multiplies:
            product *= values[metric]
    return product


@kernel
def _add_up(formula: Array, values: Array, totals: Array) -> None:
    for index in range(len(values)):
        weighted = weights = 0.0
        for metric in range(len(formula)):
            if not math.isnan(values[index, metric]):
                weighted += values[index, metric] * formula[metric].weight
                weights += formula[metric].weight
        totals[index] = _multiplier(formula, values[index]) * weighted / weights


@kernel
def _measure_safe_progress(formula: Array, findings: Array, metres: Array) -> None:
    for index in range(len(findings)):
        metres[index] = findings[index, EP].measured * _multiplier(formula, findings[index]["value"])


@kernel
def _rate_progress(formula: Array, is_scaled: bool, findings: Array, rivals_m: Array) -> None:
    for index in range(len(findings)):
        ep, multiplier = findings[index, EP], _multiplier(formula, findings[index]["value"])
        safe = ep.measured * multiplier
        ep.limit = max(safe, rivals_m[min(index, len(rivals_m) - 1)])
        ep.value = (
            rate_progress(safe, ep.limit) * (multiplier > 0) if is_scaled else rate_progress(ep.measured, ep.limit)
        )


EPDMS = ScoreVersion(("nc", "dac", "ddc", "tlc"), {"ep": 5.0, "ttc": 5.0, "lk": 2.0, "hc": 2.0, "ec": 2.0})
PDMS = ScoreVersion(("nc", "dac"), {"ep": 5.0, "ttc": 5.0, "hc": 2.0}, scales_progress=True)  # v1's comfort as "hc"
SAFETY = (*EPDMS.multipliers, "ttc")  # a scene that loses one of these has failed


def human_filtered(values: Array, human: Array) -> Array:
    """The values, with 1 wherever the human scored exactly 0. A human's NaN forgives nothing."""
    return np.where((human == 0) & _IS_FORGIVABLE, 1.0, values)
