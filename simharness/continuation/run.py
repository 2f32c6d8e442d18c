"""`simharness continue`: continues every scene that a run lacks, and writes the run."""

import contextlib
import functools
import shutil
import time
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from simharness import __version__
from simharness.agents.plugins.fingerprints import digests
from simharness.agents.policy import NO_SENSORS
from simharness.continuation import npz
from simharness.continuation.asking import LOG, MODELS, Ensemble
from simharness.continuation.choosing import choose
from simharness.continuation.options import ContinuationOptions
from simharness.continuation.scores import SCORE_NAMES
from simharness.continuation.task import Task
from simharness.continuation.work import SCHEMA, Item, Job, continue_items
from simharness.runs import store
from simharness.runs.aggregation import defined_mean
from simharness.runs.identity import as_stored, begin_run, later_files_noter
from simharness.runs.pools import Workers
from simharness.runs.progress import Progress, no_progress
from simharness.runs.survey import Enough, Survey, survey
from simharness.runs.tables import numbers
from simharness.scenarios.clock import PLAN_STEPS
from simharness.scenarios.errors import SettingError
from simharness.scenarios.garbage import collecting_only_new_objects
from simharness.scenarios.opening import open_scenes
from simharness.scenarios.scene_set import SceneSet, read_source

_FEW_SCENES = 60  # below this, starting workers takes longer than the work
_SCENES_PER_UNIT = 8


@collecting_only_new_objects()
def evaluate_continuations(progress: Progress = no_progress, **given: Any) -> dict[str, Any]:
    """Run or resume, and return the summary. The keywords are the fields of `ContinuationOptions`."""
    started, options = time.monotonic(), ContinuationOptions(**given)
    scenes, specs, folder = open_scenes(options.data, options.split, options.maps), options.specs(), Path(options.out)
    with contextlib.ExitStack() as resources:
        writer = resources.enter_context(store.open_for_writing(folder, SCHEMA))
        workers = resources.enter_context(contextlib.closing(Workers(options.workers, options.ray)))
        enough = Enough(options.limit, PLAN_STEPS) if options.limit and not options.rollouts else None
        found = survey(scenes, workers, NO_SENSORS, progress, enough)
        shutil.rmtree(scratch := folder / ".unpacked", ignore_errors=True)
        resources.callback(shutil.rmtree, scratch, ignore_errors=True)
        selection, items = choose(options, found, scratch)
        first = Task.of(read_source(items[0].scene.source).scenes[items[0].scene.entry.token], options.protocol)
        if options.model_names == [LOG] and not first.has_future:
            raise SettingError(f"The model {LOG} replays the logged future, which the scenes of {scenes.where} lack.")

        ensemble = Ensemble(specs)
        resources.callback(ensemble.close)
        is_copied = options.model_per_worker or all(spec.is_built_in for spec in specs)
        if is_hosted := not (options.ray or (is_copied and options.workers != 1)):
            ensemble.load()
        begin_run(writer, _identity(options, scenes, first, ensemble), options.overwrite)

        shared_folder = None if options.ray else folder.absolute()
        settings = options.samples, options.seed, first.has_future, options.keep_rollouts, shared_folder
        job = Job(uuid.uuid4().hex, first.protocol.name, specs, *settings)
        remaining = _remaining(items, writer, options.keep_rollouts)
        units = [remaining[start : start + _SCENES_PER_UNIT] for start in range(0, len(remaining), _SCENES_PER_UNIT)]
        task, ask = functools.partial(continue_items, job), ensemble.answer if is_hosted else None
        pool = workers.pool(len(remaining) < _FEW_SCENES and not options.model_per_worker)
        note = later_files_noter(writer)
        with progress("Continuing", len(remaining)) as advance:
            for row in pool.stream(task, units, ask):
                note(row.pop("later_files", ensemble.later_files))
                if rollouts := row.pop("rollouts", None):
                    npz.write_npz(npz.path_in_run(folder, row["token"]), row["token"], *rollouts)
                writer.add(row)
                advance()

        rows = writer.rows([item.scene.entry.token for item in items])
        summary = _totals(rows, job.is_scored, selection.left_out, found)
        summary["reused_scenes"] = len(items) - len(remaining)
        writer.finish(rows, summary | {"seconds": round(time.monotonic() - started, 2)})
        return store.read_summary(folder)


def _identity(options: ContinuationOptions, scenes: SceneSet, first: Task, ensemble: Ensemble) -> dict[str, Any]:
    models = [spec.name for spec in options.specs()] or options.model_names
    labels = {"kind": store.CONTINUATION, "protocol": first.protocol.name, "model": " + ".join(models) or None}
    settings = {
        **scenes.origin,
        "split_digest": scenes.split.digest(),
        **labels,
        "model_args": as_stored(options.model_args),
        "model_python": options.model_python and str(options.model_python),
        "rollouts": [str(path) for path in options.rollout_paths],
        **{name: getattr(options, name) for name in ("samples", "seed", "keep_rollouts", "limit")},
    }
    stored = {"format_version": store.FORMAT_VERSION, "settings": settings, "package_version": __version__}
    own = [host for name, host in zip(models, ensemble.hosts) if name not in MODELS.built_in]
    files = digests({path for host in own for path in host.traits.files})
    return labels | {"sees_future": models == [LOG], "split": scenes.split.name} | stored | {"policy_files": files}


def _remaining(items: list[Item], writer: store.RunWriter, keeps_rollouts: bool) -> list[Item]:
    """Scenes that failed before, or whose files have changed or gone, are done again."""
    stored = writer.rows([item.scene.entry.token for item in items]).select(["token", "failed", "source_stamp"])
    done = {
        (row["token"], row["source_stamp"])
        for row in stored.to_pylist()
        if not row["failed"] and (not keeps_rollouts or npz.path_in_run(writer.folder, row["token"]).is_file())
    }
    return [item for item in items if (item.scene.entry.token, item.stamp) not in done]


def _totals(rows: pa.Table, is_scored: bool, left_out: dict[str, int], found: Survey) -> dict[str, Any]:
    is_subset = bool(left_out or found.problems or found.unread)
    is_failed, scores = numbers(rows, "failed")[:, 0] > 0, dict(zip(SCORE_NAMES, numbers(rows, *SCORE_NAMES).T))
    undefined = {name: int(np.isnan(values[~is_failed]).sum()) for name, values in scores.items() if is_scored}
    return {
        "scenes": len(rows),
        "failed": int(is_failed.sum()),
        "finished": True,
        "complete": not (is_failed.any() or is_subset),
        "subset": is_subset,
        "scored": is_scored,
        "samples": sorted(set(rows["samples"].drop_null().to_pylist())),
        **{name: defined_mean(values) for name, values in scores.items()},
        "undefined": {name: count for name, count in undefined.items() if count},
        "left_out": left_out,
        "unread_sources": found.unread,
        "missing": found.counts(),
    }
