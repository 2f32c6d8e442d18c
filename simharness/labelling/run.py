"""`simharness label`: scores the scenes that a label folder lacks."""

import contextlib
import functools
import hashlib
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simharness import __version__
from simharness.agents.policy import NO_SENSORS
from simharness.course import Rules
from simharness.labelling.arrays import LabelArrays, save_array
from simharness.labelling.vocabulary import Vocabulary
from simharness.runs import store
from simharness.runs.identity import refuse_other_run
from simharness.runs.pools import Pool, Workers
from simharness.runs.progress import Progress, no_progress
from simharness.runs.survey import Enough, Located, survey
from simharness.runs.work import Unit, make_units
from simharness.scenarios.errors import DataError, SettingError, SimharnessError
from simharness.scenarios.files import write_json
from simharness.scenarios.garbage import collecting_only_new_objects
from simharness.scenarios.kernels import Array
from simharness.scenarios.opening import PathLike, open_scenes
from simharness.scenarios.scene_set import SceneSet, read_source
from simharness.scoring import score

# Sub-scores other than EP are 0, 0.5 or 1, which half precision holds exactly.
_DTYPES = dict.fromkeys(("nc", "dac", "ddc", "tlc", "ttc", "lk", "hc"), np.float16) | {
    "ep": np.float32,
    "epdms": np.float32,
}


class _Job(NamedTuple):
    vocabulary: Vocabulary
    rules: Rules
    human_filter: bool
    dtypes: dict[str, Any]


@collecting_only_new_objects()
def label(
    plans: PathLike,
    out: PathLike,
    *,
    data: PathLike | None = None,
    split: PathLike | None = None,
    maps: PathLike | None = None,
    traffic: str = "log",
    human_filter: bool = False,
    pdms: bool = False,
    limit: int | None = None,
    skip_missing: bool = False,
    workers: int | None = 1,
    ray: str | None = None,
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """Run or resume `simharness label`, whose options these are, and return the summary."""
    if any(number is not None and number < 1 for number in (workers, limit)):
        raise SettingError("--workers and --limit must be at least 1.")
    started, dtypes = time.monotonic(), _DTYPES | ({"pdms": np.float32} if pdms else {})
    job = _Job(Vocabulary.at(Path(plans).absolute()), Rules(traffic), human_filter, dtypes)
    vocabulary, scenes, folder = job.vocabulary.plans, open_scenes(data, split, maps), Path(out)
    with contextlib.closing(Workers(workers, ray)) as pools:
        surveyed = survey(scenes, pools, NO_SENSORS, progress, Enough(limit, job.rules.steps) if limit else None)
        surveyed.refuse_problems(skip_missing)
        found = [located for located in surveyed.scenes.values() if located.entry.future_steps >= job.rules.steps]
        if not (chosen := found[:limit]):
            raise DataError(f"No scene of {scenes.where} has the 4 s of annotated log that scoring needs.")
        tokens = np.array([located.entry.token for located in chosen])
        about = _identity(job, scenes, tokens)
        with store.open_for_writing(folder) as writer:
            refuse_other_run(writer, about)
            write_json(folder / store.SUMMARY, {"finished": False, "complete": False} | about)
            save_array(folder / "tokens.npy", tokens)
            save_array(folder / "plans.npy", vocabulary)
            arrays = LabelArrays(folder, (len(tokens), len(vocabulary)), dtypes)
            errors = _fill(job, chosen, arrays, pools.pool(), progress)
            summary = {
                "scenes": len(tokens),
                "plans": len(vocabulary),
                "failed": len(errors),
                "finished": True,
                "complete": not (errors or surveyed.problems or surveyed.unread)
                and len(chosen) == len(surveyed.scenes),
                "missing": surveyed.counts(),
                "errors": errors,
                "seconds": round(time.monotonic() - started, 2),
            }
            write_json(folder / store.SUMMARY, summary | about)
    return summary | about


def _identity(job: _Job, scenes: SceneSet, tokens: Array) -> dict[str, Any]:
    settings = {
        "kind": "labels",
        **scenes.origin,
        "selection_digest": hashlib.sha256(tokens.tobytes()).hexdigest()[:16],
        "vocabulary_digest": job.vocabulary.digest,
        "traffic": job.rules.traffic,
        "human_filter": job.human_filter,
        "pdms": "pdms" in job.dtypes,
    }
    return {
        "kind": "labels",
        "format_version": store.FORMAT_VERSION,
        "settings": settings,
        "package_version": __version__,
    }


def _fill(job: _Job, scenes: list[Located], arrays: LabelArrays, pool: Pool, progress: Progress) -> dict[str, str]:
    """Scenes that failed before, or whose file has changed, are scored again. Returns the errors by token."""
    row_of, errors = {located.entry.token: row for row, located in enumerate(scenes)}, dict[str, str]()
    stamps = [int.from_bytes(hashlib.sha256(located.stamp.encode()).digest()[:8], "big") for located in scenes]
    remaining = [located for located, stored, stamp in zip(scenes, arrays.stamps.tolist(), stamps) if stored != stamp]
    if remaining or not arrays.are_named:
        units = make_units(remaining, None, pool.size, batch_size=1)
        with arrays.writing(), progress("Labelling", len(remaining)) as advance:
            for token, rows, error in pool.stream(functools.partial(_label_unit, job), units):
                arrays.write(row_of[token], rows, stamps[row_of[token]])
                errors |= {token: error} if error else {}
                advance()
    return errors


def _label_unit(job: _Job, unit: Unit, _: object) -> Iterator[tuple[str, dict[str, Array] | None, str | None]]:
    plans = job.vocabulary.plans
    for located in unit.scenes:
        rows = error = None
        try:
            scene = read_source(located.source).scenes[located.entry.token]
            scores = score(scene, plans, job.rules.for_scene(scene).traffic, job.human_filter)
            rows = {name: getattr(scores, name).astype(dtype) for name, dtype in job.dtypes.items()}
        except Exception as failure:  # one scene must not end a long run
            error = str(failure) if isinstance(failure, SimharnessError) else traceback.format_exc()
        yield located.entry.token, rows, error
