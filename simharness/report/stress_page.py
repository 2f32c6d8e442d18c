"""The page of `simharness stress`."""

from pathlib import Path

import numpy as np

from simharness.debugging.causes import START
from simharness.debugging.stress import OUTCOMES, Stress, Trial
from simharness.debugging.variations import Family
from simharness.metrics.findings import METRICS
from simharness.metrics.totals import SAFETY
from simharness.report import parts
from simharness.report.cards import findings
from simharness.report.choice import replay_each
from simharness.report.geometry import Window
from simharness.report.page import Page
from simharness.report.parts import Part
from simharness.report.replays import Side, player_content
from simharness.runs.progress import Progress, no_progress
from simharness.scenarios.scene import Scene
from simharness.scenarios.vehicle import ego_poses


def stress_page(scene: Scene, result: Stress, progress: Progress = no_progress) -> Page:
    trials, about = result.trials, result.about
    scores = {name: np.array([t.explanation.account["scores"][name] for t in trials]) for name in (*METRICS, "epdms")}
    replays, problems = replay_each(
        [row for row, trial in enumerate(trials) if trial.explanation.replay],
        lambda row: player_content(
            Side(trials[row].explanation, about["cameras"]), frames=int(about["cameras"] != "none")
        ),
        progress,
    )
    columns = [
        parts.text_column("token", "Variant", [trial.name for trial in trials]),
        parts.number_column("epdms", "total", scores["epdms"]),
        *(parts.number_column(name, "score", scores[name]) for name in METRICS),
        parts.category_column("outcome", "Outcome", [trial.outcome for trial in trials]),
        parts.category_column("family", "Family", [trial.family.name for trial in trials], is_shown=False),
        parts.text_column("change", "What is changed", [trial.description for trial in trials]),
    ]
    fair = [trial.outcome == "passed" for trial in trials if trial.outcome != "bad start"]
    labels = [Path(about["policy"]).name, about["protocol"], f"{about['horizon']:g} s", f"{about['traffic']} traffic"]
    return Page(
        title=f"Stress test of {about['token']}",
        labels=[*labels, f"cameras: {about['cameras']}"],
        headline={"label": "Variants passed", "text": f"{np.mean(fair):.0%}" if fair else "-"}
        | {"note": f"{sum(fair)} of the {len(fair)} that start well"},
        tiles=[parts.mean_tile(name, scores[name]) for name in METRICS],
        notes=["There is no human filter. Where a vehicle is added, all traffic follows its log.", *about["notes"]],
        problems=problems,
        panels=[_grid(scene, family, own, trials.index(own[0])) for family, own in result.by_family()],
        table={"columns": columns, "sort": "epdms"},
        details=[[findings(trial.explanation.account)] for trial in trials],
        replays=replays,
        command="stress",
    )


def _grid(scene: Scene, family: Family, trials: list[Trial], first_row: int) -> Part:
    paths = [None if t.explanation.replay is None else ego_poses(t.explanation.replay.rollout) for t in trials]
    window = Window(scene.pose, np.vstack([scene.pose, *(path for path in paths if path is not None)]))
    passed = sum(trial.outcome == "passed" for trial in trials)
    return {
        "type": "grid",
        "title": family.title,
        "hint": f"{passed} of {len(trials)} passed. Each cell leads to its replay.",
        "rows": family.rows._asdict(),
        "columns": family.columns._asdict(),
        "outcomes": OUTCOMES,
        "map": window.map_layers(scene.map),
        "cells": [
            {"row": first_row + number, "outcome": trial.outcome, "text": _text(trial)}
            | {"poses": None if path is None else window.poses(path[::2])}
            for number, (trial, path) in enumerate(zip(trials, paths))
        ],
    }


def _text(trial: Trial) -> str:
    """What was lost at the start or else cost most, or the score of a variant that passed."""
    account = trial.explanation.account
    if trial.outcome in ("passed", "error"):
        return "!" if account["error"] else f"{100 * account['scores']['epdms']:.0f}"
    lost = [item for item in account["infractions"] if item["metric"] in SAFETY]
    return str(min(lost, key=lambda item: item["cause"] != START)["metric"]).upper()
