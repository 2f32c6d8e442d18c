"""A worker's part of a run: continues scenes and turns them into rows."""

import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from simharness.agents.plugins.hosting import PolicySpec
from simharness.continuation import npz
from simharness.continuation.asking import Ensemble, Question, ask_model, logged_futures
from simharness.continuation.futures import Futures, likeliest
from simharness.continuation.saved import Saved
from simharness.continuation.scores import SCORE_NAMES, score_futures
from simharness.continuation.task import Task
from simharness.runs.pools import Ask, kept_for_run
from simharness.runs.survey import Located
from simharness.scenarios.errors import RunError, SimharnessError
from simharness.scenarios.scene_set import read_source

SCHEMA = pa.schema(
    {"token": pa.string()}
    | dict.fromkeys(SCORE_NAMES, pa.float64())
    | dict.fromkeys(("samples", "agents", "scored_agents"), pa.int64())
    | dict.fromkeys(("log", "map_name", "error", "source_stamp"), pa.string())
    | {"failed": pa.bool_()}
)


class Job(NamedTuple):
    """What is the same for all scenes."""

    run_id: str
    protocol: str
    specs: Sequence[PolicySpec]  # with neither these nor saved rollouts, the log is the model
    samples: int
    seed: int
    is_scored: bool
    keeps_rollouts: bool
    folder: Path | None  # the run's, if workers can write to it


class Item(NamedTuple):
    scene: Located
    saved: Sequence[Saved]

    @property
    def stamp(self) -> str:
        return " ".join([self.scene.stamp, *(str(saved.stamp) for saved in self.saved)])


def continue_items(job: Job, items: Sequence[Item], ask: Ask | None) -> Iterator[dict[str, Any]]:
    """Whatever goes wrong in a scene costs only that scene. Without a host to ask, the worker loads the models."""
    own: Any = None if ask else kept_for_run(job.run_id, lambda: Ensemble(job.specs).load())
    ask = ask or own.answer
    for item in items:
        entry = item.scene.entry
        row = {
            "token": entry.token,
            "log": entry.log,
            "map_name": entry.map,
            "source_stamp": item.stamp,
            "failed": False,
        }
        try:
            row |= _continued(job, item, ask)
        except RunError:  # such as a full disk
            raise
        except SimharnessError as error:
            row |= {"failed": True, "error": str(error)}
        except Exception:  # data that no check foresaw must not end a long run
            row |= {"failed": True, "error": traceback.format_exc()}
        yield row | {"later_files": own.later_files} if own else row


def _continued(job: Job, item: Item, ask: Ask) -> dict[str, Any]:
    token = item.scene.entry.token
    task = Task.of(read_source(item.scene.source).scenes[token], job.protocol)
    cells: dict[str, Any] = {"agents": len(task.rows), "scored_agents": len(task.scored) if job.is_scored else 0}
    futures = likeliest(_members(job, item, task, ask), job.samples)
    cells |= score_futures(task, futures).as_dict() if job.is_scored else {}
    if job.keeps_rollouts and job.folder:
        npz.write_npz(npz.path_in_run(job.folder, token), token, task.ids, futures)
    elif job.keeps_rollouts:
        cells["rollouts"] = task.ids, futures
    return cells | {"samples": len(futures.states)}


def _members(job: Job, item: Item, task: Task, ask: Ask) -> list[Futures]:
    if not job.specs:
        return [saved.read(task) for saved in item.saved] or [logged_futures(task, job.samples)]
    try:
        return [ask_model(ask, member, task, job.samples, job.seed) for member in range(len(job.specs))]
    finally:
        ask(Question())
