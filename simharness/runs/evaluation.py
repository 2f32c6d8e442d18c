"""`simharness eval`: drives every scene that a run lacks, and writes the run."""

import contextlib
import functools
import time
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from simharness.runs import store
from simharness.runs.aggregation import aggregate
from simharness.runs.devkit_csv import write_devkit_csv
from simharness.runs.frame_reports import frame_summary
from simharness.runs.identity import begin_run, identity, later_files_noter
from simharness.runs.options import Options
from simharness.runs.pairing import with_extended_comfort
from simharness.runs.pools import InlinePool
from simharness.runs.preparation import Preparation
from simharness.runs.progress import Progress, no_progress
from simharness.runs.selection import Selection
from simharness.runs.tables import numbers
from simharness.runs.work import make_units, run_unit
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.errors import DataError, SettingError
from simharness.scenarios.garbage import collecting_only_new_objects

# Below these, starting workers takes longer than the work.
_FEW_SCENES, _FEW_DECISIONS = 8, 500


@collecting_only_new_objects()
def evaluate(progress: Progress = no_progress, **options: Any) -> dict[str, Any]:
    """Run or resume an evaluation, and return its summary. The keywords are the fields of `Options`."""
    started = time.monotonic()
    with contextlib.ExitStack() as resources:
        prepared = Preparation(Options(**options), progress, resources)
        writer = resources.enter_context(store.open_for_writing(Path(prepared.options.out)))
        prepared.load_policy()
        selection, can_resume = _select(prepared), prepared.spec is None or prepared.spec.is_named
        begin_run(writer, identity(prepared), prepared.options.overwrite, can_resume)
        driving = _drive(prepared, selection, writer)
        scenes, summary = _conclude(prepared, selection, writer)
        writer.finish(scenes, summary | driving | {"seconds": round(time.monotonic() - started, 2)})
        return store.read_summary(writer.folder)


def _select(prepared: Preparation) -> Selection:
    selection, options, steps = (
        Selection(prepared.survey.scenes, prepared.groups),
        prepared.options,
        prepared.job.rules.steps,
    )
    if prepared.job.traits.needs_human:
        if (split := prepared.scenes.split.name) and any(found.entry.synthetic for found in selection.scenes.values()):
            raise SettingError(
                f"The {prepared.spec} follows the logged driver, whom the synthetic scenes of {split} lack."
            )
        selection.keep(lambda found: not found.entry.synthetic, "synthetic, so no human drove them")
    if options.closed_loop or selection.is_scored:
        selection.keep(lambda found: found.entry.future_steps >= steps, f"under {steps * STEP_S:g} s of log ahead")
    selection.keep_whole_groups()
    if options.limit:
        selection.keep_first(options.limit)
    if not selection.scenes:
        reasons = "; ".join(f"{count} {reason}" for reason, count in selection.left_out.items())
        raise DataError(f"No scene of {prepared.scenes.where} is left to run: {reasons}.")
    return selection


def _drive(prepared: Preparation, selection: Selection, writer: store.RunWriter) -> dict[str, Any]:
    """Scenes that failed before, or whose file has changed, are driven again."""
    job, host = prepared.job, prepared.host
    stored = writer.rows(list(selection.scenes)).select(["token", "failed", "source_stamp"]).to_pylist()
    done = {(row["token"], row["source_stamp"]) for row in stored if not row["failed"]}
    remaining = [found for token, found in selection.scenes.items() if (token, found.stamp) not in done]
    decisions = len(remaining) * job.rules.steps / job.rules.steps_per_decision
    is_light = job.cameras.is_none and not prepared.options.policy_per_worker
    is_small = decisions < _FEW_DECISIONS if is_light else len(remaining) < _FEW_SCENES
    pool = InlinePool() if host and job.traits.privileged else prepared.workers.pool(is_small)  # worlds do not travel
    units = make_units(remaining, prepared.plans, pool.size, job.traits.batch_size)
    task, batch_error = functools.partial(run_unit, job, None if host else prepared.spec, uuid.uuid4().hex), None
    note = later_files_noter(writer)
    with prepared.progress("Driving", len(remaining)) as advance:
        for row in pool.stream(task, units, host.answer if host else None):
            note(host.traits.later_files if host else row.pop("later_files", frozenset()))
            batch_error = row.pop("batch_error", None) or batch_error
            writer.add(row)
            advance()
    return {"reused_scenes": len(selection.scenes) - len(remaining), "batch_error": batch_error}


def _conclude(prepared: Preparation, selection: Selection, writer: store.RunWriter) -> tuple[pa.Table, dict[str, Any]]:
    rows = writer.rows(list(selection.scenes))
    if selection.is_scored and not prepared.job.rules.closed_loop:
        rows = with_extended_comfort(rows, selection.groups)
    branches = {first: following for group in selection.groups for first, following in group.branches()}
    totals = aggregate(rows, branches, prepared.options.custom_version())
    if totals.groups is not None:
        store.write_table(writer.folder / store.GROUPS, totals.groups)
    if selection.is_scored and not prepared.options.closed_loop:
        write_devkit_csv(writer.folder / store.DEVKIT_CSV, totals)
    failed, problems = int(numbers(rows, "failed").sum()), prepared.survey.problems
    is_subset = bool(selection.left_out or problems or prepared.survey.unread or prepared.scenes.split.max_scenes)
    return totals.scenes, {
        "scenes": len(rows),
        "failed": failed,
        "finished": True,
        "complete": not (failed or is_subset),
        "subset": is_subset,
        "scored": selection.is_scored,
        **(totals.scores if selection.is_scored else {"epdms": None}),
        "synthetic_scenes": int(numbers(rows, "synthetic").sum()),
        "unfiltered_scenes": sum("leaves its log" in (why or "") for why in rows["human_reason"].to_pylist()),
        "frames": frame_summary(rows),
        "left_out": selection.left_out,
        "unread_sources": prepared.survey.unread,
        "missing": prepared.survey.counts(),
        "pdms_cpu_seconds": round(float(np.nansum(numbers(rows, "pdms_seconds"))), 3),
    }
