"""The result of scoring plans or an episode."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from simharness.metrics.findings import METRICS
from simharness.metrics.infractions import Infraction, infractions
from simharness.metrics.totals import EPDMS, PDMS, human_filtered
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import Scene


def _sub_score(name: str) -> property:
    return property(lambda scores: scores.values[:, METRICS.index(name)])


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """Sub-scores and totals are arrays (N,), after the human filter."""

    scene: Scene
    findings: Array  # FINDING [plan, metric], before the filter
    human: Array  # the human's sub-scores (9,); NaN where they forgive nothing
    rollouts: Array  # EGO_STATE [plan, step]: what the vehicle really did
    objects: Array  # the OBJECT rows that the subjects of NC and TTC index
    reasons: dict[str, str]  # why "ec", "pdms" or "human" is undefined, where one is
    read_v1_values: Callable[[], Array]

    nc, dac, ddc, tlc, ep, ttc, lk, hc, ec = map(_sub_score, METRICS)

    @cached_property
    def raw(self) -> Array:
        """(N, 9) sub-scores before the human filter, in the order nc, dac, ddc, tlc, ep, ttc, lk, hc, ec."""
        return self.findings["value"]

    @cached_property
    def values(self) -> Array:
        """The same after the filter."""
        return human_filtered(self.raw, self.human)

    @cached_property
    def v1_values(self) -> Array:
        """The same under NAVSIM v1.1's rules, with its comfort as HC. They need a second reference plan."""
        return self.read_v1_values()

    @property
    def epdms(self) -> Array:
        return EPDMS.total(self.values)

    @property
    def epdms_pre_fix(self) -> Array:
        """The total without the human filter, as the devkit gave it before 2025-09-29."""
        return EPDMS.total(self.raw)

    @property
    def pdms(self) -> Array:
        """NAVSIM v1.1's score, always under log traffic. Computed when first read."""
        return PDMS.total(self.v1_values)

    def infractions(self, plan: int = 0) -> list[Infraction]:
        """Why each sub-score of a plan is below 1, forgiven or not."""
        return infractions(self.findings[plan], self.scene, self.objects)

    def as_dict(self, plan: int = 0) -> dict[str, float]:
        return dict(zip(METRICS, self.values[plan].tolist())) | {"epdms": float(self.epdms[plan])}

    def __repr__(self) -> str:
        return f"Scores({self.scene.token}, {len(self.findings)} plans)"
