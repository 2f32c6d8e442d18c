"""What a user asks of an evaluation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from simharness.agents.plugins.hosting import PolicySpec
from simharness.agents.plugins.remote import policy_spec
from simharness.course import CLOSED_LOOP_TRAFFIC, Rules
from simharness.metrics.totals import EPDMS, ScoreVersion
from simharness.scenarios.clock import FRAME_S, PLAN_S
from simharness.scenarios.errors import SettingError
from simharness.scenarios.opening import PathLike


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `simharness eval`, under the same names."""

    out: PathLike
    data: PathLike | None = None
    split: PathLike | None = None
    maps: PathLike | None = None
    policy: Any = None  # a name, or the function, class or object itself
    policy_args: Mapping[str, Any] = field(default_factory=dict)
    policy_python: PathLike | None = None
    policy_timeout: float | None = None
    device: str | None = None
    policy_per_worker: bool = False
    submission: PathLike | None = None
    closed_loop: bool = False
    horizon: float | None = None
    replan_interval: float | None = None
    traffic: str | None = None
    cameras: str | None = None
    camera_args: Mapping[str, Any] = field(default_factory=dict)
    pdms: bool = False
    weights: str | None = None
    limit: int | None = None
    skip_missing: bool = False
    overwrite: bool = False
    workers: int | None = 1  # None for all cores
    ray: str | None = None

    def __post_init__(self) -> None:
        refusals = {
            "Give either --policy or --submission.": (self.policy is None) == (self.submission is None),
            "A submission holds one plan a scene, so it cannot drive a closed loop.": self.submission
            and self.closed_loop,
            "--policy-arg, --policy-python and --device need --policy.": self.policy is None
            and (self.policy_args or self.policy_python or self.device),
            "Another process needs the policy's name, such as 'file.py:name', and not the object.": not isinstance(
                self.policy, str | None
            )
            and (self.policy_python or self.policy_per_worker or self.ray),
            "--horizon and --replan-interval need --closed-loop.": not self.closed_loop
            and (self.horizon, self.replan_interval) != (None, None),
            "PDMS is defined for one decision, so --pdms does not go with --closed-loop.": self.pdms
            and self.closed_loop,
            "--workers and --limit must be at least 1.": any(
                n is not None and n < 1 for n in (self.workers, self.limit)
            ),
        }
        for message, applies in refusals.items():
            if applies:
                raise SettingError(message)
        self.custom_version()

    def custom_version(self) -> ScoreVersion | None:
        return EPDMS.reweighted(self.weights) if self.weights else None

    def policy_spec(self) -> PolicySpec | None:
        if self.policy is None:
            return None
        return policy_spec(self.policy, self.policy_args, self.device, self.policy_python, self.policy_timeout)

    def rules(self, two_stage: bool) -> Rules:
        if not self.closed_loop:
            return Rules(self.traffic or ("idm" if two_stage else "log"))
        horizon = PLAN_S if self.horizon is None else self.horizon
        interval = FRAME_S if self.replan_interval is None else self.replan_interval
        return Rules.from_seconds(self.traffic or CLOSED_LOOP_TRAFFIC, horizon, interval)
