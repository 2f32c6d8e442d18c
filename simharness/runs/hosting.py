"""Holds a policy and answers requests for plans, so that one copy of it can serve every worker."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from simharness.agents.loading import trait, users_traceback
from simharness.agents.plans import checked_plan
from simharness.agents.policy import Observation, World
from simharness.scenarios.errors import PlanError
from simharness.scenarios.kernels import Array


class PlanRequest(NamedTuple):
    """One decision in each of some scenes: a single one, unless the policy takes batches."""

    observations: Sequence[Observation]
    worlds: Sequence[World] | None  # for a privileged policy
    is_first: bool
    is_continued: bool  # the policy may keep state, so no other scene is to come between


class PolicyHost:
    def __init__(self, policy: Any) -> None:
        self.policy = policy

    def __call__(self, request: PlanRequest) -> list[Array | str]:
        """For each observation, a checked plan or the account of a failure."""
        try:
            if request.is_first and hasattr(self.policy, "reset"):
                self.policy.reset()
            plans = self._plans(request)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # even sys.exit costs only the scene
            if len(request.observations) == 1:
                return [users_traceback(error)]
            # One scene may have spoilt the batch.
            return [self(request._replace(observations=[obs]))[0] for obs in request.observations]
        return [_checked(plan) for plan in plans]

    def _plans(self, request: PlanRequest) -> Sequence[Any]:
        if request.worlds is not None:
            return [self.policy(obs, world) for obs, world in zip(request.observations, request.worlds)]
        if trait(self.policy, "batch") is None:
            return [self.policy(obs) for obs in request.observations]
        plans = self.policy.batch(list(request.observations))
        if len(plans) != len(request.observations):
            raise PlanError(f"batch() returned {len(plans)} plans for {len(request.observations)} observations.")
        return plans


def _checked(plan: Any) -> Array | str:
    try:
        return checked_plan(plan)
    except PlanError as error:
        return f"PlanError: {error}"
