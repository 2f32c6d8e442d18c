"""A stored run of continuations, whose samples can be scored again."""

from pathlib import Path
from typing import NamedTuple

from simharness.continuation import npz
from simharness.continuation.futures import Futures, checked_futures
from simharness.continuation.scores import ContinuationScores, score_futures
from simharness.continuation.task import Task
from simharness.debugging.run import Run, open_run
from simharness.debugging.stored import StoredRun, is_same
from simharness.runs import store
from simharness.scenarios.errors import RunError
from simharness.scenarios.opening import PathLike


class Fan(NamedTuple):
    """A scene's samples."""

    task: Task
    futures: Futures
    scores: ContinuationScores
    notes: tuple[str, ...]


class SampledRun(StoredRun):
    """Of `simharness continue`."""

    def fan(self, token: str) -> Fan:
        """Raises a DataError unless the stored samples give the stored scores."""
        if not self.settings["keep_rollouts"]:
            raise RunError(f"{self.path} was run with --no-keep-rollouts, so it has only scores.")
        row = self.row(token)
        scene, source = self.find(row)
        task = Task.of(scene, self.summary["protocol"])
        futures = checked_futures(task, *npz.read_npz(npz.path_in_run(self.path, token)))
        scores = score_futures(task, futures)
        for name, value in scores.as_dict().items():
            if not is_same(row[name], value):
                raise self.changed(scene, f"{name} is {value:g}, not {row[name]}")
        return Fan(task, futures, scores, self.doubts(row, source))


def open_any_run(path: Path, data: PathLike | None = None, maps: PathLike | None = None) -> Run | SampledRun:
    if path.is_dir() and (summary := store.read_finished_summary(path)).get("kind") == store.CONTINUATION:
        return SampledRun(path, summary, store.read_table(path / store.SCENES), data, maps)
    return open_run(path, data, maps)
