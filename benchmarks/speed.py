"""Times simharness through its public interfaces, beside the NAVSIM devkit if an interpreter that has it is given.

python benchmarks/speed.py --reference ../shared [--devkit-python PATH] [--only NAME ...]
"""

import argparse
import contextlib
import csv
import itertools
import json
import math
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import cv2
import gymnasium
import numpy as np
import pyogrio.raw  # noqa: F401  (loaded here, so that the first timing that reads a map does not pay for it)
import pyproj  # noqa: F401
from devkit import Devkit, child_cpu_seconds

import simharness
from simharness.scenarios.navsim.pickles import load_pickle

COMMAND = [sys.executable, "-m", "simharness"]
# A fresh process that has loaded the libraries and kernels on generated scenes, and has read none of the data.
WARM_EVALUATION = """
import json, sys, time, pyogrio.raw, pyproj, simharness
out, options = sys.argv[1], json.loads(sys.argv[2])
simharness.evaluate(out=out + "/warm", policy="constant-velocity", traffic="idm", pdms=True)
simharness.evaluate(out=out + "/warmer", policy="constant-velocity", closed_loop=True, traffic="log")
started = time.process_time()
summary = simharness.evaluate(out=out + "/run", **options)
print(json.dumps(summary | {"cpu_seconds": time.process_time() - started}))
"""
FIRST_SCORE = "import simharness as s; s.score(s.open_scenes()['curve'], [[k, 0, 0] for k in range(1, 9)], {!r})"


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def report(what: str, seconds: float, peer: float | None = None) -> None:
    def shown(value: float) -> str:
        scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "us")
        return f"{value * scale:.3g} {unit}"

    beside = f"{shown(peer)} | {float(f'{peer / seconds:.3g}'):g}x" if peer else " | "
    print(f"| {what} | {shown(seconds)} | {beside} |", flush=True)


def differing_rows(ours: Path, theirs: Path) -> list[str]:
    a, b = ({row["token"]: row for row in csv.DictReader(path.read_text().splitlines())} for path in (ours, theirs))
    cells = [(token, a[token][key], row[key]) for token, row in b.items() for key in list(row)[3:]]
    return sorted({token for token, x, y in cells if x != y and not abs(float(x or "nan") - float(y or "nan")) <= 1e-4})


