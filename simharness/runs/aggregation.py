"""From a run's rows to its totals."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from simharness.metrics.findings import METRICS
from simharness.metrics.totals import EPDMS, PDMS, ScoreVersion, human_filtered
from simharness.metrics.two_stage import Branch, branch, stage_scores
from simharness.runs.rows import HUMAN_COLUMNS, RAW_COLUMNS, V1_COLUMNS
from simharness.runs.tables import numbers, with_columns
from simharness.scenarios.kernels import Array

CUSTOM = "epdms_custom"
TOTALS = ("epdms", "epdms_pre_fix", CUSTOM)

Branches = Mapping[str, Sequence[str]]  # each first-stage scene's second-stage scenes


class Totals(NamedTuple):
    scenes: pa.Table
    groups: pa.Table | None  # of a two-stage run
    scores: dict[str, Any]


def aggregate(rows: pa.Table, branches: Branches, custom: ScoreVersion | None = None) -> Totals:
    raw = numbers(rows, *RAW_COLUMNS)
    values = human_filtered(raw, _by_metric(rows, HUMAN_COLUMNS))
    scores = dict(zip(METRICS, values.T)) | {"epdms": EPDMS.total(values), "epdms_pre_fix": EPDMS.total(raw)}
    if custom is not None:
        scores[CUSTOM] = custom.total(values)
    pdms = PDMS.total(_by_metric(rows, V1_COLUMNS))
    scenes = with_columns(rows.select(["token"]), {**scores, "pdms": pdms})
    scenes = with_columns(scenes, {name: rows[name] for name in rows.column_names if name not in scenes.column_names})
    about: dict[str, Any] = {"pdms": defined_mean(pdms), "pdms_scenes": int(np.isfinite(pdms).sum())}
    if custom is not None:
        about["custom_weights"] = dict(custom.weights)
    if not branches:
        return Totals(scenes, None, {name: defined_mean(column) for name, column in scores.items()} | about)
    totals = _two_stage(scenes, scores, branches)
    return totals._replace(scores=totals.scores | about)


def defined_mean(values: Array) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


def _by_metric(rows: pa.Table, columns: Mapping[str, int]) -> Array:
    values = np.full((len(rows), len(METRICS)), np.nan)
    values[:, list(columns.values())] = numbers(rows, *columns)
    return values


def _two_stage(scenes: pa.Table, scores: dict[str, Array], tokens: Branches) -> Totals:
    row = {token: index for index, token in enumerate(scenes["token"].to_pylist())}
    ends, starts = numbers(scenes, "plan_end_x", "plan_end_y"), numbers(scenes, "start_x", "start_y")
    branches: list[Branch] = []
    weights = np.full(len(scenes), np.nan)
    for first, following in tokens.items():
        rows = np.array([row[token] for token in following])
        branches.append(branch(row[first], rows, ends[row[first]], starts[rows]))
        weights[row[first]], weights[rows] = 1.0, branches[-1].weights
    stages = {name: stage_scores(column, branches) for name, column in scores.items()}
    first_stage, second_stage = stages["epdms"]
    uniform = [branch.is_uniform for branch in branches]
    groups = pa.table(
        {
            "token": list(tokens),
            "stage_one": first_stage,
            "stage_two": second_stage,
            "product": first_stage * second_stage,
            "uniform_weights": uniform,
            "second_stage_tokens": [list(following) for following in tokens.values()],
            "weights": [branch.weights for branch in branches],
        }
    )
    combined = {name: defined_mean(stages[name][0] * stages[name][1]) for name in TOTALS if name in stages}
    means = {
        key: {name: defined_mean(both[stage]) for name, both in stages.items()}
        for stage, key in enumerate(("stage_one", "stage_two"))
    }
    counts = {"groups": len(branches), "groups_with_uniform_weights": sum(uniform)}
    return Totals(with_columns(scenes, {"weight": weights}), groups, combined | means | counts)
