"""A run's work: scenes are grouped into units, and a worker turns a unit into rows."""

import itertools
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from simharness.agents.plugins.hosting import Host, PolicySpec
from simharness.agents.plugins.remote import open_host
from simharness.runs.driving import Drive, Job, drive_together
from simharness.runs.pools import Ask, kept_for_run
from simharness.runs.rows import Row, failed_row, frame_cells, plan_row, scored_row, v1_cells
from simharness.runs.survey import Located
from simharness.scenarios.errors import PolicyError
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene_set import read_source

_UNITS_PER_WORKER = 4


class Unit(NamedTuple):
    scenes: Sequence[Located]
    plans: Mapping[str, Array] | None  # stored plans, which stand in for a policy


def make_units(
    scenes: Iterable[Located], plans: Mapping[str, Array] | None, workers: int, batch_size: int
) -> list[Unit]:
    """A unit is a log, so that its file is read once; logs come map by map. Few logs are split to fill the cores."""
    ordered = sorted(scenes, key=lambda found: (found.entry.map, found.entry.log))
    most = math.ceil(len(ordered) / (workers * _UNITS_PER_WORKER if workers > 1 else 1) / batch_size) * batch_size
    units = []
    for _, group in itertools.groupby(ordered, key=lambda found: (found.entry.map, found.entry.log)):
        log = list(group)
        for first in range(0, len(log), most):
            part = log[first : first + most]
            units.append(Unit(part, plans and {found.entry.token: plans[found.entry.token] for found in part}))
    return units


def run_unit(job: Job, spec: PolicySpec | None, run_id: str, unit: Unit, ask: Ask | None) -> Iterator[Row]:
    """Without a host to ask, the worker loads the policy itself."""
    own = kept_for_run(run_id, lambda: _loaded(job, spec)) if ask is None and spec is not None else None
    ask = own.answer if own else ask
    job.cameras.load()
    views_read: set[tuple[str, int]] = set()
    for first in range(0, len(unit.scenes), job.traits.batch_size):
        batch = unit.scenes[first : first + job.traits.batch_size]
        drives = [Drive(job, read_source(found.source).scenes[found.entry.token]) for found in batch]
        notes: Row = {"batch_error": drive_together(job, drives, ask, views_read)} if ask else {}
        notes |= {"later_files": own.traits.later_files} if own else {}
        for found, drive in zip(batch, drives):
            if unit.plans:
                drive.follow(unit.plans[found.entry.token])
            yield _row(drive, job.pdms) | frame_cells(drive.frames) | {"source_stamp": found.stamp} | notes


def _loaded(job: Job, spec: PolicySpec) -> Host:
    host = open_host(spec)
    host.load()
    if host.traits.sensors != job.traits.sensors:
        raise PolicyError("A policy that each worker loads must declare `sensors` on its class, not its instance.")
    return host


def _row(drive: Drive, pdms: bool) -> Row:
    if scores := drive.scores():
        row, started = scored_row(scores, drive.rules.traffic, drive.plans), time.process_time()
        return row | v1_cells(scores) | {"pdms_seconds": time.process_time() - started} if pdms else row
    if drive.error is not None:
        return failed_row(drive.scene, drive.rules.traffic, drive.plans, drive.error, pdms)
    return plan_row(drive.scene, drive.rules.traffic, drive.plans)
