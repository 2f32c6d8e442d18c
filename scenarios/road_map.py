"""A city's map: lanes, the blocks that group them, and the areas around them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely

from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.paths import make_paths
from simharness.scenarios.polygons import Polygons, pack_polygons

# What a polygon is, as bits. ON_ROUTE is set for each scene.
DRIVABLE, LANE, CONNECTOR, JUNCTION, ON_ROUTE = 1, 2, 4, 8, 16


class Lane(NamedTuple):
    """A lane, or a connector that joins two lanes."""

    id: str
    is_connector: bool
    block: int  # indexes the map's blocks; -1 for none
    successors: tuple[int, ...]
    speed_limit: float  # m/s; NaN where unknown
    shape: shapely.Geometry
    baseline: Array  # (points, 2)


class Block(NamedTuple):
    """Lanes side by side in one direction (nuPlan's roadblock), or the connectors between two such groups."""

    id: str
    is_connector: bool
    successors: tuple[int, ...]
    predecessors: tuple[int, ...]
    shape: shapely.Geometry


class Scenery(NamedTuple):
    """What is drawn but never scored, as sequences of Shapely geometries."""

    paved: Sequence[shapely.Geometry] = ()
    walkways: Sequence[shapely.Geometry] = ()
    crosswalks: Sequence[shapely.Geometry] = ()
    stop_lines: Sequence[shapely.Geometry] = ()
    solid_lines: Sequence[shapely.Geometry] = ()
    dashed_lines: Sequence[shapely.Geometry] = ()


class LaneArrays(NamedTuple):
    """The lanes as kernels read them."""

    polygons: Polygons
    roles: Array  # the bits above, for each polygon
    points: Array  # the baseline of lane i is the path points[starts[i]:starts[i + 1]]
    starts: Array
    speed_limits: Array


@dataclass(frozen=True, eq=False, repr=False)
class RoadMap:
    """Polygons are numbered lanes first, so a lane's index is its polygon's; then blocks, junctions and car parks."""

    name: str
    lanes: Sequence[Lane]
    blocks: Sequence[Block]
    junctions: Sequence[shapely.Geometry]
    car_parks: Sequence[shapely.Geometry]
    read_scenery: Callable[[], Scenery]  # called only when something is drawn

    @cached_property
    def shapes(self) -> Array:
        own = [lane.shape for lane in self.lanes] + [block.shape for block in self.blocks]
        return frozen(np.array([*own, *self.junctions, *self.car_parks], object))

    @cached_property
    def arrays(self) -> LaneArrays:
        roles = [CONNECTOR if lane.is_connector else LANE for lane in self.lanes]
        roles += [0 if block.is_connector else DRIVABLE for block in self.blocks]
        roles += [DRIVABLE | JUNCTION] * len(self.junctions) + [DRIVABLE] * len(self.car_parks)
        starts = np.cumsum([0] + [len(lane.baseline) for lane in self.lanes])
        x, y = np.concatenate([lane.baseline for lane in self.lanes]).T
        limits = np.array([lane.speed_limit for lane in self.lanes], np.float64)
        return LaneArrays(
            pack_polygons(self.shapes),
            frozen(np.array(roles, np.uint8)),
            make_paths(x, y, starts),
            frozen(starts),
            frozen(limits),
        )

    @cached_property
    def owners(self) -> Array:
        """For each polygon, the one that decides whether it is near a scene: a lane's block, or else itself."""
        owners = np.arange(len(self.shapes))
        for block, lanes in enumerate(self.block_lanes):
            owners[lanes] = len(self.lanes) + block
        return frozen(owners)

    @cached_property
    def block_lanes(self) -> list[list[int]]:
        members: list[list[int]] = [[] for _ in self.blocks]
        for index, lane in enumerate(self.lanes):
            if lane.block >= 0:
                members[lane.block].append(index)
        return members

    @cached_property
    def block_index(self) -> dict[str, int]:
        # In reverse, so that a block wins over a connector with the same id.
        return {block.id: index for index, block in reversed(list(enumerate(self.blocks)))}

    @cached_property
    def lane_index(self) -> dict[str, int]:
        return {lane.id: index for index, lane in enumerate(self.lanes)}

    @cached_property
    def straight_on(self) -> Array:
        """For each lane, the successor that turns least; -1 for none."""
        headings, starts = self.arrays.points["heading"], self.arrays.starts
        turns = np.abs(headings[starts[1:] - 1] - headings[starts[:-1]]).tolist()
        return frozen(np.array([min(lane.successors, key=turns.__getitem__, default=-1) for lane in self.lanes]))

    def baseline(self, lane: int) -> Array:
        """The path along the middle of a lane."""
        return self.arrays.points[self.arrays.starts[lane] : self.arrays.starts[lane + 1]]

    def lanes_of(self, blocks: Sequence[int]) -> list[int]:
        return [lane for block in blocks for lane in self.block_lanes[block]]
