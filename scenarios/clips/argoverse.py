"""Argoverse 2's motion forecasting set: a folder for each scenario, with its tracks and its map."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simharness.scenarios.clip import SIGNAL, SIZE_FIELDS, AgentType, Clip, check_states, new_states
from simharness.scenarios.clips.argoverse_map import ArgoverseMap
from simharness.scenarios.clips.clip_log import scene_of
from simharness.scenarios.clips.id_lists import IdList
from simharness.scenarios.errors import DataError, expecting
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.scene_set import CLIP_BYTES, Content, Source

EGO_NAME, EGO_ID = "AV", 0
_PREFIX, _SUFFIX = "scenario_", ".parquet"
_LAST_OBSERVED_STEP = 49
_SCORED_CATEGORY = 2  # the focal track has 3
_MOTION = {"x": "position_x", "y": "position_y", "heading": "heading", "vx": "velocity_x", "vy": "velocity_y"}
_TEXT_COLUMNS = ["track_id", "object_type", "city"]
_COLUMNS = [*_TEXT_COLUMNS, "object_category", "timestep", *_MOTION.values()]
# The data set has no sizes. These lengths, widths and heights are EP-Diffuser's.
_TYPES = {
    "vehicle": (AgentType.VEHICLE, 4.8, 2.0, 1.0),
    "bus": (AgentType.VEHICLE, 12.0, 2.5, 2.5),
    "pedestrian": (AgentType.PEDESTRIAN, 0.6, 0.6, 1.7),
    **dict.fromkeys(("cyclist", "motorcyclist"), (AgentType.CYCLIST, 2.0, 0.6, 1.7)),
    **dict.fromkeys(("static", "background", "construction", "riderless_bicycle"), (AgentType.OTHER, 0.5, 0.5, 1.0)),
    "unknown": (AgentType.UNSET, 0.5, 0.5, 1.0),
}


def is_scenario_file(path: Path) -> bool:
    return path.name.startswith(_PREFIX) and path.name.endswith(_SUFFIX)


def argoverse_sources(files: Sequence[Path], wanted: IdList | None) -> dict[str, Source]:
    """By scenario id, which the files' names give away."""
    sources: dict[str, Source] = {}
    for source in map(_Scenario, files):
        if wanted is None or source.name in wanted.ids:
            sources.setdefault(source.name, source)
    return sources


@dataclass(frozen=True)
class _Scenario:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name.removeprefix(_PREFIX).removesuffix(_SUFFIX)

    @property
    def _map_path(self) -> Path:
        return self.path.with_name(f"log_map_archive_{self.name}.json")

    def read(self) -> Content:
        town = ArgoverseMap(self._map_path)
        with expecting(self.path, "an Argoverse 2 scenario"):
            table = self._table()
            clip, city = self._clip(table, town), table["city"][0].as_py()
        # The recording vehicle's position is its rear axle's: it does not slip sideways in turns.
        scene = scene_of(clip, city, _LAST_OBSERVED_STEP, 0.0, town.areas)
        return Content({self.name: scene}, kept_bytes=CLIP_BYTES)

    def check_map(self, name: str) -> None:
        if not self._map_path.is_file():
            raise DataError(f"{self._map_path} is missing.")

    def _table(self) -> pa.Table:
        try:
            with pq.ParquetFile(self.path, read_dictionary=_TEXT_COLUMNS) as file:
                table = file.read(_COLUMNS, use_threads=False)
        except (OSError, pa.ArrowException) as error:
            raise DataError(f"{self.path} cannot be read: {error}") from error
        for name in _COLUMNS:
            if name not in table.column_names:
                raise KeyError(name)
            if table[name].null_count or not len(table):
                raise ValueError(f"the column {name} has gaps")
        return table

    def _clip(self, table: pa.Table, town: ArgoverseMap) -> Clip:
        names, rows = _categories(table["track_id"])
        type_names, type_rows = _categories(table["object_type"])
        if unknown := set(type_names) - set(_TYPES):
            raise ValueError(f"the object type {min(unknown)!r} is unknown")
        ids = np.array([EGO_ID if name == EGO_NAME else int(name) for name in names])
        if EGO_ID not in ids:
            raise KeyError("track AV")
        first_rows = np.unique(rows, return_index=True)[1]
        types, *sizes = np.array([_TYPES[name] for name in type_names])[type_rows[first_rows]].T
        steps = table["timestep"].to_numpy()
        if steps.min() < 0:
            raise ValueError("a timestep is negative")
        states = new_states(len(ids), int(steps.max()) + 1)
        states["valid"][rows, steps] = True
        for field, column in _MOTION.items():
            states[field][rows, steps] = table[column].to_numpy()
        for field, size in zip(SIZE_FIELDS, sizes):
            states[field] = size[:, None]
        check_states(ids, states)
        return Clip(
            name=self.name,
            source=str(self.path),
            data_set="av2",
            ids=ids,
            types=types.astype(np.int64),
            states=frozen(states),
            ego=ids.tolist().index(EGO_ID),
            to_predict=np.flatnonzero(table["object_category"].to_numpy()[first_rows] >= _SCORED_CATEGORY),
            signals=frozen(np.zeros(0, SIGNAL)),
            read_streets=town.streets,
            read_paper_road_edges=functools.cache(town.paper_road_edges),
        )


def _categories(column: pa.ChunkedArray) -> tuple[list[str], Array]:
    """The distinct values as text, sorted, and each row's index into them."""
    coded = column.dictionary_encode().unify_dictionaries().combine_chunks()
    used, rows = np.unique(coded.indices.to_numpy(), return_inverse=True)
    names, order = np.unique(np.array(coded.dictionary.to_pylist(), str)[used], return_inverse=True)
    return names.tolist(), order[rows]
