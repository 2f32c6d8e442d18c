"""`simharness rescore`: every score version from stored results, without running the policy again."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from simharness.debugging.stored import StoredRun
from simharness.metrics.totals import EPDMS
from simharness.runs import store
from simharness.runs.aggregation import aggregate
from simharness.runs.devkit_csv import rescore_csv
from simharness.runs.progress import Progress, no_progress
from simharness.runs.rows import V1_COLUMNS, Row, failed_v1_cells, v1_cells
from simharness.runs.tables import first_plans, with_columns
from simharness.scenarios.errors import RunError, SimharnessError
from simharness.scoring import score

_LABELS = ("scenes", "failed", "complete", "subset", "protocol", "traffic", "cameras", "split", "left_out", "missing")
_NOTED = ("settings", "frames", "synthetic_scenes", "unread_sources")


def rescore(
    path: Path,
    weights: str | None = None,
    pdms: bool = True,
    data: Path | None = None,
    maps: Path | None = None,
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """Of a run folder or a devkit CSV, which stays as it is. PDMS needs the run's data set, unless it is stored."""
    custom = EPDMS.reweighted(weights) if weights else None
    if not path.is_dir():
        return rescore_csv(path, custom)
    summary, scenes = store.read_finished(path)
    if not summary["scored"]:
        raise RunError(f"{path}: its split has no annotations, so it holds plans and no scores.")
    result = {key: summary[key] for key in _LABELS} | {key: summary.get(key) for key in _NOTED}
    if summary["protocol"] == "closed-loop":
        result["pdms_reason"] = "PDMS is defined for one decision over 4 s"
    elif pdms and not summary["settings"]["pdms"]:
        try:
            scenes = _with_v1_scores(StoredRun(path, summary, scenes, data, maps), progress)
        except SimharnessError as error:
            result["pdms_reason"] = f"it needs the run's data: {error}"
    branches = {}
    if summary["protocol"] == "two-stage":
        groups = store.read_table(path / store.GROUPS)
        branches = dict(zip(groups["token"].to_pylist(), groups["second_stage_tokens"].to_pylist()))
    return result | aggregate(scenes, branches, custom).scores


def _with_v1_scores(run: StoredRun, progress: Progress) -> pa.Table:
    table, scenes, plans = run.table, run.scenes, first_plans(run.table)
    cells: list[Row] = []
    with progress("Scoring PDMS", len(table)) as advance:
        for row in table.select(["token", "failed", "synthetic"]).to_pylist():
            if row["synthetic"]:
                cells.append({})
            elif row["failed"]:
                cells.append(failed_v1_cells())
            else:
                cells.append(v1_cells(score(scenes[row["token"]], plans[row["token"]], human_filter=False)))
            advance()
    return with_columns(table, {name: pa.array([row.get(name) for row in cells], pa.float64()) for name in V1_COLUMNS})
