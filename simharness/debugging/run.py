"""A stored run, opened to look into it."""

import difflib
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from simharness.course import Course, Rules
from simharness.debugging.replay import Replay
from simharness.metrics.findings import METRICS
from simharness.runs import store
from simharness.runs.rows import Row, scored_row
from simharness.scenarios.errors import DataError, RunError, SettingError, UnknownSceneError, expecting
from simharness.scenarios.kernels import Array
from simharness.scenarios.opening import PathLike, open_scenes
from simharness.scenarios.saved.scene_file import SUFFIX, read_drive
from simharness.scenarios.scene import Scene
from simharness.scenarios.scene_set import SceneSet, Source, file_stamp, read_source

_SAME = 1e-6
_IF_MOVED = "If the data set has moved, name its place with --data and --maps."


def open_run(path: PathLike, data: PathLike | None = None, maps: PathLike | None = None) -> "Run":
    """A finished run folder or a saved scene. `data` and `maps` are for a data set that has moved since."""
    path = Path(path)
    if path.suffix == SUFFIX and not path.is_dir():
        drive = read_drive(path)
        with expecting(path, "a saved scene"):
            settings = drive["settings"] | {"data": path, "split": None, "maps": None}
            return Run(
                path, {"settings": settings, "protocol": settings["protocol"]}, pa.Table.from_pylist([drive["row"]])
            )
    summary, table = store.read_finished(path)
    if not summary["scored"]:
        raise RunError(f"{path}: its split has no annotations, so it holds plans and no scores.")
    return Run(path, summary, table, data, maps)


class Run:
    """Its stored results need no data set. Its replays do, and each is checked against the stored results."""

    def __init__(
        self,
        path: Path,
        summary: dict[str, Any],
        table: pa.Table,
        data: PathLike | None = None,
        maps: PathLike | None = None,
    ) -> None:
        self.path, self.summary, self.table, self.settings = path, summary, table, summary["settings"]
        self.index = {token: row for row, token in enumerate(table["token"].to_pylist())}
        self._data, self._maps = data, maps

    def __repr__(self) -> str:
        return f"Run({self.path}, {len(self.index)} scenes)"

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @cached_property
    def rules(self) -> Rules:
        return Rules.from_seconds(*(self.settings[key] for key in ("traffic", "horizon", "replan_interval")))

    @cached_property
    def groups(self) -> list[Row]:
        """The rows of groups.parquet; none unless the run has two stages."""
        return store.read_table(self.path / store.GROUPS).to_pylist() if "groups" in self.summary else []

    @cached_property
    def scenes(self) -> SceneSet:
        data, split, maps = (self.settings[key] for key in ("data", "split", "maps"))
        if self._data is not None and not (maps and Path(maps).is_dir()):
            maps = None
        # A split only selects, so the run's scenes are also found without it.
        split = split if split and Path(split).is_file() else None
        try:
            return open_scenes(self._data or data, split, self._maps or maps)
        except DataError as error:
            raise DataError(f"{error} {_IF_MOVED}") from error

    def row(self, token: str) -> Row:
        """All that the run stored of a scene."""
        if token not in self.index:
            alike = [t for t in self.index if t.startswith(token)][:3] or difflib.get_close_matches(token, self.index)
            hint = f" Did you mean {' or '.join(alike)}?" if alike else ""
            raise UnknownSceneError(f"No scene {token!r} in {self.path}.{hint}")
        return self.table.slice(self.index[token], 1).to_pylist()[0]

    def scene(self, token: str) -> Scene:
        return self._find(self.row(token))[0]

    def replay(self, token: str) -> Replay:
        """Drives the stored plans again. Raises a DataError unless that gives the stored results."""
        row = self.row(token)
        if row["failed"]:
            raise SettingError(f"Scene {token} has no drive to replay, as it ended in an error:\n{row['error']}")
        scene, source = self._find(row)
        replay = Replay.of(Course(scene, self.rules.for_scene(scene)), stored_plans(row))
        if difference := first_difference(row, replay):
            raise DataError(
                f"Scene {token} does not replay as {self.path} recorded it: {difference}. "
                f"{scene.log.source}, its map or simharness has changed since the run."
            )
        if row.get("source_stamp") in (None, _stamp(source)):
            return replay
        note = (
            f"{source.path} was changed or copied after the run. The replay gives the run's path, scores and "
            "infractions, but anything that they do not depend on may differ."
        )
        return replace(replay, notes=(note,))

    def _find(self, row: Row) -> tuple[Scene, Source]:
        """The likeliest files first, so that a large data set is not read through."""
        stamp = row.get("source_stamp") or ""

        def unlikeliness(source: Source) -> tuple[bool, bool]:
            stem, own = source.path.stem if source.path else "", self._stamps[source.path]
            return stem != row["log"] and row["token"] not in stem, own.split()[:1] != stamp.split()[:1]

        for source in sorted(self.scenes.sources, key=unlikeliness):
            if scene := read_source(source).scenes.get(row["token"]):
                return scene, source
        raise DataError(f"Scene {row['token']} is no longer in {self.scenes.where}. {_IF_MOVED}")

    @cached_property
    def _stamps(self) -> dict[Path | None, str]:
        return {source.path: _stamp(source) for source in self.scenes.sources}


def stored_plans(row: Row) -> list[Array]:
    return [np.reshape(plan, (-1, 3)) for plan in row["plans"]]


def first_difference(row: Row, replay: Replay) -> str | None:
    """How a replay departs from a stored row. EC is left out: it follows from the paths alone."""
    again = scored_row(replay.scores, "", replay.episode.plans)
    if not _same(row["rollout"], again["rollout"]):
        return "the ego takes another path"
    for column in (f"{kind}_{name}" for kind in ("raw", "human") for name in METRICS[:-1]):
        if column in again and not _same(row[column], again[column]):
            return f"{column} is {again[column]:g}, not {row[column]}"
    for before, now in zip(row["infractions"], again["infractions"]):
        if not all(_same(before[key], now[key]) for key in ("time", "measured", "limit")):
            return f"it finds {now['message']!r} at {now['time']} s, not {before['message']!r} at {before['time']} s"
    return None


def _same(stored: Any, found: Any) -> bool:
    a, b = np.array(stored, np.float64), np.array(found, np.float64)
    return a.shape == b.shape and np.allclose(a, b, 0, _SAME, equal_nan=True)


def _stamp(source: Source) -> str:
    return str(file_stamp(source.path))
