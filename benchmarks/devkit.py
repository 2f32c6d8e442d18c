"""Runs NAVSIM's unmodified scripts on one core, in an interpreter that has them."""

import json
import os
import resource
import shutil
import subprocess
from functools import cached_property
from pathlib import Path

import numpy as np

_SCRIPTS = "navsim.planning.script"


def child_cpu_seconds(command: list, env: dict[str, str] | None = None) -> tuple[float, str]:
    """A command's CPU time and its output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode:
        raise SystemExit(f"{command} failed:\n{result.stderr[-3000:]}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, result.stdout


class Devkit:
    def __init__(self, python: Path, data: Path, maps: Path, split: Path, work: Path) -> None:
        self.python, self.split, self.work = python, split, work
        # The devkit writes lock files beside the maps.
        maps = shutil.copytree(maps, work / "maps", copy_function=shutil.copyfile)
        for folder, _, _ in os.walk(maps):
            os.chmod(folder, 0o755)
        (work / "config").mkdir()
        (work / "config/train_test_split").symlink_to(split.parent)
        folders = {"OPENSCENE_DATA_ROOT": str(data), "NUPLAN_MAPS_ROOT": str(maps), "NAVSIM_EXP_ROOT": str(work)}
        # Its pinned NumPy inverts matrices wrongly with some of OpenBLAS's newer kernels.
        self.env = os.environ | folders | {"OPENBLAS_CORETYPE": "Haswell", "OMP_NUM_THREADS": "1"}

    def script_seconds(self, name: str, *settings: str) -> float:
        """Without the time that its imports take."""
        options = "--config-dir", self.work / "config", f"train_test_split={self.split.stem}", "worker=sequential"
        whole, _ = child_cpu_seconds([self.python, "-m", f"{_SCRIPTS}.{name}", *options, *settings], self.env)
        return whole - child_cpu_seconds([self.python, "-c", f"import {_SCRIPTS}.{name}"], self.env)[0]

    @cached_property
    def _caching_seconds(self) -> float:
        return self.script_seconds("run_metric_caching")

    @cached_property
    def one_stage(self) -> tuple[float, Path]:
        return self._evaluation("run_pdm_score_one_stage")

    @cached_property
    def two_stage(self) -> tuple[float, Path]:
        return self._evaluation("run_pdm_score")

    def _evaluation(self, script: str) -> tuple[float, Path]:
        """The seconds to cache and to score the constant-velocity agent, and the CSV."""
        seconds = self._caching_seconds + self.script_seconds(script, "experiment_name=run")
        return seconds, next(self.work.glob("run/*/*.csv"))

    def seconds_per_plan(self, plans: np.ndarray, traffic: str, tokens: list[str]) -> float:
        """Warm, from its metric cache, and under log traffic in one batch."""
        assert self._caching_seconds
        np.save(self.work / "plans.npy", plans)
        script = Path(__file__).with_name("devkit_batch.py")
        command = [self.python, script, self.work / "metric_cache", self.work / "plans.npy", traffic, *tokens]
        return json.loads(child_cpu_seconds(command, self.env)[1].splitlines()[-1])
