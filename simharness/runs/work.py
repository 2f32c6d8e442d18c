"""A run's work: scenes are grouped into units, and a worker drives and scores a unit's scenes."""

import contextlib
import functools
import itertools
import json
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from simharness.agents.loading import find_policy, make_policy
from simharness.agents.policy import Observation
from simharness.cameras.sources import with_cameras
from simharness.course import Course, Rules
from simharness.episode import Episode, first_observation
from simharness.runs.hosting import PlanRequest, PolicyHost
from simharness.runs.pools import Host
from simharness.runs.rows import Row, failed_row, plan_row, scored_row, v1_cells
from simharness.runs.survey import Located
from simharness.scenarios.errors import SimharnessError
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import Scene
from simharness.scenarios.scene_set import read_source
from simharness.scoring import score_episode

_UNITS_PER_WORKER = 4


@dataclass(frozen=True)
class Job:
    """What is the same for all scenes."""

    rules: Rules
    cameras: str = "none"
    pdms: bool = False
    policy: str | None = None  # a worker loads it if it has no host to ask
    policy_arguments: str = "{}"  # JSON
    privileged: bool = False
    batch_size: int = 1


class Unit(NamedTuple):
    scenes: Sequence[Located]
    plans: Mapping[str, Array] | None  # stored plans, which stand in for a policy


def make_units(scenes: Iterable[Located], plans: Mapping[str, Array] | None, workers: int) -> list[Unit]:
    """A unit is a log, so that its file is read once; logs come map by map. Few logs are split to fill the cores."""
    ordered = sorted(scenes, key=lambda found: (found.entry.map, found.entry.log))
    most = math.ceil(len(ordered) / (workers * _UNITS_PER_WORKER if workers > 1 else 1))
    units = []
    for _, group in itertools.groupby(ordered, key=lambda found: (found.entry.map, found.entry.log)):
        log = list(group)
        for first in range(0, len(log), most):
            part = log[first : first + most]
            units.append(Unit(part, plans and {found.entry.token: plans[found.entry.token] for found in part}))
    return units


def run_unit(job: Job, unit: Unit, host: Host | None) -> Iterator[Row]:
    if host is None and job.policy is not None:
        host = _own_host(job.policy, job.policy_arguments)
    for first in range(0, len(unit.scenes), job.batch_size):
        batch = unit.scenes[first : first + job.batch_size]
        drives = [_Drive(job, read_source(found.source).scenes[found.entry.token]) for found in batch]
        if host is not None:
            _drive_together(job, drives, host)
        for found, drive in zip(batch, drives):
            if unit.plans:
                drive.follow(unit.plans[found.entry.token])
            yield drive.row() | {"source_stamp": found.stamp}


@functools.lru_cache(maxsize=1)
def _own_host(policy: str, arguments: str) -> PolicyHost:
    return PolicyHost(make_policy(find_policy(policy), json.loads(arguments)))


def _drive_together(job: Job, drives: list["_Drive"], host: Host) -> None:
    decisions = math.ceil(job.rules.steps / job.rules.steps_per_decision)
    for decision in range(decisions):
        asking = [(drive, obs) for drive in drives if (obs := drive.observe()) is not None]
        if not asking:
            return
        worlds = [drive.episode.world for drive, _ in asking] if job.privileged else None
        is_continued = decision + 1 < decisions and job.batch_size == 1
        answers = host(PlanRequest([obs for _, obs in asking], worlds, decision == 0, is_continued))
        for (drive, _), answer in zip(asking, answers):
            drive.follow(answer)


class _Drive:
    """One scene of a run. Whatever goes wrong in it costs only this scene."""

    def __init__(self, job: Job, scene: Scene) -> None:
        self._job, self._scene, self._rules = job, scene, job.rules.for_scene(scene)
        self._plans: list[Array] = []
        self._error: str | None = None
        self._is_scored = scene.future_steps > 0  # a hidden split is only planned for

    @functools.cached_property
    def episode(self) -> Episode:
        return Episode(Course(self._scene, self._rules))

    def observe(self) -> Observation | None:
        if self._error is None:
            with self._blamed_on_scene():
                obs = self.episode.observation() if self._plans else first_observation(self._scene)
                if self._job.privileged:
                    _ = self.episode.world
                return with_cameras(obs, self._job.cameras, self._scene, lambda: self.episode.world)
        return None

    def follow(self, answer: Array | str) -> None:
        if isinstance(answer, str):
            self._error = answer
            return
        self._plans.append(answer)
        if self._is_scored:
            with self._blamed_on_scene():
                self.episode.advance(answer)

    def row(self) -> Row:
        if self._error is None and not self._is_scored:
            return plan_row(self._scene, self._rules.traffic, self._plans)
        if self._error is None:
            with self._blamed_on_scene():
                scores = score_episode(self.episode)
                row, started = scored_row(scores, self._rules.traffic, self._plans), time.process_time()
                return (
                    row | v1_cells(scores) | {"pdms_seconds": time.process_time() - started} if self._job.pdms else row
                )
        return failed_row(self._scene, self._rules.traffic, self._plans, str(self._error), self._job.pdms)

    @contextlib.contextmanager
    def _blamed_on_scene(self) -> Iterator[None]:
        try:
            yield
        except SimharnessError as error:
            self._error = f"{type(error).__name__}: {error}"
