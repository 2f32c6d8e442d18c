"""What the speed benchmarks share: their data, the peer, timers and the table's rows."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from devkit import Devkit

COMMAND = [sys.executable, "-m", "simharness"]
HERE = Path(__file__).resolve().parent


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float  # of the process and its workers
    peak_mb: float  # of the largest of them


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def usage_of(command: list, env: dict[str, str] | None = None) -> Usage:
    started, process = time.monotonic(), subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=env)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return Usage(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def shown(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def report(what: str, seconds: float, peer: float | None = None) -> None:
    beside = f"{shown(peer)} | {float(f'{peer / seconds:.3g}'):g}x" if peer else " | "
    print(f"| {what} | {shown(seconds)} | {beside} |", flush=True)


class Bench:
    """`where` names the logged scenes of the reference data's `more/`, on which nothing was tuned."""

    def __init__(self, reference: Path, devkit_python: Path | None, large: Path | None, work: Path) -> None:
        self.reference, self.devkit_python, self.large, self.work = reference, devkit_python, large, work
        self.more, self.data, self.maps = (reference / "navsim" / name for name in ("more", "data", "data/maps"))
        self.split = work / "splits/more.yaml"
        (work / "splits/scene_filter").mkdir(parents=True)
        self.split.write_text("defaults:\n- scene_filter: more\ndata_split: test\n")
        target = "_target_: navsim.common.dataclasses.SceneFilter\n_convert_: all\n"
        rules = "num_history_frames: 4\nnum_future_frames: 10\nframe_interval: 1\nhas_route: true\n"
        (work / "splits/scene_filter/more.yaml").write_text(target + rules)
        self.where = {"data": str(self.more), "maps": str(self.maps), "split": str(self.split)}
        self.vocabulary = reference / "published/vocabulary_8192.npy"

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work))

    @property
    def where_options(self) -> list[str]:
        return [f"--{name}={value}" for name, value in self.where.items()]

    @cached_property
    def devkit(self) -> Devkit | None:
        return self.devkit_python and Devkit(self.devkit_python, self.more, self.maps, self.split, self.folder())
