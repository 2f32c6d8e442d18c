"""Rollouts that were made elsewhere: finds each scenario's in a file or folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from simharness.continuation import npz
from simharness.continuation.futures import Futures, checked_futures
from simharness.continuation.task import Task
from simharness.continuation.waymo_submission import (
    ARCHIVE_SUFFIXES,
    Span,
    read_scenario,
    scenarios_in_submission,
    unpack,
)
from simharness.runs.store import SAMPLES
from simharness.scenarios.errors import DataError, PlanError
from simharness.scenarios.scene_set import file_stamp


class Saved(NamedTuple):
    """One scenario's rollouts."""

    path: Path
    span: Span | None  # in a Waymo submission
    stamp: tuple[int, int]  # of the user's file

    def read(self, task: Task) -> Futures:
        try:
            return checked_futures(
                task, *(read_scenario(self.path, self.span) if self.span else npz.read_npz(self.path))
            )
        except PlanError as error:
            raise DataError(f"{self.path}: {error}") from error
        except ValueError as error:
            raise DataError(f"{self.path}: Scenario {task.clip.name}: {error}.") from error


def find_saved(path: Path, scratch: Path) -> dict[str, Saved]:
    """By scenario id. An archive is unpacked into `scratch`."""
    found: dict[str, Saved] = {}
    for name, saved in _all_saved(path, scratch):
        if found.setdefault(name, saved) is not saved:
            raise DataError(
                f"Scenario {name} has rollouts in both {found[name].path} and {saved.path}. "
                "Keep one, or give each its own --rollouts to pool them as an ensemble."
            )
    if not found:
        raise DataError(
            f"No rollouts in {path}. Expected ID.npz files, or a Waymo submission's *.binproto* or .tar.gz."
        )
    return found


def _all_saved(path: Path, scratch: Path) -> Iterator[tuple[str, Saved]]:
    if path.is_dir():
        folder = path / SAMPLES if (path / SAMPLES).is_dir() else path
        files = sorted({*folder.glob("[!.]*.npz"), *folder.glob("[!.]*.binproto*")})
    elif not path.is_file():
        raise DataError(f"{path}: no such file or folder of rollouts.")
    else:
        files = unpack(path, scratch) if path.name.endswith(ARCHIVE_SUFFIXES) else [path]
    for file in files:
        stamp = file_stamp(file if path.is_dir() else path)
        if file.suffix == ".npz":
            yield npz.scenario_in_npz(file), Saved(file, None, stamp)
        else:
            yield from ((name, Saved(file, span, stamp)) for name, span in scenarios_in_submission(file))
