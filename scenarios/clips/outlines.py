"""Between a road's area and its edges. Waymo's maps have only lines, and NAVSIM's scores need areas."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from simharness.scenarios.clip import Clip
from simharness.scenarios.geometry import wrap_angle
from simharness.scenarios.kernels import Array, frozen

_HALF_LANE_M = 1.8
_EDGE_TOLERANCE_M, _EDGE_SPACING_M = 0.03, 2.0
_OTHER_LEVEL_M, _STEEPEST_SLOPE = 3.5, 0.08
_LANE_END_M = 1.0
_SHARP_TURN_RAD, _LONGEST_TURN_M = 0.8, 60.0


class Areas(NamedTuple):
    lanes: Sequence[shapely.Geometry]  # one for each lane of the streets
    in_junction: Array  # bool, for each lane
    drivable: Sequence[shapely.Geometry]


def polygons_of(shapes: shapely.Geometry | Sequence[shapely.Geometry]) -> Array:
    """Without the lines and points that repairs and unions leave."""
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return parts[shapely.area(parts) > 0]


def road_edges_around(road: shapely.Geometry) -> list[Array]:
    """Closed rings with the road on their left. Each starts at its least vertex, and they are sorted by that."""
    rings = []
    for polygon in polygons_of(road):
        for position, ring in enumerate(shapely.get_rings(polygon)):
            points = shapely.get_coordinates(ring)[:-1][:: 1 if ring.is_ccw == (position == 0) else -1]
            order = np.arange(len(points) + 1) + np.lexsort(points.T[::-1])[0]
            rings.append(frozen(np.pad(points.take(order, axis=0, mode="wrap"), ((0, 0), (0, 1)))))
    return sorted(rings, key=lambda ring: tuple(ring[0]))


def areas_from_lines(clip: Clip) -> Areas:
    streets = clip.streets
    lines = np.array([shapely.LineString(line[:, :2] if len(line) > 1 else None) for line in streets.lanes], object)
    lines = shapely.simplify(lines, _EDGE_TOLERANCE_M)
    in_junction = _crossing(lines) | _turning(streets.lanes, lines) | np.isin(streets.lane_ids, clip.signals["lane_id"])
    ego = clip.states[clip.ego][clip.states["valid"][clip.ego]]
    edges = [edge for edge in streets.road_edges if len(edge) > 1 and _is_level_with(edge, ego)]
    return Areas(shapely.buffer(lines, _HALF_LANE_M, cap_style="flat"), in_junction, [*_road_between(edges)])


def _crossing(lines: Array) -> Array:
    """Lanes that cross another one away from their ends."""
    pairs = shapely.STRtree(lines).query(lines, "crosses")
    meetings = shapely.intersection(*lines[pairs])
    is_midway = (shapely.distance(meetings, shapely.boundary(lines)[pairs]) > _LANE_END_M).all(axis=0)
    return np.isin(np.arange(len(lines)), pairs[0, is_midway])


def _turning(lanes: Sequence[Array], lines: Array) -> Array:
    ends = np.array([(line[1] - line[0], line[-1] - line[-2]) if len(line) > 1 else np.ones((2, 3)) for line in lanes])
    first, last = np.arctan2(*ends.reshape(-1, 2, 3).T[1::-1])
    return (np.abs(wrap_angle(last - first)) > _SHARP_TURN_RAD) & (shapely.length(lines) < _LONGEST_TURN_M)


def _is_level_with(edge: Array, ego: Array) -> bool:
    """Not so for a bridge over the ego's road, or a road under it."""
    x, y, z = (edge[::8, None, axis] - ego[field][::8] for axis, field in enumerate("xyz"))
    return bool((np.abs(z) < _OTHER_LEVEL_M + _STEEPEST_SLOPE * np.hypot(x, y)).all())


def _road_between(edges: Sequence[Array]) -> Array:
    """The edges are open lines, so their points are triangulated, and the triangles on their left are joined."""
    lines = shapely.simplify([shapely.LineString(edge[:, :2]) for edge in edges], _EDGE_TOLERANCE_M)
    lines = shapely.segmentize(lines[shapely.length(lines) > 0], _EDGE_SPACING_M) if edges else []
    points, owners = shapely.get_coordinates(lines, return_index=True)
    if len(points) < 3:
        return np.empty(0, object)
    steps = np.where((owners[1:] == owners[:-1])[:, None], np.diff(points, axis=0), 0.0)
    steps /= np.maximum(np.hypot(*steps.T), 1e-9)[:, None]
    tangents = np.pad(steps, ((1, 0), (0, 0))) + np.pad(steps, ((0, 1), (0, 0)))
    numbered = shapely.multipoints(np.column_stack([points, np.arange(len(points))]))  # the height carries the index
    triangles = shapely.get_parts(shapely.delaunay_triangles(numbered))
    vertices = shapely.get_coordinates(triangles, include_z=True).reshape(-1, 4, 3)[:, :3, 2].astype(np.int64)
    inward = points[vertices].mean(axis=1, keepdims=True) - points[vertices]
    leftward = tangents[vertices, 0] * inward[..., 1] - tangents[vertices, 1] * inward[..., 0]
    is_road = (leftward / np.maximum(np.hypot(*inward.T).T, 1e-9)).sum(axis=1) > 0
    return polygons_of(shapely.make_valid(shapely.coverage_union_all(shapely.force_2d(triangles[is_road]))))
