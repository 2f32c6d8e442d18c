"""Asks models for their samples: once for whole futures, or step by step."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from simharness.agents.plugins.futures import plain_futures
from simharness.agents.plugins.hosting import Host, PlanRequest, PolicySpec
from simharness.agents.plugins.loading import PlugInKind
from simharness.agents.plugins.remote import open_host
from simharness.continuation.futures import Futures, checked_futures
from simharness.continuation.task import Task
from simharness.scenarios.errors import PlanError

LOG = "log"  # the logged future itself, which no model may see
MODELS = PlugInKind(
    "model",
    "simharness.models",
    {
        LOG: "",
        "constant-velocity": "simharness.agents.model:constant_velocity",
        "lane-follow": "simharness.agents.lane_follow.model:lane_follow",
    },
)


class Question(NamedTuple):
    """Without a request, it frees the models for other scenes."""

    member: int = 0
    request: PlanRequest | None = None

    @property
    def is_continued(self) -> bool:
        return self.request is not None


class Ensemble:
    """Holds the models of a run. Making one imports them."""

    def __init__(self, specs: Sequence[PolicySpec]) -> None:
        self.hosts: list[Host] = [open_host(spec) for spec in specs]

    def load(self) -> "Ensemble":
        for host in self.hosts:
            host.load()
        return self

    @property
    def later_files(self) -> frozenset[str]:
        return frozenset(path for host in self.hosts for path in host.traits.later_files)

    def answer(self, question: Question) -> Any:
        return question.request and self.hosts[question.member].answer(question.request).outcomes[0]

    def close(self) -> None:
        while self.hosts:
            self.hosts.pop().close()


def logged_futures(task: Task, samples: int) -> Futures:
    future = np.nan_to_num(task.logged_future(), posinf=0.0, neginf=0.0)
    return checked_futures(task, task.ids, np.broadcast_to(future, (samples, *future.shape)))


def ask_model(ask: Callable[[Question], Any], member: int, task: Task, samples: int, seed: int) -> Futures:
    """Raises a PlanError with the model's traceback if it fails."""
    obs = task.observation(samples, seed + member)

    def answer(simulated: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        request = PlanRequest([obs | {"simulated": simulated}], is_first=not simulated.shape[2], check=plain_futures)
        if isinstance(outcome := ask(Question(member, request)), str):
            raise PlanError(f"Scenario {task.clip.name}: the model failed:\n{outcome}")
        return outcome

    states, probability = answer(np.zeros((samples, len(task.rows), 0, 4)))
    if states.shape == (samples, len(task.rows), 4):
        simulated = np.zeros((*states.shape[:2], task.protocol.future_steps, 4))
        simulated[:, :, 0] = states
        for step in range(1, task.protocol.future_steps):
            states, probability = answer(simulated[:, :, :step].copy())
            if states.shape != simulated[:, :, step].shape:
                raise PlanError(
                    f"Scenario {task.clip.name}: step {step} has shape {states.shape}, not {simulated[:, :, 0].shape}."
                )
            simulated[:, :, step] = states
        states = simulated
    return checked_futures(task, task.ids, states, probability)
