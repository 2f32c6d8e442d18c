"""`simharness report`: the page of one run."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simharness.debugging.explanation import explain_row, stored_account
from simharness.debugging.run import Run
from simharness.metrics.costs import costs
from simharness.metrics.findings import METRICS
from simharness.report import facets, parts
from simharness.report.cards import findings
from simharness.report.choice import chosen_rows, replay_each
from simharness.report.page import Page
from simharness.report.parts import Part
from simharness.report.replays import Side, frames_for_each, player_content
from simharness.runs.presentation import counted, percent, summary_notes
from simharness.runs.progress import Progress
from simharness.runs.rows import HUMAN_COLUMNS, Row
from simharness.runs.tables import numbers
from simharness.scenarios.garbage import without_garbage_collection
from simharness.scenarios.geometry import to_local
from simharness.scenarios.kernels import Array

_DETAILED = ("token", "log", "map", "failed", "error", "infractions", "epdms", *METRICS, *HUMAN_COLUMNS)


def run_page(run: Run, worst: int, asked: Sequence[str], progress: Progress) -> Page:
    """It has replays of the scenes `asked`, and of the `worst`."""
    table, summary, tokens = run.table, run.summary, list(run.index)
    rows = table.select(["log", "failed", "infractions", *METRICS]).to_pylist()
    values, totals, influence = numbers(table, *METRICS), numbers(table, "epdms")[:, 0], _influence(run)
    cost, causes = costs(values), [facets.cause(row) for row in rows]
    by = facets.of_drives(table)
    chosen = chosen_rows(_worst_first(rows, causes, (1 - totals) * influence), worst, asked, run.index, run.path)
    chosen = sorted((row for row in chosen if not rows[row]["failed"]), key=lambda row: rows[row]["log"])

    def replay(row: int) -> Part:
        explanation = explain_row(run.row(tokens[row]), run.replay(tokens[row]))
        return player_content(Side(explanation, run.settings["cameras"]), frames_for_each(len(chosen)))

    replays, problems = replay_each(chosen, replay, progress)
    columns = [
        parts.text_column("token", "Scene", tokens),
        parts.number_column("epdms", "total", totals),
        *(parts.number_column(name, "score", own) for name, own in zip(METRICS, values.T)),
        parts.category_column("cause", "Failure", causes),
        *(parts.category_column(key, key.capitalize(), names) for key, names in by.items()),
        parts.category_column("log", "Log", [row["log"] for row in rows], is_shown=False),
    ]
    if run.groups:
        columns.insert(
            1, parts.category_column("stage", "Stage", np.where(table["synthetic"], "Stage two", "Stage one").tolist())
        )
    has_failed = np.array(causes) != facets.NO_FAILURE
    return Page(
        title=run.name,
        labels=run_labels(run),
        headline={"label": "EPDMS", "text": percent(summary.get("epdms", totals[0]))}
        | {"note": f"{has_failed.sum():,} of {counted(len(rows), 'scene')} failed"},
        tiles=[_tile(summary, name, own) for name, own in zip(METRICS, values.T)],
        notes=list(summary_notes(summary)) if "scored" in summary else [],
        problems=problems,
        panels=[
            _lost_points(cost, influence, numbers(table, "failed")[:, 0] > 0),
            _causes(causes, (1 - totals) * influence),
            *(_failure_rates(key, names, has_failed, totals) for key, names in by.items()),
            *([_groups_chart(run.groups)] if run.groups else []),
        ],
        table={"columns": columns, "sort": "epdms"},
        details=[[own] for own in stored_findings(run)],
        replays=replays,
        command="report",
        groups=[_group(run, group) for group in run.groups],
    )


@without_garbage_collection()
def stored_findings(run: Run, label: str = "") -> list[Part]:
    """What the run's own table tells of each scene."""
    wanted = [name for name in run.table.column_names if name in _DETAILED or name.endswith("_reason")]
    rows, cost = run.table.select(wanted).to_pylist(), costs(numbers(run.table, *METRICS)).tolist()
    return [findings(stored_account(row, own), label) for row, own in zip(rows, cost)]


def run_labels(run: Run) -> list[str]:
    settings = run.settings
    policy = settings.get("policy") or settings.get("submission")
    timing = f"{settings['horizon']:g} s, a plan every {settings['replan_interval']:g} s" * run.rules.closed_loop
    labels = policy and Path(policy).name, run.summary.get("split"), settings["protocol"], timing
    return [*filter(None, labels), f"{settings['traffic']} traffic", f"cameras: {settings['cameras']}"]


