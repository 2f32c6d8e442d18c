"""One side of a comparison: the scores of each scene, from a run or from a devkit CSV."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simharness.debugging.fans import SampledRun
from simharness.debugging.run import Run
from simharness.metrics.continuation.protocols import GROUPS
from simharness.metrics.findings import METRICS
from simharness.metrics.totals import SAFETY
from simharness.runs.devkit_csv import DevkitResults
from simharness.runs.rows import V1_COLUMNS
from simharness.runs.tables import numbers
from simharness.scenarios.errors import SettingError
from simharness.scenarios.kernels import Array

CONTINUATION_SCORES = (*GROUPS, "min_ade", "min_fde", "coverage", "miss_rate", "collision_rate", "offroad_rate")
_SAFETY_COLUMNS = [METRICS.index(name) for name in SAFETY]


class Results(NamedTuple):
    path: Path
    protocol: dict[str, Any]  # the settings that must be alike, as far as they are known
    version: str  # the total's name
    names: tuple[str, ...]  # of the sub-scores
    tokens: list[str]
    logs: list[str] | None
    values: Array  # [scene, sub-score]
    totals: Array
    failed: Array  # whether a scene ended in an error or lost a sub-score of safety
    averaged: dict[str, float]  # what the total is the mean of: the scenes' totals, or in two stages the groups'
    published: float = math.nan  # the total, where `averaged` is unknown


def results_of_run(run: Run | SampledRun, version: str) -> Results:
    if isinstance(run, SampledRun):
        return _results_of_continuations(run)
    table, tokens = run.table, list(run.index)
    values, totals = numbers(table, *METRICS), numbers(table, version)[:, 0]
    if version == "pdms":
        if np.isnan(totals).all():
            raise SettingError(
                f"The score versions differ: {run.path} has EPDMS, and the CSV has NAVSIM v1's PDMS. "
                "Run `simharness eval` with --pdms."
            )
        values = np.full(values.shape, np.nan)
        values[:, list(V1_COLUMNS.values())] = numbers(table, *V1_COLUMNS)
    averaged = dict(zip(tokens, totals.tolist()))
    if run.groups:
        averaged = {
            group["token"]: averaged[group["token"]]
            * float(np.dot([averaged[token] for token in group["second_stage_tokens"]], group["weights"]))
            for group in run.groups
        }
    protocol = {key: run.settings[key] for key in ("protocol", "traffic", "horizon", "replan_interval")}
    logs = table["log"].to_pylist()
    return Results(run.path, protocol, version, METRICS, tokens, logs, values, totals, _has_failed(values), averaged)


def _results_of_continuations(run: SampledRun) -> Results:
    """A scene has failed if it ended in an error, or if an agent of its best joint sample ends over 2 m off."""
    table, tokens = run.table, list(run.index)
    values, (realism, is_error, misses) = (
        numbers(table, *CONTINUATION_SCORES),
        numbers(table, "realism", "failed", "miss_rate").T,
    )
    protocol = {key: run.summary[key] for key in ("protocol", "samples")}
    failed, averaged, logs = (
        (is_error > 0) | (misses > 0),
        dict(zip(tokens, realism.tolist())),
        table["log"].to_pylist(),
    )
    return Results(run.path, protocol, "realism", CONTINUATION_SCORES, tokens, logs, values, realism, failed, averaged)


def results_of_csv(path: Path, file: DevkitResults, version: str) -> Results:
    values, totals = np.where(file.failed[:, None], 0.0, file.values), np.where(file.failed, 0.0, file.stated)
    has_stages = file.second_stage is not None
    protocol = {"protocol": "two-stage" if has_stages else "one-stage"}
    averaged = {} if has_stages else dict(zip(file.tokens, totals.tolist()))
    return Results(
        path,
        protocol,
        version,
        METRICS,
        file.tokens,
        None,
        values,
        totals,
        _has_failed(values),
        averaged,
        file.combined,
    )


def version_of_csv(file: DevkitResults, other: Run | SampledRun | None) -> str:
    """Before its fix the devkit filtered the columns but not the total. A run tells that from a damaged row."""
    if file.is_v1 or not file.disagreeing.any():
        return "pdms" if file.is_v1 else "epdms"
    if not isinstance(other, Run):
        return "epdms_pre_fix"
    shared = [(row, other.index[token]) for row, token in enumerate(file.tokens) if token in other.index]
    ours, theirs = np.array(shared, np.int64).reshape(-1, 2).T
    is_suspect = file.disagreeing[ours]
    errors = np.abs(numbers(other.table, "epdms", "epdms_pre_fix")[theirs] - file.stated[ours, None])
    unfiltered = numbers(other.table, "epdms_pre_fix")[theirs, 0] < numbers(other.table, "epdms")[theirs, 0]
    fixed, before = np.nansum(errors[is_suspect | unfiltered], axis=0)
    return "epdms_pre_fix" if before < fixed else "epdms"


def _has_failed(values: Array) -> Array:
    return np.asarray((values[:, _SAFETY_COLUMNS] < 1).any(axis=1))
