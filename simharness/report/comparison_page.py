"""The page of `simharness compare`."""

from collections.abc import Sequence

import numpy as np

from simharness.debugging.comparison import TOLERANCE, Comparison
from simharness.debugging.explanation import explain_row, stored_account
from simharness.debugging.run import Run
from simharness.debugging.wording import figure, unshared_notes, verdict
from simharness.metrics.costs import costs
from simharness.metrics.findings import METRICS
from simharness.report import facets, parts
from simharness.report.cards import findings
from simharness.report.choice import chosen_rows, in_turns, replay_each
from simharness.report.page import Page
from simharness.report.parts import Part, counted
from simharness.report.replays import Side, frames_for_each, player_content
from simharness.report.run_page import run_labels, stored_rows
from simharness.runs.presentation import percent
from simharness.runs.progress import Progress
from simharness.scenarios.kernels import Array


def comparison_page(comparison: Comparison, worst: int, asked: Sequence[str], progress: Progress) -> Page:
    """It has replays of the scenes `asked`, and of those that changed most, for the worse and the better in turn."""
    account, (a, b), (in_a, in_b) = comparison.account, comparison.results, comparison.rows
    assert comparison.runs is not None
    first, second = comparison.runs
    tokens, change = [a.tokens[row] for row in in_a], b.totals[in_b] - a.totals[in_a]
    names = (first.name, second.name) if first.name != second.name else (str(first.path), str(second.path))
    was, now = a.failed[in_a], b.failed[in_b]
    kinds = [was & ~now, ~was & now, change > TOLERANCE, change < -TOLERANCE]
    outcomes = np.select(kinds, ["Fixed", "Broken", "Better", "Worse"], "Same")
    stored = [[rows[row] for row in own] for rows, own in ((stored_rows(first), in_a), (stored_rows(second), in_b))]
    order = [row for row in change.argsort(kind="stable").tolist() if not stored[1][row]["failed"]]
    ranked = in_turns(*([r for r in order[::sign] if sign * change[r] < -TOLERANCE] for sign in (1, -1)))
    chosen = chosen_rows(ranked, worst, asked, {token: row for row, token in enumerate(tokens)}, second.path)

    def side(run: Run, token: str, name: str) -> Side:
        row = run.row(token)
        replay = None if row["failed"] and run is first else run.replay(token)
        return Side(explain_row(row, replay, with_search=run is second), run.settings["cameras"], name)

    def replay(row: int) -> Part:
        before = side(first, tokens[row], names[0])
        return player_content(side(second, tokens[row], names[1]), frames_for_each(len(chosen)), before)

    replays, problems = replay_each(sorted(chosen, key=lambda row: stored[1][row]["log"]), replay, progress)
    table = second.table.take(in_b)
    by = {"city": facets.cities(table["map"].to_pylist()), "manoeuvre": facets.manoeuvres(table)}
    changes = b.values[in_b] - a.values[in_a]
    columns = [
        parts.text_column("token", "Scene", tokens),
        parts.category_column("outcome", "Outcome", outcomes.tolist()),
        parts.number_column("first", "First", "total", a.totals[in_a]),
        parts.number_column("second", "Second", "total", b.totals[in_b]),
        parts.number_column("change", "Change", "change", change) | {"width": "76px"},
        *(parts.number_column(name, name.upper(), "change", own) for name, own in zip(METRICS, changes.T)),
        *(parts.category_column(key, key.capitalize(), labels) for key, labels in by.items()),
        parts.category_column("log", "Log", table["log"].to_pylist(), is_shown=False),
    ]
    details = [
        [findings(stored_account(row, cost), name) for row, cost in zip(rows, costs(values).tolist())]
        for rows, values, name in zip(stored, (a.values[in_a], b.values[in_b]), names)
    ]
    return Page(
        title=" → ".join(names),
        labels=_labels(run_labels(first), run_labels(second)),
        headline={"label": "EPDMS change", "text": figure(account["difference"], "+")}
        | {"note": " → ".join(map(percent, account["totals"]))},
        tiles=[
            parts.tile(name, other, f"{percent(one, 1)} → {percent(other, 1)}") | {"text": figure(other - one, "+", 1)}
            for name, (one, other) in account["sub_scores"].items()
        ],
        notes=[verdict(account), *unshared_notes(account), *account["notes"]],
        problems=problems,
        panels=[
            _interval(account),
            _outcomes(outcomes, change),
            *(_changes_by(key, labels, change) for key, labels in by.items()),
        ],
        table={"columns": columns, "sort": "change"},
        details=list(zip(*reversed(details))),
        replays=replays,
        no_replay="This page holds no replay of this scene. To add one, give simharness compare this option:",
    )


def _labels(first: list[str], second: list[str]) -> list[str]:
    if len(first) != len(second):
        return list(dict.fromkeys([*first, *second]))
    return [one if one == other else f"{one} → {other}" for one, other in zip(first, second)]


def _interval(account: Part) -> Part:
    hint = f"The {account['confidence']:.0%} interval, from resampling {counted(account['logs'], 'log')}."
    figures = {"interval": account["interval"], "value": parts.rounded(np.array(account["difference"]), 6)}
    return {"type": "interval", "title": "Is the change real?", "hint": hint} | figures


def _outcomes(outcomes: Array, change: Array) -> Part:
    bars = [
        parts.bar(name, np.sign(mean) * own.sum(), f"{own.sum():,}", f"{figure(mean, '+', 1)} each", {"outcome": name})
        for name in ("Fixed", "Broken", "Better", "Worse")
        if (own := outcomes == name).any()
        for mean in [change[own].mean()]
    ]
    hint = "Fixed: it failed before, and passes now."
    return parts.bar_chart("Scenes that changed", hint, bars, "None did.") | {"signed": True}


def _changes_by(key: str, labels: list[str], change: Array) -> Part:
    names, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    bars = [
        parts.bar(name, mean, figure(mean, "+", 1), counted(count, "scene"), {key: name})
        for name, mean, count in zip(names.tolist(), np.bincount(codes, change) / counts, counts)
    ]
    return parts.bar_chart(f"Change by {key}", "The mean over its scenes.", bars) | {"signed": True}