class Benchmarks:
    def __init__(self, reference: Path, devkit_python: Path | None, work: Path) -> None:
        self.reference, self.devkit_python, self.work = reference, devkit_python, work
        self.more, self.data, self.maps = (reference / "navsim" / name for name in ("more", "data", "data/maps"))
        self.split = work / "splits/more.yaml"
        (work / "splits/scene_filter").mkdir(parents=True)
        self.split.write_text("defaults:\n- scene_filter: more\ndata_split: test\n")
        target = "_target_: navsim.common.dataclasses.SceneFilter\n_convert_: all\n"
        rules = "num_history_frames: 4\nnum_future_frames: 10\nframe_interval: 1\nhas_route: true\n"
        (work / "splits/scene_filter/more.yaml").write_text(target + rules)
        self.where = {"data": str(self.more), "maps": str(self.maps), "split": str(self.split)}

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work))

    def evaluation(self, what: str, peer: tuple[float, Path] | None = None, **options: object) -> dict:
        out = self.folder()
        command = [sys.executable, "-c", WARM_EVALUATION, out, json.dumps({"policy": "constant-velocity"} | options)]
        summary = json.loads(child_cpu_seconds(command)[1])
        scenes = summary["scenes"]
        report(f"{what}, per scene of {scenes}", summary["cpu_seconds"] / scenes, peer and peer[0] / scenes)
        if peer:
            print(f"| rows that differ from the devkit's: {differing_rows(out / 'run/navsim.csv', peer[1])} | | | |")
        return summary

    @cached_property
    def devkit(self) -> tuple[Devkit, tuple[float, Path]] | None:
        """With its one-stage evaluation done."""
        if self.devkit_python is None:
            return None
        devkit = Devkit(self.devkit_python, self.more, self.maps, self.split, self.folder())
        return devkit, devkit.evaluation(two_stage=False)

    def one_stage(self) -> None:
        self.evaluation("`eval`, one stage, from raw logs", self.devkit and self.devkit[1], **self.where)
        summary = self.evaluation("`eval --pdms`", pdms=True, **self.where)
        report("PDMS alone, per scene", summary["pdms_cpu_seconds"] / summary["scenes"])

    def two_stage(self) -> None:
        split, peer = self.data / "splits/navhard_two_stage_mini.yaml", None
        if self.devkit_python:
            peer = Devkit(self.devkit_python, self.data, self.maps, split, self.folder()).evaluation(two_stage=True)
        self.evaluation("`eval`, two stages, from raw files", peer, data=str(self.data), split=str(split))

    def batches(self) -> None:
        vocabulary, scenes = (
            np.load(self.reference / "published/vocabulary_8192.npy"),
            simharness.open_scenes(**self.where),
        )
        tokens = list(scenes)[len(scenes) // 6 :: len(scenes) // 3 + 1]
        for traffic, plans, peers_plans in (
            ("log", vocabulary, vocabulary),
            ("idm", vocabulary[::32], vocabulary[::512]),
        ):
            peer = None
            if self.devkit:
                np.save(self.work / "plans.npy", peers_plans)
                peer = self.devkit[0].seconds_per_plan(self.work / "plans.npy", traffic, tokens)
            for batch in plans, plans[:1]:

                def score_all(batch: np.ndarray = batch, traffic: str = traffic) -> None:
                    for token in tokens:
                        simharness.score(scenes[token], batch, traffic, human_filter=False)

                score_all()
                seconds = cpu_seconds(score_all) / len(tokens) / len(batch)
                report(
                    f"`score`, {traffic} traffic, per plan of {len(batch)}", seconds, peer if len(batch) > 1 else None
                )

    def closed_loop(self) -> None:
        cv2.setNumThreads(1)
        images = [str(min(self.reference.glob(f"cameras/*/*/CAM_{name}0.jpg"))) for name in "LFR"]

        def join_recorded() -> None:
            left, front, right = (cv2.imread(image)[28:-28] for image in images)
            cv2.resize(np.hstack([left[:, 416:-416], front, right[:, 416:-416]]), (2048, 512))

        decoding = min(cpu_seconds(join_recorded) for _ in range(10))
        for traffic, cameras in ("log", "none"), ("idm", "none"), ("idm", "rendered"):
            seconds, steps = self.episodes({"traffic": traffic, "cameras": cameras})
            what = f"`Drive-v0` step, {traffic} traffic, cameras {cameras}"
            report(
                what + " (peer: three JPEGs to a strip)" * (cameras != "none"),
                seconds / steps,
                decoding * (cameras != "none"),
            )

    def episodes(self, options: dict[str, str]) -> tuple[float, int]:
        """Whole episodes, with their resets and scoring."""

        def play(env: gymnasium.Env) -> None:
            for token in env.unwrapped.scenes:
                obs, info = env.reset(options={"token": token})
                while "scores" not in info:
                    obs, *_, info = env.step(np.outer(np.arange(1, 9) / 2, [obs["ego"][-1, 3], 0, 0]))

        play(gymnasium.make("simharness/Drive-v0", **options))
        env = gymnasium.make("simharness/Drive-v0", **options, **self.where)
        return cpu_seconds(lambda: play(env)), 8 * len(env.unwrapped.scenes)

    def inputs(self) -> None:
        """Recorded frames, with the reference data's photographs standing in for the logs' images."""
        cv2.setNumThreads(1)
        data, photographs = self.folder(), sorted(self.reference.glob("cameras/*/*/*.jpg"))
        (data / "navsim_logs").symlink_to(self.more / "navsim_logs")
        where = self.where | {"data": str(data)}
        for log in {scene.log for scene in simharness.open_scenes(**where).values()}:
            shots = (shot for frame in range(len(log.tokens)) for shot in log.shots(frame).values())
            for shot, photograph in zip(shots, itertools.cycle(photographs)):
                shot.image.parent.mkdir(parents=True, exist_ok=True)
                shot.image.symlink_to(photograph)

        def seconds_per_scene(name: str, **options: str) -> float:
            """The median wall time from one finished scene to the next."""
            times: list[float] = []

            def progress(label: str, total: int) -> contextlib.nullcontext:
                times.clear()
                return contextlib.nullcontext(lambda: times.append(time.perf_counter()))

            policy = f"{Path(__file__).with_name('policies.py')}:{name}"
            simharness.evaluate(progress, out=self.folder(), policy=policy, **where, **options)
            return float(np.median(np.diff(times)))

        peer = None
        if self.devkit_python:
            script = Path(__file__).with_name("devkit_inputs.py")
            peer = json.loads(child_cpu_seconds([self.devkit_python, script, data])[1].splitlines()[-1])
        seconds = seconds_per_scene("three_of_32") - seconds_per_scene("blind")
        report("input for an agent that asks for 32 images and reads 3", seconds, peer)
        pairs = [
            (seconds_per_scene("strip", policy_python=sys.executable), seconds_per_scene("strip")) for _ in range(3)
        ]
        report("a scene with a recorded strip, `--policy-python` (peer: without)", *np.median(pairs, axis=0))

    def workers(self) -> None:
        """Wall time of the whole command, on copies of the logs that make about as many scenes as navtest has."""
        logs = self.folder() / "navsim_logs/test"
        logs.mkdir(parents=True)
        for path in self.more.glob("navsim_logs/test/*.pkl"):
            frames = load_pickle(path)
            for copy in range(math.ceil(12_146 / len(simharness.open_scenes(**self.where)))):
                renamed = [f | {"token": f"{f['token']}-{copy}", "log_name": f"{path.stem}-{copy}"} for f in frames]
                (logs / f"{path.stem}-{copy}.pkl").write_bytes(pickle.dumps(renamed))
        for traffic in "log", "idm":
            seconds = []
            for workers in 1, 2:
                options = "--data", logs.parents[1], "--maps", self.maps, "--split", self.split, "--traffic", traffic
                out, started = self.folder(), time.monotonic()
                child_cpu_seconds(
                    [*COMMAND, "eval", *options, "--policy", "constant-velocity", "--workers", workers, "--out", out]
                )
                seconds.append(time.monotonic() - started)
            scenes = json.loads((out / "summary.json").read_text())["scenes"]
            report(f"`eval` of {scenes} scenes, {traffic} traffic, 2 workers (peer: 1 worker), wall", *seconds[::-1])

    def start_up(self) -> None:
        env = os.environ | {"SIMHARNESS_CACHE": str(self.folder())}
        for what, command in [
            ("first compilation, to a first score", [sys.executable, "-c", FIRST_SCORE.format("log")]),
            ("then IDM traffic's", [sys.executable, "-c", FIRST_SCORE.format("idm")]),
            ("warm start, to a first score", [sys.executable, "-c", FIRST_SCORE.format("idm")]),
            ("`simharness --help`", [*COMMAND, "--help"]),
        ]:
            started = time.monotonic()
            child_cpu_seconds(command, env)
            report(f"{what}, wall", time.monotonic() - started)


def main() -> None:
    names = ["one_stage", "two_stage", "batches", "closed_loop", "inputs", "workers", "start_up"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--reference", type=Path, required=True, help="the folder of reference data")
    parser.add_argument("--devkit-python", type=Path, help="an interpreter that can import navsim")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    print("| Work | simharness | Peer | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        benchmarks = Benchmarks(options.reference.resolve(), options.devkit_python, Path(work))
        for name in options.only:
            getattr(benchmarks, name)()


if __name__ == "__main__":
    main()
