"""Where the map has lanes. Whatever stands there is annotated, so there is no scenery to look for."""

import functools
import math

import cv2
import numpy as np
import shapely

from simharness.scenarios.kernels import Array, inline_rule
from simharness.scenarios.polygons import polygons_in_square
from simharness.scenarios.road_map import RoadMap

_PIXEL_M, _REACH_PX, _TILE_PX = 0.75, 128, 384


def lanes_around(road_map: RoadMap, pose: Array) -> Array:
    """A mask for `is_on_lane`, in the vehicle's frame."""
    x, y, cos, sin = pose[0] / _PIXEL_M, pose[1] / _PIXEL_M, math.cos(pose[2]), math.sin(pose[2])
    column, row = round(x / _TILE_PX), round(y / _TILE_PX)
    x, y = x - (column - 1) * _TILE_PX, y - (row - 1) * _TILE_PX
    to_tile = np.array([[cos, -sin, x - _REACH_PX * (cos - sin)], [sin, cos, y - _REACH_PX * (cos + sin)]])
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(_tile(road_map, column, row), to_tile, (2 * _REACH_PX, 2 * _REACH_PX), flags=flags)


@inline_rule
def is_on_lane(lanes: Array, x: float, y: float) -> bool:
    column, row = x / _PIXEL_M + _REACH_PX + 0.5, y / _PIXEL_M + _REACH_PX + 0.5
    return min(column, row) >= 0 and max(column, row) < 2 * _REACH_PX and lanes[int(row), int(column)] > 0


@functools.lru_cache(maxsize=16)
def _tile(road_map: RoadMap, column: int, row: int) -> Array:
    corner, side = (np.array([column, row]) - 1) * _TILE_PX, _TILE_PX * _PIXEL_M
    polygons = polygons_in_square(road_map.arrays.polygons, column * side, row * side, side)
    near = np.array([road_map.lanes[lane].shape for lane in polygons if lane < len(road_map.lanes)], object)
    mask = np.zeros((2 * _TILE_PX, 2 * _TILE_PX), np.uint8)
    for outline in shapely.get_exterior_ring(shapely.get_parts(near)):
        cv2.fillPoly(mask, [np.rint(shapely.get_coordinates(outline) / _PIXEL_M - corner).astype(np.int32)], (1,))
    return cv2.erode(mask, np.ones((3, 3), np.uint8))
