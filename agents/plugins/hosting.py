"""Holds a policy and answers requests for plans, so that one copy of it can serve every worker."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Union

import numpy as np

from simharness.agents.plugins.fingerprints import noting_files
from simharness.agents.plugins.loading import POLICIES, PlugInKind, find_plug_in, is_hydra_file, users_traceback
from simharness.agents.plugins.navsim_agent import NavsimPolicy, agent_from_class, agent_from_yaml, is_navsim_agent
from simharness.agents.plugins.plan_checks import checked_plan
from simharness.agents.policy import Observation, Policy, Sensors, views_of
from simharness.scenarios.errors import PlanError, PolicyError

Outcome = Union[np.ndarray, str]  # a checked plan, or the account of a failure


class PolicySpec(NamedTuple):
    """All that it takes to load a policy, in any process."""

    name: Any  # see `find_plug_in`; in this process, also the function, class or object itself
    arguments: Mapping[str, Any] = {}
    device: str | None = None
    python: str | None = None  # another interpreter to run it in
    timeout_s: float = 120.0  # for each of its answers there
    kind: PlugInKind = POLICIES

    def __str__(self) -> str:
        return f"{self.kind.noun} {self.label}"

    @property
    def is_named(self) -> bool:
        return isinstance(self.name, str)

    @property
    def is_built_in(self) -> bool:
        return self.is_named and self.name in self.kind.built_in

    @property
    def label(self) -> str:
        return self.name if self.is_named else getattr(self.name, "__name__", type(self.name).__name__)


class Traits(NamedTuple):
    sensors: Sensors
    privileged: bool
    needs_human: bool
    batch_size: int
    files: frozenset[str]  # the user's code, configuration and checkpoints that were read so far
    later_files: frozenset[str] = frozenset()  # those that were read for the first answer


class PlanRequest(NamedTuple):
    """One decision in each of some scenes: a single one, unless the policy takes batches."""

    observations: Sequence[Observation]
    worlds: Sequence[Any] | None = None  # for a privileged policy
    is_first: bool = True
    is_continued: bool = False  # the policy may keep state, so no other scene is to come between
    check: Callable[[Any], Any] = checked_plan  # turns an answer into plain arrays, or raises PlanError


class Answer(NamedTuple):
    outcomes: list[Outcome]
    views_read: frozenset[tuple[str, int]] = frozenset()  # worth preparing ahead next time
    batch_error: str | None = None  # of a batch whose scenes all succeeded alone


class Host(Protocol):
    """Making one imports the policy, which tells its traits. `load` does the slow part, and may change them."""

    traits: Traits

    def load(self) -> None: ...

    def answer(self, request: PlanRequest) -> Answer: ...

    def close(self) -> None: ...


class PolicyHost:
    """In this interpreter."""

    traits: Traits

    def __init__(self, spec: PolicySpec) -> None:
        self._spec, self._has_answered = spec, spec.is_built_in
        self._files = {os.path.abspath(v) for v in spec.arguments.values() if isinstance(v, str) and os.path.isfile(v)}
        with self._setting_up():
            if is_hydra_file(spec.name):
                self._policy = agent_from_yaml(Path(spec.name), spec.arguments)
            else:
                self._policy = find_plug_in(spec.name, spec.kind) if isinstance(spec.name, str) else spec.name
            if is_navsim_agent(self._policy):  # only an instance can tell its sensors
                is_class = inspect.isclass(self._policy)
                agent = agent_from_class(self._policy, spec.arguments) if is_class else self._policy
                self._policy = NavsimPolicy(agent, spec.device)
            elif spec.device is not None:
                raise PolicyError("--device is for NAVSIM agents. Give your own policy --policy-arg device=NAME.")

    def load(self) -> None:
        policy, arguments = self._policy, self._spec.arguments
        with self._setting_up():
            if isinstance(policy, NavsimPolicy):
                policy.initialize()
            elif inspect.isclass(policy):
                try:
                    self._policy = policy(**arguments)
                except TypeError:
                    self._check_arguments(inspect.signature(policy).bind)
                    raise
            elif arguments:  # a function gets them at each call
                self._check_arguments(inspect.signature(policy).bind_partial)
                self._policy = functools.update_wrapper(functools.partial(policy, **arguments), policy)
            if not (callable(self._policy) or self._trait("batch")):
                raise PolicyError(f"The {self._spec} is not a function, and has no __call__(self, obs).")

    def answer(self, request: PlanRequest) -> Answer:
        if self._has_answered:
            return one_by_one_on_failure(self._answer, request)
        self._has_answered, files = True, set[str]()
        with noting_files(files):  # many policies import or load when they are first called
            answer = one_by_one_on_failure(self._answer, request)
        self.traits = self.traits._replace(later_files=frozenset(files))
        return answer

    def close(self) -> None:
        pass

    @contextlib.contextmanager
    def _setting_up(self) -> Iterator[None]:
        try:
            with noting_files(self._files):
                yield
        except PolicyError:
            raise
        except (Exception, SystemExit) as error:
            raise PolicyError(f"Cannot load the {self._spec}:\n{users_traceback(error)}") from error
        privileged = bool(self._trait("privileged"))
        batch_size = self._trait("batch_size") if self._trait("batch") and not privileged else 1
        # A property is known only once the class is constructed.
        sensors = Policy.sensors if isinstance(self._trait("sensors"), property) else self._trait("sensors")
        if not (isinstance(batch_size, int) and batch_size >= 1):
            raise PolicyError(f"`batch_size` must be a whole number from 1, not {batch_size!r}.")
        needs_human = bool(self._trait("needs_human"))
        self.traits = Traits(Sensors.of(sensors), privileged, needs_human, batch_size, frozenset(self._files))

    def _check_arguments(self, bind: Callable[..., Any]) -> None:
        try:
            bind(**self._spec.arguments)
        except TypeError as error:
            raise PolicyError(
                f"The {self._spec} does not fit its --{self._spec.kind.noun}-arg NAME=VALUE: {error}. "
                f"It takes {inspect.signature(self._policy)}."
            ) from error

    def _trait(self, name: str) -> Any:
        return getattr(self._policy, name, getattr(Policy, name))

    def _answer(self, request: PlanRequest) -> Answer | str:
        views = [item for obs in request.observations for item in views_of(obs).items()]
        try:
            if request.is_first and hasattr(self._policy, "reset"):
                self._policy.reset()
            outcomes = [_checked(plan, request.check) for plan in self._plans(request)]
        except (Exception, SystemExit) as error:
            return users_traceback(error)
        return Answer(outcomes, frozenset(key for key, view in views if view.was_read))

    def _plans(self, request: PlanRequest) -> Sequence[Any]:
        if request.worlds is not None:
            return [self._policy(obs, world) for obs, world in zip(request.observations, request.worlds)]
        if not self._trait("batch"):
            return [self._policy(obs) for obs in request.observations]
        plans = self._policy.batch(list(request.observations))
        if len(plans) != len(request.observations):
            raise PlanError(f"batch() returned {len(plans)} plans for {len(request.observations)} observations.")
        return plans


def one_by_one_on_failure(attempt: Callable[[PlanRequest], Answer | str], request: PlanRequest) -> Answer:
    """So that a scene that spoils a batch costs only itself."""
    answer = attempt(request)
    if not isinstance(answer, str):
        return answer
    if len(request.observations) == 1:
        return Answer([answer])
    singles = (request._replace(observations=[obs]) for obs in request.observations)
    outcomes = [one_by_one_on_failure(attempt, single).outcomes[0] for single in singles]
    return Answer(outcomes, batch_error=None if any(isinstance(one, str) for one in outcomes) else answer)


def _checked(plan: Any, check: Callable[[Any], Any]) -> Outcome:
    try:
        return check(plan)
    except PlanError as error:
        return f"PlanError: {error}"
