"""A stored run of a policy, whose drives can be replayed."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from simharness.course import Course, Rules
from simharness.debugging.replay import Replay
from simharness.debugging.stored import StoredRun, is_same
from simharness.metrics.findings import METRICS
from simharness.runs import store
from simharness.runs.rows import Row, scored_row
from simharness.runs.tables import ROW_SCHEMA, with_columns
from simharness.scenarios.errors import RunError, SettingError, expecting
from simharness.scenarios.kernels import Array
from simharness.scenarios.opening import PathLike
from simharness.scenarios.saved.scene_file import SUFFIX, read_drive

SAVED_SETTINGS = ("protocol", "traffic", "cameras", "horizon", "replan_interval")


def open_run(path: PathLike, data: PathLike | None = None, maps: PathLike | None = None) -> "Run":
    """A finished run folder or a saved scene. `data` and `maps` are for a data set that has moved since."""
    path = Path(path)
    if path.suffix == SUFFIX and not path.is_dir():
        return _saved_run(path)
    if store.read_finished_summary(path).get("kind") == store.CONTINUATION:
        raise RunError(f"{path} holds continuations. See a scene with `simharness report RUN --scene TOKEN`.")
    return Run(path, *store.read_finished(path), data, maps)


def _saved_run(path: Path) -> "Run":
    drive = read_drive(path)
    with expecting(path, "a saved scene"):
        row, settings = drive["row"], {key: drive["settings"][key] for key in SAVED_SETTINGS}
        columns = {name: pa.array([row[name]], pa.float64()) for name in (*METRICS, "epdms", "epdms_pre_fix", "pdms")}
        columns["previous_token"] = pa.array([row.get("previous_token")], pa.string())
        table = with_columns(pa.Table.from_pylist([row], ROW_SCHEMA), columns)
    settings |= {"data": path, "split": None, "maps": None}
    return Run(path, {"settings": settings, "protocol": settings["protocol"]}, table)


class Run(StoredRun):
    """Of `simharness eval`."""

    @cached_property
    def rules(self) -> Rules:
        return Rules.from_seconds(*(self.settings[key] for key in ("traffic", "horizon", "replan_interval")))

    @cached_property
    def groups(self) -> list[Row]:
        """The rows of groups.parquet; none unless the run has two stages."""
        return store.read_table(self.path / store.GROUPS).to_pylist() if "groups" in self.summary else []

    def replay(self, token: str) -> Replay:
        """Drives the stored plans again. Raises a DataError unless that gives the stored results."""
        row = self.row(token)
        if row["failed"]:
            raise SettingError(f"Scene {token} has no drive to replay, as it ended in an error:\n{row['error']}")
        scene, source = self.find(row)
        replay = Replay.of(Course(scene, self.rules.for_scene(scene)), stored_plans(row))
        if difference := first_difference(row, replay):
            raise self.changed(scene, difference)
        return replace(replay, notes=self.doubts(row, source))


def stored_plans(row: Row) -> list[Array]:
    return [np.reshape(plan, (-1, 3)) for plan in row["plans"]]


def first_difference(row: Row, replay: Replay) -> str | None:
    """How a replay departs from a stored row. EC is left out: it follows from the paths alone."""
    again = scored_row(replay.scores, "", replay.episode.plans)
    if not is_same(row["rollout"], again["rollout"]):
        return "the ego takes another path"
    for column in (f"{kind}_{name}" for kind in ("raw", "human") for name in METRICS[:-1]):
        if column in again and not is_same(row[column], again[column]):
            return f"{column} is {again[column]:g}, not {row[column]}"
    for before, now in zip(row["infractions"], again["infractions"]):
        if not all(is_same(before[key], now[key]) for key in ("time", "measured", "limit")):
            return f"it finds {now['message']!r} at {now['time']} s, not {before['message']!r} at {before['time']} s"
    return None
