"""Logs and maps as NumPy archives: plain arrays and one JSON text, never a pickle."""

import functools
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.lib import format as npy
from numpy.lib import recfunctions

from simharness.scenarios.errors import DataError, expecting
from simharness.scenarios.files import replacing
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.rig import Camera, Relief
from simharness.scenarios.road_map import Block, Lane, RoadMap, Scenery
from simharness.scenarios.scene import Detections, Log, Shot
from simharness.scenarios.tracks import DETECTION, Kind
from simharness.scenarios.vehicle import ego_states, ego_values

_LOG_ARRAYS = ("ego", "detections", *Relief._fields)
_READ_ERRORS = (OSError, EOFError, KeyError, MemoryError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)
LARGEST_BYTES = 2**30  # of one archive's arrays, unpacked

Packed = tuple[Any, dict[str, Array]]  # what goes into the JSON text, and the arrays


def write_archive(path: Path, about: Any, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, about=np.frombuffer(json.dumps(about).encode(), np.uint8), **arrays)


def read_archive(path: Path) -> Packed:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_BYTES:
                raise ValueError(f"it unpacks to more than {LARGEST_BYTES >> 20} MiB")
            arrays = {Path(name).stem: npy.read_array(archive.open(name)) for name in archive.namelist()}
        return json.loads(arrays["about"].tobytes()), arrays
    except _READ_ERRORS as error:
        raise DataError(f"{path} cannot be read: {error}") from error


def pack_logs(logs: Sequence[Log]) -> Packed:
    """Each keeps the calibration of its last frame, and no images."""
    about, arrays = [], {}
    for index, log in enumerate(logs):
        rows, frame_starts, track_ids = log.detections
        about.append(
            {
                "name": log.name,
                "map": log.map_name,
                "synthetic": log.synthetic,
                "tokens": list(log.tokens),
                "times_us": log.times_us.tolist(),
                "commands": list(log.commands),
                "routes": [list(map(str, route)) for route in log.routes],
                "lights": [[(str(lane), bool(red)) for lane, red in frame] for frame in log.lights],
                "cameras": {name: shot.camera for name, shot in log.shots(len(log.tokens) - 1).items()},
                "track_ids": list(track_ids),
                "frame_starts": frame_starts.tolist(),
            }
        )
        arrays[f"ego_{index}"], arrays[f"detections_{index}"] = ego_values(log.ego), rows
        if log.read_relief:
            arrays |= {f"{name}_{index}": values for name, values in log.read_relief()._asdict().items()}
    return about, arrays


def unpack_logs(path: Path, about: Any, arrays: Mapping[str, Array], open_map: Callable[[str], RoadMap]) -> list[Log]:
    with expecting(path, "a file of saved scenes"):
        return [
            _log(path, log, {k: arrays[f"{k}_{index}"] for k in _LOG_ARRAYS if f"{k}_{index}" in arrays}, open_map)
            for index, log in enumerate(about)
        ]


def _log(path: Path, about: Any, arrays: Mapping[str, Array], open_map: Callable[[str], RoadMap]) -> Log:
    ego, rows = arrays["ego"], recfunctions.require_fields(arrays["detections"], DETECTION)
    starts = np.array(about["frame_starts"], np.int64)
    # Kernels do not check their indices.
    in_range = np.isin(rows["track"], range(len(about["track_ids"]))) & np.isin(rows["kind"], list(Kind))
    if not (in_range.all() and (np.diff([0, *starts, len(rows)]) >= 0).all()):
        raise ValueError("its detections do not fit its frames and tracks")
    frames = len(about["tokens"])
    if {len(ego), *(len(about[key]) for key in ("times_us", "commands", "routes"))} != {frames}:
        raise ValueError("its frames are incomplete")
    if not all(np.isfinite(values).all() for values in (ego, rows["x"], rows["y"], rows["heading"])):
        raise ValueError("a pose is not finite")
    relief = Relief(*(arrays[name].astype(np.float64) for name in Relief._fields)) if "heights" in arrays else None
    if relief and [values.shape for values in relief] != [(frames,), (frames, 4), rows.shape]:
        raise ValueError("its heights do not fit its frames and detections")
    detections = Detections(frozen(rows), frozen(starts), about["track_ids"])
    shots = {name: Shot(Camera(*map(tuple, camera))) for name, camera in about["cameras"].items()}
    return Log(
        name=about["name"],
        source=str(path),
        map_name=about["map"],
        tokens=about["tokens"],
        times_us=frozen(np.array(about["times_us"], np.int64)),
        ego=frozen(ego_states(ego)),
        commands=about["commands"],
        routes=about["routes"],
        lights=about["lights"],
        traffic_frames=len(starts) - 1,
        read_map=functools.partial(open_map, about["map"]),
        read_detections=lambda: detections,
        shots=lambda frame: shots,
        synthetic=about["synthetic"],
        read_relief=(lambda: relief) if relief else None,
    )


def pack_map(road_map: RoadMap) -> Packed:
    layers = {
        "lanes": [lane.shape for lane in road_map.lanes],
        "baselines": [shapely.LineString(lane.baseline) for lane in road_map.lanes],
        "blocks": [block.shape for block in road_map.blocks],
        "junctions": road_map.junctions,
        "car_parks": road_map.car_parks,
        **road_map.read_scenery()._asdict(),
    }
    about = {
        "name": road_map.name,
        "lanes": [
            (lane.id, lane.is_connector, lane.block, lane.successors, lane.speed_limit) for lane in road_map.lanes
        ],
        "blocks": [(block.id, block.is_connector, block.successors, block.predecessors) for block in road_map.blocks],
    }
    wkb = {name: shapely.GeometryCollection(list(shapes)).wkb for name, shapes in layers.items()}
    return about, {name: np.frombuffer(content, np.uint8) for name, content in wkb.items()}


def unpack_map(path: Path, about: Any, arrays: Mapping[str, Array]) -> RoadMap:
    def layer(name: str) -> list[shapely.Geometry]:
        with expecting(path, "a saved map"):
            return list(shapely.from_wkb(arrays[name].tobytes(), on_invalid="ignore").geoms)

    with expecting(path, "a saved map"):
        lanes = [
            Lane(name, is_connector, block, tuple(successors), limit, shape, shapely.get_coordinates(line))
            for (name, is_connector, block, successors, limit), shape, line in zip(
                about["lanes"], layer("lanes"), layer("baselines"), strict=True
            )
        ]
        blocks = [
            Block(name, is_connector, tuple(successors), tuple(predecessors), shape)
            for (name, is_connector, successors, predecessors), shape in zip(
                about["blocks"], layer("blocks"), strict=True
            )
        ]
        links = [(n, len(lanes)) for lane in lanes for n in lane.successors]
        links += [(n, len(blocks)) for block in blocks for n in (*block.successors, *block.predecessors)]
        links += [(lane.block, len(blocks)) for lane in lanes if lane.block != -1]
        if not (lanes and all(n in range(count) for n, count in links) and min(len(x.baseline) for x in lanes) > 1):
            raise ValueError("its lanes and blocks do not fit each other")
        areas = layer("junctions"), layer("car_parks")
        return RoadMap(about["name"], lanes, blocks, *areas, lambda: Scenery(*map(layer, Scenery._fields)))
