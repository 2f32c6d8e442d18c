"""Times `eval` in each mode, the commands around it, and start-up."""

import csv
import json
import os
import sys
from pathlib import Path

from bench import COMMAND, Bench, report, usage_of
from devkit import Devkit, child_cpu_seconds

import simharness

# A fresh process that has loaded the libraries and kernels on generated scenes, and has read none of the data.
_WARM_EVALUATION = """
import json, sys, time, pyproj, simharness
from simharness.cli import app
out, options = sys.argv[1], json.loads(sys.argv[2])
simharness.evaluate(out=out + "/warm", policy="constant-velocity", traffic="idm", pdms=True)
simharness.evaluate(out=out + "/warmer", policy="constant-velocity", closed_loop=True)
app(["export", out + "/warm", "--out", out + "/warm.pkl"], standalone_mode=False)
simharness.evaluate(out=out + "/warmest", submission=out + "/warm.pkl")
started = time.process_time()
summary = simharness.evaluate(out=out + "/run", **options)
print(json.dumps(summary | {"cpu_seconds": time.process_time() - started}))
"""
_FIRST_SCORE = "import simharness as s; s.score(s.open_scenes()['curve'], [[k, 0, 0] for k in range(1, 9)], {!r})"


def _differing_rows(ours: Path, theirs: Path) -> list[str]:
    a, b = ({row["token"]: row for row in csv.DictReader(path.read_text().splitlines())} for path in (ours, theirs))
    cells = [(token, a[token][key], row[key]) for token, row in b.items() for key in list(row)[3:]]
    return sorted({token for token, x, y in cells if x != y and not abs(float(x or "nan") - float(y or "nan")) <= 1e-4})


def evaluation(
    bench: Bench, what: str, peer: tuple[float, Path] | None = None, repeats: int = 3, **options: object
) -> Path:
    """Reports the median of a few runs, and returns a run's folder."""
    options, runs = ({} if "submission" in options else {"policy": "constant-velocity"}) | options, []
    for _ in range(repeats):
        command = [sys.executable, "-c", _WARM_EVALUATION, out := bench.folder(), json.dumps(options, default=str)]
        runs.append(json.loads(child_cpu_seconds(command)[1].splitlines()[-1]))
    scenes, seconds = runs[0]["scenes"], sorted(run["cpu_seconds"] for run in runs)[repeats // 2]
    report(f"{what}, per scene of {scenes}", seconds / scenes, peer and peer[0] / scenes)
    if peer:
        print(f"| rows that differ from the devkit's: {_differing_rows(out / 'run/navsim.csv', peer[1])} | | | |")
    return out / "run"


def one_stage(bench: Bench) -> None:
    evaluation(bench, "`eval`, one stage, from raw logs", bench.devkit and bench.devkit.one_stage, **bench.where)


def two_stage(bench: Bench) -> None:
    split, peer = bench.data / "splits/navhard_two_stage_mini.yaml", None
    if bench.devkit_python:
        peer = Devkit(bench.devkit_python, bench.data, bench.maps, split, bench.folder()).two_stage
    evaluation(bench, "`eval`, two stages, from raw files", peer, data=bench.data, split=split)


def modes(bench: Bench) -> None:
    run = evaluation(bench, "`eval --pdms`", pdms=True, **bench.where)
    child_cpu_seconds([*COMMAND, "export", run, "--out", run / "submission.pkl"])
    evaluation(bench, "`eval --submission`", submission=run / "submission.pkl", **bench.where)
    for traffic in "idm", "reactive":
        evaluation(bench, f"`eval --traffic {traffic}`", traffic=traffic, **bench.where)
    evaluation(bench, "`eval --closed-loop`", closed_loop=True, **bench.where)


def commands(bench: Bench) -> None:
    """Whole commands, start-up included."""
    run, scenes = bench.folder(), simharness.open_scenes(**bench.where)
    evaluate = ["eval", *bench.where_options, "--policy", "constant-velocity"]
    usage_of([*COMMAND, *evaluate, "--out", run])
    with (run / "navsim.csv").open() as file:
        worst = min((row for row in csv.DictReader(file) if row["token"] in scenes), key=lambda row: row["score"])
    for what, arguments in {
        "`eval` of 10 scenes": [*evaluate, "--limit", 10, "--out"],
        f"`follow-ups` of {len(scenes)} scenes": ["follow-ups", *bench.where_options, "--out"],
        f"`report` of {len(scenes)} scenes": ["report", run, "--out"],
        "`explain`, with its search": ["explain", run, worst["token"]],
    }.items():
        for _ in range(2):  # the first may compile
            usage = usage_of([*COMMAND, *arguments, *[bench.folder() / "out"] * (arguments[-1] == "--out")])
        report(what, usage.cpu_s)


def start_up(bench: Bench) -> None:
    env = os.environ | {"SIMHARNESS_CACHE": str(bench.folder())}
    for what, program in [
        ("first compilation, to a first score", _FIRST_SCORE.format("log")),
        ("then `idm` traffic's", _FIRST_SCORE.format("idm")),
        ("then `reactive` traffic's", _FIRST_SCORE.format("reactive")),
        ("warm start, to a first score", _FIRST_SCORE.format("log")),
        ("`import simharness`", "import simharness"),
    ]:
        report(what, usage_of([sys.executable, "-c", program], env).cpu_s)
    report("`simharness --help`", usage_of([*COMMAND, "--help"]).cpu_s)
