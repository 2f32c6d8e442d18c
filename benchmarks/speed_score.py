"""Times `score` and `label`."""

import functools
import time

import numpy as np
from bench import COMMAND, Bench, cpu_seconds, report, usage_of

import simharness
from simharness.course import TRAFFIC_MODELS

_PEERS_BATCHES = {("log", 8192): 1, ("idm", 256): 16}  # of which the devkit scores every nth plan


def batches(bench: Bench) -> None:
    """On three prepared scenes, without the human filter."""
    vocabulary, scenes = np.load(bench.vocabulary), simharness.open_scenes(**bench.where)
    tokens = list(scenes)[len(scenes) // 6 :: len(scenes) // 3 + 1]

    def score_all(plans: np.ndarray, traffic: str, workers: int | None = 1) -> None:
        for token in tokens:
            simharness.score(scenes[token], plans, traffic, human_filter=False, workers=workers)

    for traffic in TRAFFIC_MODELS:
        score_all(vocabulary[:1], traffic)
        for count in 1, 64, 256, 8192:
            plans, peer = vocabulary[:: len(vocabulary) // count], None
            if bench.devkit and (nth := _PEERS_BATCHES.get((traffic, count))):
                peer = bench.devkit.seconds_per_plan(plans[::nth], traffic, tokens)
            seconds = min(
                cpu_seconds(functools.partial(score_all, plans, traffic)) for _ in range(1 + 512 // (count + 99))
            )
            report(f"`score`, {traffic} traffic, per plan of {count}", seconds / len(tokens) / count, peer)

    walls = []
    for workers in None, 1:
        started = time.perf_counter()
        score_all(vocabulary, "log", workers)
        walls.append((time.perf_counter() - started) / len(tokens))
    report("`score` of 8192 plans on all cores (peer: on one), wall", *walls)


def labelling(bench: Bench) -> None:
    options = *bench.where_options, "--plans", bench.vocabulary, "--out", bench.folder(), "--workers", 1
    scenes, usage = len(simharness.open_scenes(**bench.where)), usage_of([*COMMAND, "label", *options])
    report(f"`label` with 8192 plans, per scene of {scenes}, start-up included", usage.cpu_s / scenes)
