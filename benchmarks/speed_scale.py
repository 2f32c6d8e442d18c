"""Times generated data sets of the real size, and checks that a scene's cost does not grow with its surroundings."""

import json
import os

import numpy as np
from bench import COMMAND, Bench, cpu_seconds, report, shown, usage_of
from navsim_sets import ONE_STAGE, TWO_STAGE, Size, write_sets
from speed_eval import evaluation

import simharness

_SMALL = Size(logs=4, frames=100, scenes_per_log=45, objects=(30, 30), side=4, groups=0)
_DENSE = _SMALL._replace(objects=(300, 300))


def large(bench: Bench) -> None:
    """Whole commands. The first starts without kept maps."""
    data = bench.large or bench.work / "large"
    if not data.exists():
        write_sets(data, Size())
    for path in data.glob("maps/*/*/map.gpkg"):
        os.utime(path)
    run = ["eval", "--policy", "constant-velocity"]
    for what, split, arguments in [
        ("`eval`, one stage, 1 worker, maps not kept yet", ONE_STAGE, [*run, "--workers", 1]),
        ("`eval`, one stage, 1 worker", ONE_STAGE, [*run, "--workers", 1]),
        ("`eval`, one stage, 2 workers", ONE_STAGE, [*run, "--workers", 2]),
        ("`eval`, two stages, 2 workers", TWO_STAGE, [*run, "--workers", 2]),
        ("`eval --closed-loop`, 2 workers", ONE_STAGE, [*run, "--closed-loop", "--limit", 1800, "--workers", 2]),
        ("`label`, 2 workers", ONE_STAGE, ["label", "--plans", bench.vocabulary, "--limit", 360, "--workers", 2]),
    ]:
        out = bench.folder()
        usage = usage_of([*COMMAND, *arguments, "--data", data, "--split", split, "--out", out])
        scenes = json.loads((out / "summary.json").read_text())["scenes"]
        about = f"{scenes} scenes in {shown(usage.wall_s)} of wall time and at most {usage.peak_mb:.0f} MB a process"
        report(f"{what}: {about}; per scene", usage.cpu_s / scenes)


def scaling(bench: Bench) -> None:
    """One size at a time grows about tenfold. The split selects the same share of a longer log.

    A large map is kept by the first run, so the median of three leaves that out.
    """
    vocabulary = np.load(bench.vocabulary)
    for what, size in {
        "4 logs of 100 frames with 30 objects, 16 junctions": _SMALL,
        "169 junctions": _SMALL._replace(side=13),
        "logs of 1000 frames": _SMALL._replace(frames=1000, scenes_per_log=450),
        "40 logs": _SMALL._replace(logs=40),
        "300 objects": _DENSE,
    }.items():
        where = {"data": write_sets(bench.folder(), size), "split": ONE_STAGE}
        evaluation(bench, f"`eval`, {what}", repeats=3 if size.side > _SMALL.side else 1, **where)
        scenes = list(simharness.open_scenes(**where).values())[:45:9]
        if size not in (_SMALL, _DENSE):
            continue
        for traffic in "idm", "reactive":
            evaluation(bench, f"the same with {traffic} traffic", repeats=1, traffic=traffic, **where)
        evaluation(bench, "the same in the closed loop", repeats=1, closed_loop=True, **where)
        for traffic in "log", "idm", "reactive":

            def score_all(scenes: list = scenes, traffic: str = traffic) -> None:
                for scene in scenes:
                    simharness.score(scene, vocabulary[::64], traffic)

            score_all()
            report(f"`score`, {traffic} traffic, per plan of 128", cpu_seconds(score_all) / len(scenes) / 128)
