"""Reads nuPlan's GeoPackage maps."""

import functools
import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from simharness.scenarios.errors import DataError, expecting
from simharness.scenarios.map_cache import kept_map, release_pages
from simharness.scenarios.navsim.geopackage import GeoPackage, Layer, open_geopackage
from simharness.scenarios.road_map import Block, Lane, RoadMap, Scenery

_INDEX_FILE = "nuplan-maps-v1.0.json"
_RENAMED = {"las_vegas": "us-nv-las-vegas-strip"}
_DASHED, _SOLID = 0, 2  # boundary_type_fid
_STOP_SIGN, _TRAFFIC_LIGHT = 1, 2  # stop_polygon_type_fid; the other kinds are not painted


def map_file(maps: Path, name: str) -> tuple[Path, int]:
    """The GeoPackage of a city, in the version that nuPlan's index names, and when it was changed."""
    index = os.path.join(maps, _INDEX_FILE)
    try:
        path = _indexed_file(index, os.stat(index).st_mtime_ns, _RENAMED.get(name, name))
        return path, os.stat(path).st_mtime_ns
    except (FileNotFoundError, NotADirectoryError) as error:
        advice = " Name the folder of nuPlan's maps with --maps or NUPLAN_MAPS_ROOT." * (error.filename == index)
        raise DataError(f"{error.filename} is missing.{advice}") from error


@functools.lru_cache(maxsize=16)
def _indexed_file(index: str, _modified: int, name: str) -> Path:
    with expecting(index, f"an index with the map {name}"):
        return Path(index).parent / name / str(json.loads(Path(index).read_bytes())[name]["version"]) / "map.gpkg"


def open_map(maps: Path, name: str) -> RoadMap:
    release_pages()  # this is called once for each log
    return _open_map(*map_file(maps, name))


@functools.lru_cache(maxsize=4)
def _open_map(path: Path, _modified: int) -> RoadMap:
    return kept_map(path, _read_map, functools.partial(_read_scenery, path))


def _read_map(path: Path) -> RoadMap:
    with expecting(path, "a nuPlan map"), open_geopackage(path) as file:
        groups = file.layer("lane_groups_polygons")
        links = file.layer("lane_group_connectors", "from_lane_group_fid", "to_lane_group_fid")
        group_index, link_index = _numbered(groups.fids, 0), _numbered(links.fids, len(groups.fids))
        successors, predecessors = _connect(group_index, link_index, *links.columns)
        blocks = [
            Block(str(fid), index >= len(groups.fids), tuple(successors[index]), tuple(predecessors[index]), shape)
            for index, (fid, shape) in enumerate(zip(groups.fids + links.fids, [*groups.shapes, *links.shapes]))
        ]
        return RoadMap(
            path.parents[1].name,
            _read_lanes(file, group_index, link_index),
            blocks,
            list(file.layer("intersections").shapes),
            list(file.layer("carpark_areas").shapes),
            functools.partial(_read_scenery, path),
        )


def _numbered(fids: list[int], first: int) -> dict[float, int]:
    return {fid: first + index for index, fid in enumerate(fids)}


def _connect(
    nodes: dict[float, int], links: dict[float, int], origins: list[float], destinations: list[float]
) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
    """Successors and predecessors in a graph where nodes and links alternate, in the file's order."""
    successors, predecessors = defaultdict(list), defaultdict(list)
    for link, origin, destination in zip(links.values(), origins, destinations):
        for before, after in (nodes.get(origin), link), (link, nodes.get(destination)):
            if before is not None and after is not None:
                successors[before].append(after)
                predecessors[after].append(before)
    return successors, predecessors


def _read_lanes(file: GeoPackage, group_index: dict[float, int], link_index: dict[float, int]) -> list[Lane]:
    lanes = file.layer("lanes_polygons", "lane_group_fid", "speed_limit_mps")
    connectors = file.layer(
        "lane_connectors", "lane_group_connector_fid", "speed_limit_mps", "exit_lane_fid", "entry_lane_fid"
    )
    outlines = file.layer("gen_lane_connectors_scaled_width_polygons", "lane_connector_fid")
    baselines = file.layer("baseline_paths", "lane_fid", "lane_connector_fid")
    ends = np.cumsum(shapely.get_num_coordinates(baselines.shapes))
    points = np.split(shapely.get_coordinates(baselines.shapes), ends[:-1])
    baseline_of = [dict(zip(fids, points)) for fids in baselines.columns]
    shape_of: list[dict[Any, shapely.Geometry]] = [
        dict(zip(lanes.fids, lanes.shapes)),
        dict(zip(outlines.columns[0], outlines.shapes)),
    ]
    # The devkit fails on a lane without an outline or a baseline, so no scene that it scores comes near one.
    lanes, connectors = (
        layer.only([fid in baseline_of[kind] and fid in shape_of[kind] for fid in layer.fids])
        for kind, layer in enumerate((lanes, connectors))
    )
    if not lanes.fids:
        raise ValueError("it has no lane with a baseline path")
    lane_index, connector_index = _numbered(lanes.fids, 0), _numbered(connectors.fids, len(lanes.fids))
    successors, _ = _connect(lane_index, connector_index, *connectors.columns[2:])

    result: list[Lane] = []
    for is_connector, layer, block_index in (False, lanes, group_index), (True, connectors, link_index):
        for fid, group, limit in zip(layer.fids, *layer.columns[:2]):
            links = block_index.get(group, -1), tuple(successors[len(result)])
            geometry = shape_of[is_connector][fid], baseline_of[is_connector][fid]
            result.append(Lane(str(fid), is_connector, *links, limit, *geometry))
    return result


def _read_scenery(path: Path) -> Scenery:
    def of_types(layer: Layer, *types: int) -> list[shapely.Geometry]:
        return list(layer.shapes[np.isin(layer.columns[0], types)])

    with expecting(path, "a nuPlan map"), open_geopackage(path) as file:
        boundaries = file.layer("boundaries", "boundary_type_fid")
        return Scenery(
            paved=list(file.layer("generic_drivable_areas").shapes),
            walkways=list(file.layer("walkways").shapes),
            crosswalks=list(file.layer("crosswalks").shapes),
            stop_lines=of_types(file.layer("stop_polygons", "stop_polygon_type_fid"), _STOP_SIGN, _TRAFFIC_LIGHT),
            solid_lines=of_types(boundaries, _SOLID),
            dashed_lines=of_types(boundaries, _DASHED),
        )
