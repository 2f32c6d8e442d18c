"""`simharness stress`: drives a policy through variants of one scene."""

import contextlib
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simharness.agents.planners.baselines import PdmClosed
from simharness.agents.plugins.hosting import Host
from simharness.agents.plugins.remote import open_host
from simharness.cameras.sources import USE_RENDERED, Source, choose_source
from simharness.course import Course
from simharness.debugging.causes import START
from simharness.debugging.explanation import Explanation, explain_row
from simharness.debugging.replay import Replay
from simharness.debugging.run import open_run
from simharness.debugging.variations import Family, families
from simharness.metrics.findings import METRICS
from simharness.metrics.totals import SAFETY
from simharness.runs.driving import Drive, Job, drive_together
from simharness.runs.identity import changed_files
from simharness.runs.options import Options
from simharness.runs.progress import Progress, no_progress
from simharness.runs.rows import failed_row, scored_row
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.errors import SettingError
from simharness.scenarios.opening import open_scenes
from simharness.scenarios.scene import Scene
from simharness.scoring import drive

OUTCOMES = {
    "passed": "passed",
    "failed": "failed, though a nearby plan passes",
    "no way out": "failed, and no nearby plan passes",
    "bad start": "failed before the policy could act",
    "error": "ended in an error",
}


class Trial(NamedTuple):
    family: Family
    row: float
    column: float
    outcome: str
    explanation: Explanation

    @property
    def name(self) -> str:
        return f"{self.family.name} {self.row:g}, {self.column:g}"

    @property
    def description(self) -> str:
        axes = zip((self.family.rows, self.family.columns), (self.row, self.column))
        return ", ".join(f"{axis.name} {value:g} {axis.unit}".replace(" °", "°") for axis, value in axes)


class Stress(NamedTuple):
    about: dict[str, Any]
    trials: list[Trial]

    def by_family(self) -> Iterator[tuple[Family, list[Trial]]]:
        return ((family, list(own)) for family, own in itertools.groupby(self.trials, lambda trial: trial.family))

    def account(self) -> dict[str, Any]:
        """Plain values, as stress.json holds them."""
        variants = [
            {"family": t.family.name, t.family.rows.name: t.row, t.family.columns.name: t.column, "outcome": t.outcome}
            | {key: t.explanation.account[key] for key in ("traffic", "scores", "infractions", "error")}
            for t in self.trials
        ]
        return self.about | {"variants": variants}


class Setting(NamedTuple):
    scene: Scene
    options: Options
    is_generated: bool
    notes: Sequence[str] = ()


def stress_setting(token: str, run: Path | None, given: dict[str, Any]) -> Setting:
    """A run fills in the options that are not given."""
    if run is None:
        if "policy" not in given:
            raise SettingError("Give --policy, or --run to take it from a run.")
        options = Options(**given)
        scenes = open_scenes(options.data, options.split, options.maps)
        return Setting(scenes[token], options, scenes.generated)
    opened = open_run(run, given.get("data"), given.get("maps"))
    settings = opened.settings
    inherited: dict[str, Any] = {"traffic": settings["traffic"]} | (
        {"cameras": "rendered"} if settings["cameras"] == "rendered" else {}
    )
    if opened.rules.closed_loop:
        inherited |= {"closed_loop": True} | {key: settings[key] for key in ("horizon", "replan_interval")}
    if "policy" not in given:
        if not settings.get("policy"):
            raise SettingError(f"{run} holds plans but names no policy to ask for new ones. Give --policy.")
        inherited |= {key: settings[key] for key in ("policy", "policy_args", "policy_python", "device")}
    notes = [] if "policy" in given else [f"Since the run, {change}." for change in changed_files(opened.summary)]
    return Setting(opened.scene(token), Options(**inherited | given), opened.scenes.generated, notes)


def stress(setting: Setting, only: Collection[str] = (), progress: Progress = no_progress) -> Stress:
    """`only` names families. There is no human filter: the logged driver never met these variants."""
    scene, options, is_generated, notes = setting
    rules, spec = options.rules(two_stage=False), options.policy_spec()
    assert spec is not None
    course = Course(scene, rules.for_scene(scene))
    grids = families(scene, lambda: drive(course, PdmClosed()), course.route.centerline)
    if unknown := set(only) - {grid.name for grid in grids}:
        raise SettingError(f"There is no family {min(unknown)!r}. Choose from: {', '.join(g.name for g in grids)}.")
    grids = [grid for grid in grids if grid.name in only or not only]
    cells = [(grid, *cell) for grid in grids for cell in itertools.product(grid.rows.values, grid.columns.values)]
    course.logged  # noqa: B018  (refuses a horizon that the log does not cover, before the policy loads)
    with contextlib.closing(open_host(spec)) as host, progress("Driving variants", len(cells)) as advance:
        host.load()
        if host.traits.needs_human and scene.synthetic:
            raise SettingError(f"The policy {options.policy} follows the logged driver, whom {scene.token} lacks.")
        job, trials = Job(rules, _cameras(options.cameras, host, is_generated), host.traits), []
        if _outcome(_explained(job, scene, host).account) != "passed":
            notes = [*notes, "The policy also fails the scene as it is, so a variant may fail for that reason alone."]
        for grid, row, column in cells:
            own_job = job._replace(rules=replace(rules, traffic="log")) if grid.is_scripted else job
            explanation = _explained(own_job, grid.make(row, column), host)
            trials.append(Trial(grid, row, column, _outcome(explanation.account), explanation))
            advance()
    about = {
        "token": scene.token,
        "policy": options.policy,
        "cameras": job.cameras.name,
        "traffic": course.rules.traffic,
        "notes": list(notes),
    }
    about["protocol"] = "closed-loop" if rules.closed_loop else "one-stage"
    return Stress(about | {"horizon": round(rules.steps * STEP_S, 1)}, trials)


def _cameras(asked: str | None, host: Host, is_generated: bool) -> Source:
    source = choose_source(asked, host.traits.sensors, is_generated, closed_loop=False)
    if source.needs_images:
        raise SettingError(f"Photographs do not show a varied scene. {USE_RENDERED}")
    return source


def _explained(job: Job, scene: Scene, host: Host) -> Explanation:
    driven = Drive(job, scene)
    drive_together(job, [driven], host.answer, set())
    if (scores := driven.scores()) is None:
        row = failed_row(scene, driven.rules.traffic, driven.plans, driven.error or "", pdms=False)
        return explain_row(row | dict.fromkeys((*METRICS, "epdms"), 0.0), None)
    reasons = scores.reasons | {"human": "the logged driver never met this variant"}
    scores = replace(scores, human=np.full(len(METRICS), np.nan), reasons=reasons)
    row = scored_row(scores, driven.rules.traffic, driven.plans) | scores.as_dict()
    return explain_row(row, Replay(driven.episode, scores), with_search=any(row[name] < 1 for name in SAFETY))


def _outcome(account: dict[str, Any]) -> str:
    lost = [item for item in account["infractions"] if item["metric"] in SAFETY]
    if account["error"] or not lost:
        return "error" if account["error"] else "passed"
    if any(item["cause"] == START for item in lost):
        return "bad start"
    return "failed" if account["search"]["alternative"] else "no way out"
