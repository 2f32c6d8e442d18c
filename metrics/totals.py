"""Score versions: how sub-scores become a total."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simharness.metrics.findings import EP, METRICS
from simharness.metrics.progress import rate_progress
from simharness.scenarios.errors import SettingError
from simharness.scenarios.kernels import Array

# NAVSIM's filter could forgive all but EC. It scores the human alone and without history, so EP and HC never fail.
FORGIVABLE = ("nc", "dac", "ddc", "tlc", "ttc", "lk")
_IS_FORGIVABLE = np.isin(METRICS, FORGIVABLE)


@dataclass(frozen=True)
class ScoreVersion:
    """A product of multipliers times a weighted mean. Methods take values [..., metric] in the order of METRICS."""

    multipliers: tuple[str, ...]
    weights: Mapping[str, float]
    scales_progress: bool = False  # whether the multipliers also scale the progress that EP rates

    @cached_property
    def _columns(self) -> tuple[list[int], list[int], Array]:
        multipliers, weighted = ([METRICS.index(name) for name in names] for names in (self.multipliers, self.weights))
        return multipliers, weighted, np.array(list(self.weights.values()), np.float64)

    def multiplier(self, values: Array) -> Array:
        return values[..., self._columns[0]].prod(axis=-1)

    def total(self, values: Array) -> Array:
        """An undefined sub-score, as EC is without an adjacent scene, is left out with its weight."""
        _, columns, weights = self._columns
        weighted = values[..., columns] * weights
        defined = ~np.isnan(weighted)
        weight = (defined * weights).sum(axis=-1)
        return self.multiplier(values) * weighted.sum(axis=-1, where=defined) / np.where(weight > 0, weight, np.nan)

    def safe_progress(self, findings: Array) -> Array:
        """The metres that count when rollouts are compared."""
        return findings["measured"][:, EP] * self.multiplier(findings["value"])

    def rate_progress(self, findings: Array, rival_m: Array | float) -> None:
        """Complete EP in FINDING [rollout, metric], against a rival's safe progress."""
        safe, ep = self.safe_progress(findings), findings[:, EP]
        ep["limit"] = np.maximum(safe, rival_m)
        if self.scales_progress:
            ep["value"] = rate_progress(safe, ep["limit"]) * (self.multiplier(findings["value"]) > 0)
        else:
            ep["value"] = rate_progress(ep["measured"], ep["limit"])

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


EPDMS = ScoreVersion(("nc", "dac", "ddc", "tlc"), {"ep": 5.0, "ttc": 5.0, "lk": 2.0, "hc": 2.0, "ec": 2.0})
PDMS = ScoreVersion(("nc", "dac"), {"ep": 5.0, "ttc": 5.0, "hc": 2.0}, scales_progress=True)  # v1's comfort as "hc"
SAFETY = (*EPDMS.multipliers, "ttc")  # a scene that loses one of these has failed


def human_filtered(values: Array, human: Array) -> Array:
    """The values, with 1 wherever the human scored exactly 0. A human's NaN forgives nothing."""
    return np.where((human == 0) & _IS_FORGIVABLE, 1.0, values)
