"""A scene's route: the logged blocks, repaired so that they start at the ego and connect, and their centerline."""

import functools
import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from simharness.scenarios.errors import DataError
from simharness.scenarios.geometry import corner, to_frame
from simharness.scenarios.kernels import Array
from simharness.scenarios.lane_search import fewest_blocks, shortest_lanes
from simharness.scenarios.paths import fit_to_vertices, make_path, pose_at, project
from simharness.scenarios.polygons import polygons_in_square
from simharness.scenarios.road_map import RoadMap
from simharness.scenarios.scene import LEFT, RIGHT, STRAIGHT, Scene
from simharness.scenarios.vehicle import body_at

_NEARBY_M = 1.0
_ALIGNED_M, _ALIGNED_RAD = 3.0, math.pi / 4
_BLOCKS_BEHIND, _BLOCKS_AHEAD = 15, 30
_LOOP_OVERLAP_M2 = 1.0
_COMMAND_AHEAD_M, _COMMAND_ASIDE_M = 20.0, 2.0


@dataclass(frozen=True, eq=False)
class Route:
    map: RoadMap
    blocks: tuple[int, ...]
    lanes: tuple[int, ...]
    centerline: Array  # a path

    def speed_limit(self, pose: Array) -> float:
        """The limit of the route's lane at a pose, in m/s; NaN where the map has none."""
        return self.map.lanes[
            _lane_at(self.map, self.lanes, pose) if self._limits_differ else self.lanes[0]
        ].speed_limit

    @functools.cached_property
    def _limits_differ(self) -> bool:
        return len(np.unique(self.map.arrays.speed_limits[list(self.lanes)])) > 1


def command_along(centerline: Array, pose: Array) -> int:
    """Where the route goes from here. It does not depend on where the ego points or how far it has drifted."""
    arc = project(centerline, float(pose[0]), float(pose[1]))
    x, y, heading = pose_at(centerline, arc)
    ahead_x, ahead_y, _ = pose_at(centerline, arc + _COMMAND_AHEAD_M)
    _, aside = to_frame(ahead_x - x, ahead_y - y, math.cos(heading), math.sin(heading))
    return LEFT if aside > _COMMAND_ASIDE_M else RIGHT if aside < -_COMMAND_ASIDE_M else STRAIGHT


def find_route(scene: Scene, whole: bool = False) -> Route:
    """The centerline covers NAVSIM's 30 blocks, or with `whole` the entire route."""
    road_map, logged = scene.map, scene.logged_route
    blocks = _repaired(road_map, logged, *_blocks_at(road_map, logged, scene.pose))
    lanes = road_map.lanes_of(blocks)
    if not lanes:
        raise DataError(f"{scene.log.source}: scene {scene.token}: its route has no lanes in the map {road_map.name}.")
    return _route_from(road_map, blocks, _lane_at(road_map, tuple(lanes), scene.pose), whole)


def _blocks_at(road_map: RoadMap, logged: tuple[int, ...], pose: Array) -> tuple[int, frozenset[int]]:
    """The block that the ego most likely drives in, and all that it may be in."""
    x, y, heading = pose.tolist()
    first = len(road_map.lanes)
    near = polygons_in_square(road_map.arrays.polygons, x, y, _NEARBY_M)
    nearby = [polygon - first for polygon in near if 0 <= polygon - first < len(road_map.blocks)]
    nearby = nearby or _nearest_of_each_kind(road_map, shapely.Point(x, y))
    fits = [
        (block, *fit_to_vertices(road_map.baseline(lane), x, y, heading))
        for block in nearby
        for lane in road_map.block_lanes[block]
    ]
    aligned = [fit for fit in fits if fit[1] < _ALIGNED_M and fit[2] < _ALIGNED_RAD]
    best = [fit for fit in aligned if fit[0] in logged] or aligned or fits or [(nearby[0], 0.0, 0.0)]
    return min(best, key=lambda fit: fit[1])[0], frozenset(fit[0] for fit in best)


