"""`simharness compare`: how a second run differs from a first, scene by scene."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simharness.debugging.fans import SampledRun, open_any_run
from simharness.debugging.intervals import CONFIDENCE, paired_intervals
from simharness.debugging.results import Results, results_of_csv, results_of_run, version_of_csv
from simharness.debugging.run import Run
from simharness.runs.aggregation import defined_mean
from simharness.runs.devkit_csv import DevkitResults, read_devkit_csv
from simharness.scenarios.errors import SettingError
from simharness.scenarios.kernels import Array
from simharness.scenarios.opening import PathLike
from simharness.scenarios.saved.scene_file import SUFFIX

TOLERANCE = 1e-4  # as far as EP and totals agree with the devkit's
_ENOUGH_LOGS = 10

AnyRun = Run | SampledRun


class Comparison(NamedTuple):
    account: dict[str, Any]  # plain values, as `--json` prints them
    runs: tuple[AnyRun, AnyRun] | None  # unless one side is a CSV
    results: tuple[Results, Results]
    rows: tuple[Array, Array]  # of the scenes that both have


def compare(first: Path, second: Path, data: PathLike | None = None, maps: PathLike | None = None) -> Comparison:
    """Each is a run or a devkit CSV. Differences are the second minus the first, over the scenes that both have."""
    paths = first, second
    sides = [open_any_run(p, data, maps) if p.is_dir() or p.suffix == SUFFIX else read_devkit_csv(p) for p in paths]
    runs = [side for side in sides if not isinstance(side, DevkitResults)]
    a, b = _results(paths, sides, runs)
    _refuse_unlike(a, b)
    row_in_b = {token: row for row, token in enumerate(b.tokens)}
    pairs = [(row, row_in_b[token]) for row, token in enumerate(a.tokens) if token in row_in_b]
    if not pairs:
        raise SettingError(f"{first} and {second} have no scene in common.")
    in_a, in_b = np.transpose(pairs)
    tokens = np.array(a.tokens, object)[in_a]
    logs = dict(zip(a.tokens, a.logs) if a.logs else zip(b.tokens, b.logs) if b.logs else zip(tokens, tokens))
    only = sorted(set(a.tokens) - set(b.tokens)), sorted(set(b.tokens) - set(a.tokens))
    by_change = (b.totals[in_b] - a.totals[in_a]).argsort(kind="stable")
    is_unpaired = np.isnan(a.values[in_a] + b.values[in_b])
    one, other = (np.where(is_unpaired, np.nan, side.values[rows]) for side, rows in ((a, in_a), (b, in_b)))
    account = {
        "first": str(first),
        "second": str(second),
        **a.protocol,
        **b.protocol,
        "version": a.version,
        "scenes": len(pairs),
        "only_in_first": only[0],
        "only_in_second": only[1],
        **_totals(a, b, logs, any(only)),
        "sub_scores": {
            name: [defined_mean(one[:, column]), defined_mean(other[:, column])] for column, name in enumerate(a.names)
        },
        "sub_score_intervals": dict(zip(a.names, paired_intervals(other - one, [logs[t] for t in tokens]).tolist())),
        "fixed": tokens[by_change][(a.failed[in_a] & ~b.failed[in_b])[by_change]].tolist()[::-1],
        "broken": tokens[by_change][(~a.failed[in_a] & b.failed[in_b])[by_change]].tolist(),
        "differing": _differing(a, b, in_a, in_b),
    }
    account["notes"] = list(_notes(account, runs))
    return Comparison(account, (runs[0], runs[1]) if len(runs) == 2 else None, (a, b), (in_a, in_b))


def _results(paths: tuple[Path, Path], sides: list[AnyRun | DevkitResults], runs: list[AnyRun]) -> list[Results]:
    """A run is read in the score version of a CSV that it is compared with."""
    files = {
        position: results_of_csv(paths[position], side, version_of_csv(side, runs[0] if runs else None))
        for position, side in enumerate(sides)
        if isinstance(side, DevkitResults)
    }
    version = next((file.version for file in files.values()), "epdms")
    return [
        files[n] if isinstance(side, DevkitResults) else results_of_run(side, version) for n, side in enumerate(sides)
    ]


def _refuse_unlike(a: Results, b: Results) -> None:
    one, other = (side.protocol | {"score version": side.version} for side in (a, b))
    unlike = [f"{key} {one[key]} against {other[key]}" for key in one if key in other and one[key] != other[key]]
    if unlike:
        raise SettingError(f"{a.path} and {b.path} cannot be compared: {'; '.join(unlike)}.")


def _totals(a: Results, b: Results, logs: dict[str, str], are_sets_unlike: bool) -> dict[str, Any]:
    units = [token for token in a.averaged if not math.isnan(a.averaged[token] + b.averaged.get(token, math.nan))]
    scores = np.array([[side.averaged[token] for token in units] for side in (a, b)])
    totals = [defined_mean(own) for own in scores]
    if not ((a.averaged and b.averaged) or are_sets_unlike):
        totals = [defined_mean(np.array([*s.averaged.values()])) if s.averaged else s.published for s in (a, b)]
    clusters = [logs[token] for token in units]
    low, high = paired_intervals((scores[1] - scores[0])[:, None], clusters)[0].tolist()
    return {
        "totals": totals,
        "difference": totals[1] - totals[0],
        "interval": None if math.isnan(low) else [low, high],
        "confidence": CONFIDENCE,
        "logs": len(set(clusters)),
    }


def _differing(a: Results, b: Results, in_a: Array, in_b: Array) -> list[dict[str, Any]]:
    """The largest change first."""
    names = (*a.names, a.version)
    one, other = (np.column_stack([side.values, side.totals])[rows] for side, rows in ((a, in_a), (b, in_b)))
    differs = ~np.isclose(one, other, 0, TOLERANCE, equal_nan=True)
    order = np.nan_to_num(-np.abs(other - one)[:, -1]).argsort(kind="stable")
    return [
        {
            "token": a.tokens[in_a[row]],
            "scores": {names[c]: [float(one[row, c]), float(other[row, c])] for c in np.flatnonzero(differs[row])},
        }
        for row in order[differs.any(axis=1)[order]]
    ]


def _notes(account: dict[str, Any], runs: list[AnyRun]) -> Iterator[str]:
    if account["version"] == "epdms_pre_fix":
        yield "A CSV's totals are those of the devkit before its fix of the human filter, so those are compared."
    if account["protocol"] == "two-stage":
        yield "The total is over groups. Each sub-score is a plain mean over the scenes of both stages."
    if len(runs) < 2:
        yield "A devkit CSV does not say which traffic it had. Scenes that failed in the devkit count as 0."
        if any("ep" in scene["scores"] and len(scene["scores"]) <= 2 for scene in account["differing"]):
            yield "Where only EP differs, the cause may be the devkit's order of caching. See docs/scoring.md."
    if account["differing"]:
        yield from _interval_notes(account, runs)
    if len(runs) == 2:
        for key in "cameras", "data", "package_version":
            one, other = (run.settings.get(key, run.summary.get(key)) for run in runs)
            if one != other:
                yield f"The runs differ in {key}: {one} against {other}."
    for run in runs:
        if run.summary.get("sees_future"):
            yield f"CEILING: {run.path} replays the logged future. It is no model, and its scores are not results."
        if run.summary.get("failed"):
            yield f"In {run.path}, {run.summary['failed']} scenes ended in an error."


def _interval_notes(account: dict[str, Any], runs: list[AnyRun]) -> Iterator[str]:
    if not account["logs"]:
        yield "The total has no interval: that takes whole groups with their weights, which a CSV lacks."
    elif account["interval"] is None:
        yield "No interval: all the scenes are from one log."
    elif not runs:
        yield "CSVs name no logs, so single scenes were resampled. As they overlap, the interval is too narrow."
    elif account["logs"] < _ENOUGH_LOGS:
        yield f"With only {account['logs']} logs, the interval is rough."
