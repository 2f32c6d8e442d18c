"""`simharness report` for a run of continuations."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from simharness.continuation.presentation import continuation_notes
from simharness.debugging.fans import SampledRun
from simharness.debugging.figures import IN_METRES, figure
from simharness.debugging.results import CONTINUATION_SCORES
from simharness.metrics.continuation.protocols import GROUPS, PROTOCOLS
from simharness.report import facets, parts
from simharness.report.cards import only_error
from simharness.report.choice import chosen_rows, replay_each
from simharness.report.fan_content import Samples, fan_content
from simharness.report.page import Page
from simharness.report.parts import Part
from simharness.runs.aggregation import defined_mean
from simharness.runs.presentation import counted, percent
from simharness.runs.progress import Progress
from simharness.runs.tables import numbers
from simharness.scenarios.kernels import Array


def continuation_page(run: SampledRun, worst: int, asked: Sequence[str], progress: Progress) -> Page:
    """It has the fans of the scenes `asked`, and of the `worst` by realism."""
    table, summary, tokens = run.table, run.summary, list(run.index)
    scores = dict(zip(CONTINUATION_SCORES, numbers(table, *CONTINUATION_SCORES).T))
    realism, errors = numbers(table, "realism")[:, 0], table["error"].to_pylist()
    ranked = [row for row in realism.argsort(kind="stable").tolist() if errors[row] is None]
    chosen = [row for row in chosen_rows(ranked, worst, asked, run.index, run.path) if errors[row] is None]
    replays, problems = replay_each(chosen, lambda row: fan_content([Samples(run.fan(tokens[row]))]), progress)
    by = {
        "city": ("city", facets.cities(table["map_name"].to_pylist())),
        "crowd": ("number of agents", _banded(numbers(table, "agents")[:, 0], (10, 25, 50, 100), "agents")),
    }
    columns = [
        parts.text_column("token", "Scene", tokens),
        parts.number_column("realism", "total", realism),
        *(parts.number_column(name, _kind(name), values) for name, values in scores.items()),
        *(parts.category_column(key, key.capitalize(), labels) for key, (_, labels) in by.items()),
        parts.category_column("state", "State", ["Error" if error else "Scored" for error in errors], any(errors)),
    ]
    return Page(
        title=run.name,
        labels=continuation_labels(run),
        headline={"label": "Realism", "text": percent(summary["realism"]), "note": counted(len(tokens), "scene")},
        tiles=[parts.tile(name, summary[name]) | {"filter": None} for name in CONTINUATION_SCORES],
        notes=list(continuation_notes(summary)),
        problems=problems,
        panels=[
            _lost_realism(run),
            *(_realism_by(key, title, labels, realism, scores["min_ade"]) for key, (title, labels) in by.items()),
        ],
        table={"columns": columns, "sort": "realism"},
        details=[[only_error(error)] for error in errors],
        replays=replays,
        command="report",
    )


def continuation_labels(run: SampledRun) -> list[str]:
    summary = run.summary
    model = " + ".join(Path(name).name for name in (summary["model"] or "saved rollouts").split(" + "))
    samples = f"{' or '.join(map(str, summary['samples']))} samples"
    return list(filter(None, [model, summary["split"], summary["protocol"], samples]))


def _kind(name: str) -> str:
    return "total" if name in GROUPS else "metres" if name in IN_METRES else "rate"


def _lost_realism(run: SampledRun) -> Part:
    weights, bars = PROTOCOLS[run.summary["protocol"]].weights, []
    is_scored = np.isfinite(numbers(run.table, "realism")[:, 0])
    for name, weight in weights.items():
        likelihood = defined_mean(numbers(run.table, f"{name}_likelihood")[is_scored, 0])
        if (lost := weight * (1 - likelihood) / sum(weights.values())) > 0:
            bars.append(parts.bar(parts.TITLES[name], lost, percent(lost), f"likelihood {percent(likelihood, 1)}"))
    return parts.bar_chart(
        "Where realism was lost", "Not even the log itself reaches 100.", bars, "No scene has a score."
    )


def _realism_by(key: str, title: str, labels: list[str], realism: Array, min_ade: Array) -> Part:
    bars = []
    for name in sorted(set(labels)):
        if (own := np.isfinite(realism) & (np.array(labels) == name)).any():
            note = f"{counted(own.sum(), 'scene')} · {figure('min_ade', defined_mean(min_ade[own]), decimals=1)}"
            bars.append(parts.bar(name, realism[own].mean(), percent(realism[own].mean(), 1), note, {key: name}))
    return parts.bar_chart(f"Realism by {title}", "With the mean minADE.", bars)


def _banded(values: Array, edges: Sequence[float], unit: str) -> list[str]:
    names = [f"under {edges[0]:g}", *(f"{low:g} to {high:g}" for low, high in pairwise(edges)), f"from {edges[-1]:g}"]
    return [
        f"{names[band]} {unit}" if known else "None"
        for band, known in zip(np.digitize(values, edges), np.isfinite(values))
    ]
