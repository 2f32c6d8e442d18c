"""The map of one Argoverse 2 scenario. Its tracks have no height, so all heights are zero."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely import affinity

from simharness.scenarios.clip import LaneType, Streets, check_points
from simharness.scenarios.clips.lane_links import links_between
from simharness.scenarios.clips.outlines import Areas, polygons_of, road_edges_around
from simharness.scenarios.errors import DataError, expecting
from simharness.scenarios.kernels import Array, frozen

_WHAT = "an Argoverse 2 map"
_PAPER_STRETCH_M = 2.0


class ArgoverseMap:
    def __init__(self, path: Path) -> None:
        self._path = path

    def streets(self) -> Streets:
        with expecting(self._path, _WHAT):
            lanes, crossings = self._items("lane_segments"), self._items("pedestrian_crossings")
            lines, ids = [_line(lane["centerline"]) for lane in lanes], np.array([int(lane["id"]) for lane in lanes])
            marks = [
                (lane[f"{s}_lane_mark_type"], lane[f"{s}_lane_boundary"]) for lane in lanes for s in ("left", "right")
            ]
            return Streets(
                lanes=lines,
                lane_ids=ids,
                lane_types=np.array([LaneType.BIKE if x["lane_type"] == "BIKE" else LaneType.STREET for x in lanes]),
                speed_limits=np.full(len(lanes), np.nan),
                successors=links_between(lines, ids, [lane["successors"] for lane in lanes]),
                road_edges=road_edges_around(shapely.union_all(polygons_of(shapely.make_valid(self._drivable)))),
                crosswalks=[_line(crossing["edge1"] + crossing["edge2"][::-1]) for crossing in crossings],
                solid_lines=[_line(points) for mark, points in marks if "SOLID" in mark],
                dashed_lines=[_line(points) for mark, points in marks if "DASH" in mark and "SOLID" not in mark],
            )

    def areas(self) -> Areas:
        with expecting(self._path, _WHAT):
            lanes = self._items("lane_segments")
            rings = [_line(lane["left_lane_boundary"] + lane["right_lane_boundary"][::-1])[:, :2] for lane in lanes]
            in_junction = np.array([bool(lane["is_intersection"]) for lane in lanes])
            return Areas([shapely.Polygon(ring) for ring in rings], in_junction, self._drivable)

    def paper_road_edges(self) -> list[Array]:
        """EP-Diffuser's oddity: it closes gaps by stretching, which moves the edge by up to 1.4 m, and drops holes."""

        def merged(first: shapely.Geometry, second: shapely.Geometry) -> shapely.Geometry:
            return _stretched(_stretched(first, 1).union(_stretched(second, 1)), -1)

        with expecting(self._path, _WHAT):
            if not self._drivable:
                return []
            try:
                parts = shapely.get_parts(functools.reduce(merged, self._drivable))
            except (shapely.errors.GEOSException, ZeroDivisionError) as error:
                raise ValueError(f"its drivable areas cannot be merged as the paper does: {error}") from error
            return [
                shapely.get_coordinates(shapely.force_3d(max(parts, key=shapely.area).exterior), include_z=True)[::-1]
            ]

    @functools.cached_property
    def _content(self) -> Any:
        try:
            return json.loads(self._path.read_bytes())
        except OSError as error:
            raise DataError(f"{self._path} cannot be read: {error.strerror}.") from error

    @functools.cached_property
    def _drivable(self) -> list[shapely.Geometry]:
        return [shapely.Polygon(_line(area["area_boundary"])[:, :2]) for area in self._items("drivable_areas")]

    def _items(self, layer: str) -> list[dict[str, Any]]:
        return list(self._content[layer].values())


def _line(points: Sequence[dict[str, float]]) -> Array:
    return frozen(check_points(np.array([(point["x"], point["y"], 0.0) for point in points], float).reshape(-1, 3)))


def _stretched(shape: shapely.Geometry, sign: int) -> shapely.Geometry:
    west, south, east, north = shape.bounds
    x_factor, y_factor = ((side + sign * _PAPER_STRETCH_M) / side for side in (east - west, north - south))
    return affinity.scale(shape, x_factor, y_factor, origin="centroid")
