"""What there is to draw around a place."""

import functools

import numpy as np
import shapely

from simharness.scenarios.kernels import Array
from simharness.scenarios.polygons import polygons_in_square
from simharness.scenarios.road_map import CONNECTOR, DRIVABLE, LANE, RoadMap


def surroundings(road_map: RoadMap, x: float, y: float, half_side: float) -> dict[str, Array]:
    """The shapes that reach into a square: the layers of Scenery, `road` and `lanes`. Connectors count as paved."""
    window = shapely.box(x - half_side, y - half_side, x + half_side, y + half_side)
    layers = {name: tree.geometries[tree.query(window)] for name, tree in _scenery(road_map).items()}
    near = np.array(polygons_in_square(road_map.arrays.polygons, x, y, half_side), np.int64)

    def with_role(role: int) -> Array:
        return np.array([_shape(road_map, polygon) for polygon in near[road_map.arrays.roles[near] & role > 0]], object)

    paved = np.concatenate([layers["paved"], with_role(CONNECTOR)])
    return layers | {"paved": paved, "road": with_role(DRIVABLE), "lanes": with_role(LANE)}


def _shape(road_map: RoadMap, polygon: int) -> shapely.Geometry:
    """`road_map.shapes` would unpack the whole city."""
    for parts in road_map.lanes, road_map.blocks, road_map.junctions:
        if polygon < len(parts):
            return getattr(parts[polygon], "shape", parts[polygon])
        polygon -= len(parts)
    return road_map.car_parks[polygon]


@functools.lru_cache(maxsize=4)
def _scenery(road_map: RoadMap) -> dict[str, shapely.STRtree]:
    return {name: shapely.STRtree(shapes) for name, shapes in road_map.read_scenery()._asdict().items()}
