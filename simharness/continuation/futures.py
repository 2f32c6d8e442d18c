"""A continuation's samples: checked against their task, and reduced to the likeliest."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from simharness.agents.plugins.futures import as_states
from simharness.agents.plugins.plan_checks import as_numbers
from simharness.continuation.task import Task
from simharness.scenarios.clip import FARTHEST_M, POSE_FIELDS
from simharness.scenarios.clips.argoverse import EGO_ID, EGO_NAME
from simharness.scenarios.errors import PlanError
from simharness.scenarios.kernels import Array

MOST_SAMPLES = 1024
_LISTED_IDS = 20


class Futures(NamedTuple):
    """In the order of the task's agents."""

    states: Array  # float32 (samples, agents, steps, 4)
    probability: Array  # (samples, agents); each agent's sum to 1


def checked_futures(task: Task, object_ids: Any, states: Any, probability: Any = None) -> Futures:
    """Agents are matched by id. Raises a PlanError that names the scenario."""
    try:
        order = _order(task, object_ids)
        states, steps = (
            as_states(states),
            task.protocol.future_steps,
        )
        if states.ndim != 4 or states.shape[1:] != (len(order), steps, 4) or not 1 <= len(states) <= MOST_SAMPLES:
            raise PlanError(
                f"Under {task.protocol.name}, the states of the agents {listed(task.ids)} need shape (samples, "
                f"{len(order)}, {steps}, 4): up to {MOST_SAMPLES} samples of {steps} steps, each x, y, z and heading. "
                f"They have shape {states.shape}."
            )
        states = states if (order == np.arange(len(order))).all() else states[:, order]
        _check_values(task, states)
        return Futures(np.ascontiguousarray(states, np.float32), _probability(probability, states.shape[:2])[:, order])
    except PlanError as error:
        raise PlanError(f"Scenario {task.clip.name}: {error}") from error


def likeliest(members: Sequence[Futures], most: int) -> Futures:
    """Pools an ensemble, whose members weigh the same, and keeps each agent's likeliest samples."""
    if len(members) == 1 and len(members[0].states) <= most:
        return members[0]
    states, probability = (np.concatenate(parts) for parts in zip(*members))
    turns = np.concatenate([np.arange(len(member.states)) for member in members])  # members take turns in a tie
    kept = np.lexsort((np.broadcast_to(turns, probability.T.shape), -probability.T))[:, :most].T
    agents = np.arange(states.shape[1])
    return Futures(states[kept, agents], probability[kept, agents] / probability[kept, agents].sum(axis=0))


def listed(ids: Sequence[Any] | Array) -> str:
    more = f" and {len(ids) - _LISTED_IDS} more" if len(ids) > _LISTED_IDS else ""
    return ", ".join(map(str, ids[:_LISTED_IDS])) + more


def _order(task: Task, object_ids: Any) -> Array:
    """For each of the task's agents, its place among `object_ids`."""
    try:
        names = object_ids.tolist() if hasattr(object_ids, "tolist") else list(object_ids)
        ids = [EGO_ID if name in (EGO_NAME, EGO_NAME.encode()) else int(name) for name in names]
        if any(isinstance(name, float) and not name.is_integer() for name in names):
            raise ValueError("one has a fraction")
    except (TypeError, ValueError, OverflowError) as error:
        raise PlanError(f"The object ids must be a list of whole numbers, or {EGO_NAME!r}: {error}.") from error
    places, wanted = {name: place for place, name in enumerate(ids)}, task.ids.tolist()
    faults = {
        "are missing": [name for name in wanted if name not in places],
        f"are not in the scenario at step {task.now}": sorted(set(ids) - set(wanted)),
        "come more than once": sorted({name for place, name in enumerate(ids) if places[name] != place}),
    }
    if causes := [f"the agents {listed(names)} {fault}" for fault, names in faults.items() if names]:
        raise PlanError(f"Under {task.protocol.name}, {'; '.join(causes)}.")
    return np.array([places[name] for name in wanted], np.int64)


def _check_values(task: Task, states: Array) -> None:
    if states.size and not -FARTHEST_M < states.min() <= states.max() < FARTHEST_M:
        is_wild = ~(np.abs(states) < FARTHEST_M)
        sample, agent, step, field = np.argwhere(is_wild)[0]
        raise PlanError(
            f"The agents {listed(task.ids[is_wild.any(axis=(0, 2, 3))])} have values that are not finite or beyond "
            f"±{FARTHEST_M:g}: first {POSE_FIELDS[field]} = {states[sample, agent, step, field]} in sample {sample}, "
            f"step {step}."
        )


def _probability(given: Any, shape: tuple[int, ...]) -> Array:
    weights = np.ones(shape[0]) if given is None else as_numbers(given, "The probabilities").astype(np.float64)
    if weights.shape not in (shape, shape[:1]):
        raise PlanError(f"The probabilities need shape {shape[:1]}, or {shape} for each agent, not {weights.shape}.")
    weights = np.broadcast_to(weights.reshape(shape[0], -1), shape)
    if not (np.isfinite(weights).all() and (weights >= 0).all() and (weights.sum(axis=0) > 0).all()):
        raise PlanError("The probabilities must be finite, not negative and not all zero. Apply a softmax to logits.")
    return weights / weights.sum(axis=0)
