"""Times `Drive-v0`, and the input of plug-in policies. `cameras.py` times steps with cameras against their targets."""

import contextlib
import itertools
import json
import sys
import time

import cv2
import gymnasium
import numpy as np
from bench import HERE, Bench, cpu_seconds, report
from devkit import child_cpu_seconds

import simharness
from simharness.course import TRAFFIC_MODELS
from simharness.scenarios.clock import PLAN_POSES

_STRAIGHT = np.outer(np.arange(1, PLAN_POSES + 1) / 2, [1, 0, 0])
_VECTOR_SIZE = 16


def _play(env: gymnasium.Env) -> None:
    for token in env.unwrapped.scenes:
        obs, info = env.reset(options={"token": token})
        while "scores" not in info:
            obs, *_, info = env.step(_STRAIGHT * obs["ego"][-1, 3])


def _play_together(envs: gymnasium.vector.VectorEnv, tokens: list[str]) -> None:
    for first in range(0, len(tokens), _VECTOR_SIZE):
        obs, _ = envs.reset(options={"token": tokens[first : first + _VECTOR_SIZE]})
        for _ in range(PLAN_POSES):
            obs, *_ = envs.step(_STRAIGHT * obs["ego"][:, -1, 3, None, None])


def _unvisited(bench: Bench) -> dict[str, str]:
    """The same scenes under another split's name, so that nothing of them is remembered."""
    folder = bench.folder()
    (folder / f"{folder.name}.yaml").symlink_to(bench.split)
    (folder / "scene_filter").symlink_to(bench.split.parent / "scene_filter")
    return bench.where | {"split": str(folder / f"{folder.name}.yaml")}


def closed_loop(bench: Bench) -> None:
    """Whole episodes, with their logs, resets and scoring, divided by their steps."""
    cv2.setNumThreads(1)
    tokens, peer = list(simharness.open_scenes(**bench.where)), None
    if bench.devkit:  # its reactive scoring of 0.5 s
        peer = (
            bench.devkit.seconds_per_plan(np.outer(np.arange(1, 41) / 2, [1, 0, 0])[None], "idm", tokens[::10])
            / PLAN_POSES
        )
    for traffic in TRAFFIC_MODELS:
        options, steps = {"traffic": traffic, "cameras": "none"}, len(tokens) * PLAN_POSES
        _play(gymnasium.make("simharness/Drive-v0", **options))
        envs = [gymnasium.make("simharness/Drive-v0", **options, **_unvisited(bench)) for _ in range(3)]
        seconds = np.median([cpu_seconds(lambda env=env: _play(env)) for env in envs])
        report(f"`Drive-v0` step, {traffic} traffic", seconds / steps, peer)
        if traffic == "reactive":
            env = envs[-1]
            report("the same, in scenes that were driven before", cpu_seconds(lambda env=env: _play(env)) / steps, peer)
            resets = cpu_seconds(lambda env=env: [env.reset(options={"token": token}) for token in tokens])
            report("`Drive-v0` reset", resets / len(tokens))
    tokens = tokens[: len(tokens) // _VECTOR_SIZE * _VECTOR_SIZE]
    _play(gymnasium.make("simharness/Drive-v0", cameras="rendered"))
    for cameras in "none", "rendered":
        envs = gymnasium.make_vec("simharness/Drive-v0", _VECTOR_SIZE, cameras=cameras, **_unvisited(bench))
        seconds = cpu_seconds(lambda envs=envs: _play_together(envs, tokens)) / len(tokens) / PLAN_POSES
        report(f"a step of one of {_VECTOR_SIZE} vector environments, cameras {cameras}", seconds)


def inputs(bench: Bench) -> None:
    """Recorded frames, with the reference data's photographs standing in for the logs' images."""
    cv2.setNumThreads(1)
    data, photographs = bench.folder(), sorted(bench.reference.glob("cameras/*/*/*.jpg"))
    (data / "navsim_logs").symlink_to(bench.more / "navsim_logs")
    where = bench.where | {"data": str(data)}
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

        policy = f"{HERE / 'policies.py'}:{name}"
        simharness.evaluate(progress, out=bench.folder(), policy=policy, **where, **options)
        return float(np.median(np.diff(times)))

    peer = None
    if bench.devkit_python:
        script = HERE / "devkit_inputs.py"
        peer = json.loads(child_cpu_seconds([bench.devkit_python, script, data])[1].splitlines()[-1])
    seconds = seconds_per_scene("three_of_32") - seconds_per_scene("blind")
    report("input for an agent that asks for 32 images and reads 3", seconds, peer)
    pairs = [(seconds_per_scene("strip", policy_python=sys.executable), seconds_per_scene("strip")) for _ in range(3)]
    report("a scene with a recorded strip, `--policy-python` (peer: without)", *np.median(pairs, axis=0))