def _nearest_of_each_kind(road_map: RoadMap, point: shapely.Point) -> list[int]:
    return [blocks[tree.query_nearest(point).min()] for blocks, tree in _block_trees(road_map)]


@functools.lru_cache(maxsize=8)
def _block_trees(road_map: RoadMap) -> list[tuple[list[int], shapely.STRtree]]:
    kinds = [[i for i, block in enumerate(road_map.blocks) if block.is_connector == kind] for kind in (False, True)]
    return [(blocks, shapely.STRtree([road_map.blocks[i].shape for i in blocks])) for blocks in kinds if blocks]


@functools.lru_cache(maxsize=64)
def _repaired(road_map: RoadMap, logged: tuple[int, ...], here: int, maybe_here: frozenset[int]) -> tuple[int, ...]:
    def onward(start: int, goals: list[int]) -> list[int] | None:
        return fewest_blocks(start, goals, lambda block: road_map.blocks[block].successors, _BLOCKS_AHEAD)

    route = list(logged)
    if here not in route:
        if back := fewest_blocks(route[0], maybe_here, lambda b: road_map.blocks[b].predecessors, _BLOCKS_BEHIND):
            route = back[:0:-1] + route
        elif approach := onward(here, route[:3]):
            route = approach + route[route.index(approach[-1]) + 1 :]
    connected = route[:1]
    for block, following in pairwise(route):
        if block not in road_map.blocks[following].predecessors:
            connected += (onward(block, [following]) or [])[1:-1]
        connected.append(following)
    return tuple(dict.fromkeys(_before_loop(road_map, connected)))


def _before_loop(road_map: RoadMap, route: list[int]) -> list[int]:
    """The route up to where it crosses a junction for the second time."""
    passed: list[int] = []
    for position, block in enumerate(route):
        if road_map.blocks[block].is_connector:
            if any(_overlap(road_map, earlier, block) for earlier in passed):
                return route[:position]
            passed.append(block)
    return route


@functools.lru_cache(maxsize=16384)
def _overlap(road_map: RoadMap, first: int, second: int) -> bool:
    a, b = road_map.blocks[first].shape, road_map.blocks[second].shape
    return a.intersects(b) and shapely.make_valid(a).intersection(shapely.make_valid(b)).area > _LOOP_OVERLAP_M2


def _lane_at(road_map: RoadMap, lanes: tuple[int, ...], pose: Array) -> int:
    """Of `lanes`, the best aligned under the rear axle; else the first under the centre; else the nearest."""
    x, y, heading = pose.tolist()
    polygons = road_map.arrays.polygons
    if under_axle := [lane for lane in polygons_in_square(polygons, x, y, 0.0) if lane in lanes]:
        return min(under_axle, key=lambda lane: fit_to_vertices(road_map.baseline(lane), x, y, heading)[1])
    body = body_at(x, y, math.cos(heading), math.sin(heading))
    if under_centre := [lane for lane in polygons_in_square(polygons, body.x, body.y, 0.0) if lane in lanes]:
        return min(under_centre, key=lanes.index)
    outline = shapely.polygons([corner(body, index) for index in range(4)])
    return lanes[int(shapely.distance([road_map.lanes[lane].shape for lane in lanes], outline).argmin())]


@functools.lru_cache(maxsize=16)
def _route_from(road_map: RoadMap, blocks: tuple[int, ...], first_lane: int, whole: bool) -> Route:
    lanes = road_map.lanes_of(blocks)
    ahead = blocks[blocks.index(road_map.lanes[first_lane].block) :]
    goal = ahead[-1] if whole else ahead[:_BLOCKS_AHEAD][-1]
    baselines = [road_map.baseline(lane) for lane in shortest_lanes(road_map, first_lane, set(lanes), goal)]
    x, y, heading = (np.concatenate([baseline[field] for baseline in baselines]) for field in ("x", "y", "heading"))
    return Route(road_map, blocks, tuple(lanes), make_path(x, y, heading))
