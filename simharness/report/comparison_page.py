"""The page of `simharness compare`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from simharness.debugging.comparison import TOLERANCE, Comparison
from simharness.debugging.explanation import explain_row
from simharness.debugging.fans import SampledRun
from simharness.debugging.figures import IN_METRES, figure
from simharness.debugging.run import Run
from simharness.debugging.wording import unshared_notes, verdict
from simharness.report import facets, parts
from simharness.report.cards import only_error
from simharness.report.choice import chosen_rows, in_turns, replay_each
from simharness.report.continuation_page import continuation_labels
from simharness.report.fan_content import Samples, fan_content
from simharness.report.page import Page
from simharness.report.parts import Part
from simharness.report.replays import Side, frames_for_each, player_content
from simharness.report.run_page import run_labels, stored_findings
from simharness.runs.aggregation import defined_mean
from simharness.runs.presentation import counted
from simharness.runs.progress import Progress
from simharness.scenarios.kernels import Array


class _Kind(NamedTuple):
    """What differs between runs of drives and of continuations. Lists are for the second run, then the first."""

    labels: list[list[str]]
    details: list[list[Part]]  # for each of the run's own rows
    facets: dict[str, list[str]]  # for each row of the second run
    replay: Callable[[str, int], Part]  # from a token and the number of replays


def comparison_page(comparison: Comparison, worst: int, asked: Sequence[str], progress: Progress) -> Page:
    """It has replays of the scenes `asked`, and of those that changed most, for the worse and the better in turn."""
    account, (a, b), (in_a, in_b) = comparison.account, comparison.results, comparison.rows
    assert comparison.runs is not None
    first, second = comparison.runs
    names = (second.name, first.name) if first.name != second.name else (str(second.path), str(first.path))
    if isinstance(first, Run) and isinstance(second, Run):
        kind = _drives([second, first], names)
    else:
        kind = _continuations([run for run in (second, first) if isinstance(run, SampledRun)], names)
    tokens, total, change = [a.tokens[row] for row in in_a], a.version, b.totals[in_b] - a.totals[in_a]
    was, now = a.failed[in_a], b.failed[in_b]
    outcomes = np.select(
        [was & ~now, ~was & now, change > TOLERANCE, change < -TOLERANCE],
        ["Fixed", "Broken", "Better", "Worse"],
        "Same",
    )
    is_error = second.table["failed"].to_numpy()[in_b]
    order = change.argsort(kind="stable").tolist()
    ranked = in_turns(*([r for r in order[::s] if s * change[r] < -TOLERANCE and not is_error[r]] for s in (1, -1)))
    chosen = chosen_rows(ranked, worst, asked, {token: row for row, token in enumerate(tokens)}, second.path)
    chosen = sorted((row for row in chosen if not is_error[row]), key=in_b.__getitem__)
    replays, problems = replay_each(chosen, lambda row: kind.replay(tokens[row], len(chosen)), progress)
    by = {key: [labels[row] for row in in_b] for key, labels in kind.facets.items()}
    columns = [
        parts.text_column("token", "Scene", tokens),
        parts.category_column("outcome", "Outcome", outcomes.tolist()),
        parts.number_column("first", "total", a.totals[in_a]),
        parts.number_column("second", "total", b.totals[in_b]),
        parts.number_column("change", "change", change),
        *(parts.number_column(n, "change", own) for n, own in zip(a.names, (b.values[in_b] - a.values[in_a]).T)),
        *(parts.category_column(key, key.capitalize(), labels) for key, labels in by.items()),
        parts.category_column("log", "Log", second.table["log"].take(in_b).to_pylist(), is_shown=False),
    ]
    return Page(
        title=f"{names[1]} → {names[0]}",
        labels=_labels(*reversed(kind.labels)),
        headline={"label": f"{parts.label(total)} change", "text": figure(total, account["difference"], "+")}
        | {"note": " → ".join(figure(total, value) for value in account["totals"])},
        tiles=[_tile(name, one, other) for name, (one, other) in account["sub_scores"].items()],
        notes=[verdict(account), *unshared_notes(account), *account["notes"]],
        problems=problems,
        panels=[
            _interval(account),
            _outcomes(total, outcomes, change),
            *(_changes_by(total, key, labels, change) for key, labels in by.items()),
        ],
        table={"columns": columns, "sort": "change"},
        details=[
            [kind.details[0][second_row], kind.details[1][first_row]] for first_row, second_row in zip(in_a, in_b)
        ],
        replays=replays,
        command="compare",
    )


def _drives(runs: list[Run], names: Sequence[str]) -> _Kind:
    def side(run: Run, name: str, token: str) -> Side:
        row = run.row(token)
        explanation = explain_row(row, None if row["failed"] else run.replay(token), with_search=run is runs[0])
        return Side(explanation, run.settings["cameras"], name)

    def replay(token: str, count: int) -> Part:
        after, before = (side(run, name, token) for run, name in zip(runs, names))
        return player_content(after, frames_for_each(count), before)

    details = [stored_findings(run, name) for run, name in zip(runs, names)]
    return _Kind([run_labels(run) for run in runs], details, facets.of_drives(runs[0].table), replay)


def _continuations(runs: list[SampledRun], names: Sequence[str]) -> _Kind:
    def replay(token: str, _: int) -> Part:
        return fan_content([Samples(run.fan(token), n) for run, n in zip(runs, names) if not run.row(token)["failed"]])

    details = [[only_error(error, name) for error in run.table["error"].to_pylist()] for run, name in zip(runs, names)]
    cities = facets.cities(runs[0].table["map_name"].to_pylist())
    return _Kind([continuation_labels(run) for run in runs], details, {"city": cities}, replay)


def _labels(first: list[str], second: list[str]) -> list[str]:
    if len(first) != len(second):
        return list(dict.fromkeys([*first, *second]))
    return [one if one == other else f"{one} → {other}" for one, other in zip(first, second)]


def _tile(name: str, one: float, other: float) -> Part:
    note = " → ".join(figure(name, value, decimals=1) for value in (one, other)).replace(" m", "", name in IN_METRES)
    return parts.tile(name, other, note) | {"text": figure(name, other - one, "+", 1)}


def _interval(account: Part) -> Part:
    hint = f"The {account['confidence']:.0%} interval, from resampling {counted(account['logs'], 'log')}."
    figures = {"interval": account["interval"], "value": account["interval"] and account["difference"]}
    return {"type": "interval", "title": "Is the change real?", "hint": hint} | figures


def _outcomes(total: str, outcomes: Array, change: Array) -> Part:
    bars = []
    for name, sign in {"Fixed": 1, "Broken": -1, "Better": 1, "Worse": -1}.items():
        if count := int((outcomes == name).sum()):
            each = f"{figure(total, defined_mean(change[outcomes == name]), '+', 1)} each"
            bars.append(parts.bar(name, sign * count, f"{count:,}", each, {"outcome": name}))
    hint = "Fixed: it failed before, and passes now."
    return parts.bar_chart("Scenes that changed", hint, bars, "None did.") | {"signed": True}


def _changes_by(total: str, key: str, labels: list[str], change: Array) -> Part:
    is_known = np.isfinite(change)
    names, codes, counts = np.unique(np.array(labels)[is_known], return_inverse=True, return_counts=True)
    bars = [
        parts.bar(name, mean, figure(total, mean, "+", 1), counted(count, "scene"), {key: name})
        for name, mean, count in zip(names.tolist(), np.bincount(codes, change[is_known]) / counts, counts)
    ]
    return parts.bar_chart(f"Change by {key}", "The mean over its scenes.", bars) | {"signed": True}
