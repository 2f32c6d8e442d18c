import csv
import importlib.util
import json
import os
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest

DEVKIT_COLUMNS = {
    "nc": "no_at_fault_collisions",
    "dac": "drivable_area_compliance",
    "ddc": "driving_direction_compliance",
    "tlc": "traffic_light_compliance",
    "ep": "ego_progress",
    "ttc": "time_to_collision_within_bound",
    "lk": "lane_keeping",
    "hc": "history_comfort",
}
COMMAND = [sys.executable, "-m", "simharness"]


def cli(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)


def read_csv(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def summary_of(run):
    return json.loads((run / "summary.json").read_text())


def rows_of(run):
    return {row["token"]: row for row in pq.read_table(run / "scenes.parquet").to_pylist()}


def results_of(run):
    """Comparable with ==, NaN included."""
    scenes = pq.read_table(run / "scenes.parquet").drop_columns(["pdms_seconds"])
    return repr(scenes.to_pylist()), pq.read_table(run / "rollouts.parquet").to_pylist()


def straight(speed, left=0.0, acceleration=0.0, poses=8):
    """A plan that eases `left` metres aside over its first two seconds, and never reverses."""
    times = np.arange(1, poses + 1) * 4 / poses
    moving = np.minimum(times, -speed / acceleration) if acceleration < 0 else times
    x, phase = speed * moving + acceleration * moving**2 / 2, np.pi * np.minimum(times / 2, 1)
    heading = np.arctan2(left * np.sin(phase) * np.pi / 4, max(speed, 1.0))
    return np.column_stack([x, left * (1 - np.cos(phase)) / 2, heading])


def play(env, policy, token):
    """The last step's info, and the rewards."""
    obs, info = env.reset(options={"token": token})
    rewards = []
    while "scores" not in info:
        world = [env.unwrapped.episode.world] if getattr(policy, "privileged", False) else []
        obs, reward, *_, info = env.step(policy(obs, *world))
        rewards.append(reward)
    return info, rewards


def needs(module):
    """An optional package: its tests are skipped without it, except in CI."""
    if importlib.util.find_spec(module) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            f"{module} is not installed; see the `dev` extra"
        )