def _influence(run: Run) -> Array:
    """What a point lost in each scene costs the run. A group's loss is split between its stages as costs are."""
    influence = np.zeros(len(run.index)) if run.groups else np.full(len(run.index), 1 / len(run.index))
    for group in run.groups:
        following = [run.index[token] for token in group["second_stage_tokens"]]
        influence[run.index[group["token"]]] += (1 + group["stage_two"]) / 2 / len(run.groups)
        influence[following] += np.array(group["weights"]) * (1 + group["stage_one"]) / 2 / len(run.groups)
    return influence


def _worst_first(rows: list[Row], causes: list[str], lost: Array) -> list[int]:
    """Many scenes tie at 0. Among equals, causes and logs take turns, so that the replays are not all alike."""
    turn, seen = np.zeros(len(rows)), defaultdict[tuple[str, ...], int](int)
    in_log = np.zeros(len(rows))
    for row in np.argsort(-lost, kind="stable"):
        in_log[row] = seen[causes[row], rows[row]["log"]] = seen[causes[row], rows[row]["log"]] + 1
    for row in np.lexsort([in_log, -lost]):
        turn[row] = seen[causes[row],] = seen[causes[row],] + 1
    return [row for row in np.lexsort([turn, -lost]).tolist() if not rows[row]["failed"]]


def _tile(summary: dict[str, Any], name: str, values: Array) -> Part:
    if "groups" in summary:
        one, two = (summary[stage][name] for stage in ("stage_one", "stage_two"))
        return parts.tile(name, two, f"stage 1: {percent(one, 1)}") | {"label": f"{name.upper()}, stage 2"}
    return parts.mean_tile(name, values)


def _lost_points(cost: Array, influence: Array, is_error: Array) -> Part:
    points, bars = (cost * influence[:, None])[~is_error].sum(axis=0), []
    for name, lost, count in zip(METRICS, points, (cost[~is_error] > 0).sum(axis=0)):
        bars.append(parts.bar(parts.TITLES[name], lost, percent(lost), counted(count, "scene"), {"lost": name}))
    errors = influence[is_error].sum()
    bars.append(parts.bar("Errors", errors, percent(errors), counted(is_error.sum(), "scene"), {"cause": "Error"}))
    hint = f"They add up to the missing {percent(points.sum() + errors)}."
    return parts.bar_chart("Where the points were lost", hint, [b for b in bars if b["size"] > 0], "None were lost.")


def _causes(causes: list[str], lost: Array) -> Part:
    names, codes, counts = np.unique(causes, return_inverse=True, return_counts=True)
    bars = [
        parts.bar(name, count, f"{count:,}", f"{percent(points, 1)} points", {"cause": name})
        for name, count, points in zip(names.tolist(), counts, np.bincount(codes, lost))
        if name != facets.NO_FAILURE
    ]
    hint = "Each scene by its first failure."
    return parts.bar_chart("Failures by cause", hint, bars, "No scene failed.")


def _failure_rates(key: str, labels: list[str], has_failed: Array, totals: Array) -> Part:
    names, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    failures, means = np.bincount(codes, has_failed), np.bincount(codes, totals) / counts
    bars = [
        parts.bar(
            name,
            failed / count,
            f"{failed / count:.0%}",
            f"{failed:,.0f} of {count:,} · {percent(mean, 1)}",
            {key: name},
        )
        for name, failed, count, mean in zip(names.tolist(), failures, counts, means)
    ]
    return parts.bar_chart(f"Failures by {key}", "The share that failed, and the mean EPDMS.", bars)


def _groups_chart(groups: list[Row]) -> Part:
    return {
        "type": "groups",
        "title": "Groups",
        "hint": f"Stage one times weighted stage two, for each of {len(groups)}.",
    }


def _group(run: Run, group: Row) -> Part:
    """Places are as seen from the end of the first-stage plan, which the weights are measured from."""
    first = run.table.slice(run.index[group["token"]], 1).select(["plan_end_x", "plan_end_y", "start_x", "start_y"])
    rows, (end_x, end_y, x, y) = (
        [run.index[token] for token in group["second_stage_tokens"]],
        numbers(first, *first.column_names)[0],
    )
    if np.isnan(end_x):  # the first stage ended in an error
        end_x, end_y = x, y
    starts = numbers(run.table.select(["start_x", "start_y"]).take(rows), "start_x", "start_y", "start_x")
    places = to_local(starts, np.array([end_x, end_y, np.arctan2(end_y - y, end_x - x)]))[:, :2]
    return {key: group[key] for key in ("stage_one", "stage_two", "product", "uniform_weights")} | {
        "row": run.index[group["token"]],
        "starts": [
            {"row": row, "weight": round(weight, 4), "place": place}
            for row, weight, place in zip(rows, group["weights"], parts.rounded(places, 2))
        ],
    }
