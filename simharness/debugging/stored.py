"""What runs of every kind share: their rows, and the way back from a row to its scene."""

import difflib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from simharness.runs.rows import Row
from simharness.scenarios.errors import DataError, RunError, UnknownSceneError
from simharness.scenarios.opening import PathLike, open_scenes
from simharness.scenarios.scene import Scene
from simharness.scenarios.scene_set import SceneSet, Source, file_stamp, read_source

_SAME = 1e-6
_IF_MOVED = "If the data set has moved, name its place with --data and --maps."


class StoredRun:
    """Its stored results need no data set. Its replays do, and each is checked against the stored results."""

    def __init__(
        self,
        path: Path,
        summary: dict[str, Any],
        table: pa.Table,
        data: PathLike | None = None,
        maps: PathLike | None = None,
    ) -> None:
        if not summary.get("scored", True):
            raise RunError(f"{path}: its scenes have no logged future, so it holds no scores.")
        self.path, self.summary, self.table, self.settings = path, summary, table, summary["settings"]
        self.index = {token: row for row, token in enumerate(table["token"].to_pylist())}
        self._data, self._maps = data, maps

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.path}, {len(self.index)} scenes)"

    @property
    def name(self) -> str:
        return self.path.resolve().name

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
        return self.find(self.row(token))[0]

    def find(self, row: Row) -> tuple[Scene, Source]:
        """The likeliest files are read first, so that a large data set is not read through."""
        size = (row["source_stamp"] or "").split()[:1]

        def unlikeliness(source: Source) -> tuple[bool, bool]:
            stem = source.path.stem if source.path else ""
            return stem != row["log"] and row["token"] not in stem, self._stamps[source.path].split()[:1] != size

        unreadable = ""
        for source in sorted(self.scenes.sources, key=unlikeliness):
            try:
                if scene := read_source(source).scenes.get(row["token"]):
                    return scene, source
            except DataError as error:
                unreadable = unreadable or f"{error} "
        raise DataError(f"Scene {row['token']} is no longer in {self.scenes.where}. {unreadable}{_IF_MOVED}")

    def changed(self, scene: Scene, difference: str) -> DataError:
        return DataError(
            f"Scene {scene.token} does not replay as {self.path} recorded it: {difference}. "
            f"{scene.log.source}, its map or simharness has changed since the run."
        )

    def doubts(self, row: Row, source: Source) -> tuple[str, ...]:
        """About a replay that gave the stored results."""
        if row["source_stamp"] is None or row["source_stamp"].startswith(str(file_stamp(source.path))):
            return ()
        return (
            f"{source.path} was changed or copied after the run. The replay gives the run's results, "
            "but anything that they do not depend on may differ.",
        )

    @cached_property
    def _stamps(self) -> dict[Path | None, str]:
        return {path: str(file_stamp(path)) for path in {source.path for source in self.scenes.sources}}


def is_same(stored: Any, found: Any) -> bool:
    a, b = np.array(stored, np.float64), np.array(found, np.float64)
    return a.shape == b.shape and np.allclose(a, b, 0, _SAME, equal_nan=True)
