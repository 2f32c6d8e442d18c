"""Builds small maps from two-way roads and junctions between their ends. Traffic keeps to the right."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import shapely

from simharness.scenarios.geometry import wrap_angle
from simharness.scenarios.kernels import Array
from simharness.scenarios.paths import make_path, shifted_left
from simharness.scenarios.road_map import Block, Lane, RoadMap, Scenery

LANE_M = 3.6
_POINT_EVERY_M = 0.5
_WALKWAY_M = 2.5
_CROSSWALK_M = 3.0
_FIRST_LANE_ID, _FIRST_BLOCK_ID = 1000, 2000


class Road(NamedTuple):
    middle: Array  # a path
    forward: int  # the block that runs along it
    backward: int


def course_line(x: float, y: float, heading: float, *pieces: tuple[float, float]) -> Array:
    """A path from a pose, through pieces that each have a length and a curvature."""
    bends = np.concatenate([np.full(round(length / _POINT_EVERY_M), bend) for length, bend in pieces])
    directions = heading + np.cumsum(bends * _POINT_EVERY_M) - bends * _POINT_EVERY_M / 2
    steps = np.column_stack([np.cos(directions), np.sin(directions)]) * _POINT_EVERY_M
    return make_path(*np.cumsum([(x, y), *steps], axis=0).T)


def _points(path: Array) -> Array:
    return np.column_stack([path["x"], path["y"]])


def _band(path: Array, left: float, right: float) -> shapely.Polygon:
    return shapely.Polygon([*_points(shifted_left(path, left)), *_points(shifted_left(path, right))[::-1]])


def _reversed(path: Array) -> Array:
    return make_path(path["x"][::-1], path["y"][::-1])


class Town:
    def __init__(self, name: str, speed_limit: float) -> None:
        self._name, self._speed_limit = name, speed_limit
        self.lanes: list[Lane] = []
        self.blocks: list[Block] = []
        self.links: dict[tuple[int, int], int] = {}  # the connecting block from one block to another
        self._junctions: list[shapely.Geometry] = []
        self._scenery: dict[str, list[shapely.Geometry]] = {layer: [] for layer in Scenery._fields}

    def road(self, middle: Array, lanes: int) -> Road:
        """Each way has `lanes` lanes, counted from the middle."""
        blocks = []
        for way in middle, _reversed(middle):
            baselines = [shifted_left(way, -(lane + 0.5) * LANE_M) for lane in range(lanes)]
            blocks.append(self._add_block(baselines, _band(way, 0.0, -lanes * LANE_M), is_connector=False))
            self._scenery["walkways"].append(_band(way, -lanes * LANE_M, -lanes * LANE_M - _WALKWAY_M))
            for lane in range(1, lanes):
                self._scenery["dashed_lines"].append(shapely.LineString(_points(shifted_left(way, -lane * LANE_M))))
        self._scenery["solid_lines"].append(shapely.LineString(_points(middle)))
        return Road(middle, *blocks)

    def crosswalk(self, road: Road, at_m: float) -> None:
        part = road.middle[np.abs(road.middle["arc"] - at_m) <= _CROSSWALK_M / 2]
        width = len(self.lanes_of(road.forward)) * LANE_M
        self._scenery["crosswalks"].append(_band(part, width, -width))

    def junction(self, roads: list[Road]) -> None:
        """Join roads that all start at the junction and have equally many lanes."""
        first = len(self.blocks)
        for origin, destination in itertools.permutations(roads, 2):
            pairs = list(zip(self.lanes_of(origin.backward), self.lanes_of(destination.forward)))
            curves = [_curve(self.lanes[before].baseline, self.lanes[after].baseline) for before, after in pairs]
            shape = shapely.union_all([_band(curve, LANE_M / 2, -LANE_M / 2).buffer(0.01) for curve in curves])
            link = self.links[origin.backward, destination.forward] = self._add_block(curves, shape, is_connector=True)
            self._join_blocks(origin.backward, link)
            self._join_blocks(link, destination.forward)
            for (before, after), connector in zip(pairs, self.lanes_of(link)):
                self._join_lanes(before, connector)
                self._join_lanes(connector, after)
        self._junctions.append(shapely.multipolygons([block.shape for block in self.blocks[first:]]).convex_hull)
        for road in roads:
            self._scenery["stop_lines"].append(_band(road.middle[:2], len(self.lanes_of(road.forward)) * LANE_M, 0.0))

    def lanes_of(self, block: int) -> list[int]:
        return [index for index, lane in enumerate(self.lanes) if lane.block == block]

    def line_through(self, blocks: list[int], lane: int) -> Array:
        """The path along one lane of consecutive blocks."""
        parts = [self.lanes[self.lanes_of(block)[lane]].baseline for block in blocks]
        return make_path(*np.concatenate([parts[0], *(part[1:] for part in parts[1:])]).T)

    def road_map(self) -> RoadMap:
        return RoadMap(self._name, self.lanes, self.blocks, self._junctions, [], lambda: Scenery(**self._scenery))

    def _add_block(self, baselines: list[Array], shape: shapely.Geometry, is_connector: bool) -> int:
        block = len(self.blocks)
        self.blocks.append(Block(str(_FIRST_BLOCK_ID + block), is_connector, (), (), shape))
        for baseline in baselines:
            name, outline = str(_FIRST_LANE_ID + len(self.lanes)), _band(baseline, LANE_M / 2, -LANE_M / 2)
            self.lanes.append(Lane(name, is_connector, block, (), self._speed_limit, outline, _points(baseline)))
        return block

    def _join_blocks(self, before: int, after: int) -> None:
        self.blocks[before] = self.blocks[before]._replace(successors=(*self.blocks[before].successors, after))
        self.blocks[after] = self.blocks[after]._replace(predecessors=(*self.blocks[after].predecessors, before))

    def _join_lanes(self, before: int, after: int) -> None:
        self.lanes[before] = self.lanes[before]._replace(successors=(*self.lanes[before].successors, after))


def _curve(before: Array, after: Array) -> Array:
    """A cubic from the end of one polyline to the start of another, close to a circular arc."""
    start, end = before[-1], after[0]
    leaving, entering = ((b - a) / np.linalg.norm(b - a) for a, b in (before[-2:], after[:2]))
    turn = wrap_angle(math.atan2(entering[1], entering[0]) - math.atan2(leaving[1], leaving[0]))
    chord = float(np.linalg.norm(end - start))
    handle = chord / (3 * math.cos(turn / 4) ** 2)
    t = np.linspace(0, 1, math.ceil(chord / _POINT_EVERY_M) + 1)[:, None]
    controls = start, start + handle * leaving, end - handle * entering, end
    points = np.sum([math.comb(3, k) * t**k * (1 - t) ** (3 - k) * controls[k] for k in range(4)], axis=0)
    return make_path(*points.T)
