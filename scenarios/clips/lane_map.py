"""A clip's streets as the map that planners are scored on, with the route that the logged driver took."""

import numpy as np
import shapely

from simharness.scenarios.clip import Clip, LaneType
from simharness.scenarios.clips.logged_route import lanes_beside, lanes_driven
from simharness.scenarios.clips.outlines import Areas, polygons_of
from simharness.scenarios.errors import DataError
from simharness.scenarios.kernels import Array
from simharness.scenarios.road_map import Block, Lane, RoadMap, Scenery

ROUTE = ("route", "goal")  # the only blocks: the lanes of the logged drive with those beside them, then its last lane
_SHORTEST_STEP_M = 0.01


def road_map_of(clip: Clip, name: str, areas: Areas, poses: Array) -> RoadMap:
    """`poses` are those of the logged drive."""
    streets, lines = clip.streets, [_without_repeats(line[:, :2]) for line in clip.streets.lanes]
    kept = [
        lane
        for lane, line in enumerate(lines)
        if len(line) > 1 and streets.lane_types[lane] != LaneType.BIKE and areas.lanes[lane].area > 0
    ]
    if not kept:
        raise DataError(f"{clip.where}: its map has no lanes for vehicles.")
    index, successors = {lane: row for row, lane in enumerate(kept)}, [list[int]() for _ in kept]
    for before, after in streets.successors.tolist():
        if before in index and after in index:
            successors[index[before]].append(index[after])
    lines, shapes = [lines[lane] for lane in kept], np.array([areas.lanes[lane] for lane in kept], object)

    driven = lanes_driven(lines, successors, poses)
    blocks, in_junction = np.full(len(kept), -1), areas.in_junction[kept]
    blocks[lanes_beside(lines, driven, in_junction) + driven] = 0
    blocks[driven[-1]] = 1
    lanes = [
        Lane(str(streets.lane_ids[lane]), bool(junction), int(block), tuple(after), streets.speed_limits[lane], *drawn)
        for lane, junction, block, after, *drawn in zip(kept, in_junction, blocks, successors, shapes, lines)
    ]
    # A route of one lane leaves the first block without lanes, so it takes the goal's shape.
    outlines = [_joined(shapes[blocks == block] if block in blocks else shapes[blocks == 1]) for block in range(2)]
    route = [Block(ROUTE[0], False, (1,), (), outlines[0]), Block(ROUTE[1], False, (), (0,), outlines[1])]
    # Car parks are what counts as drivable beyond blocks and junctions.
    drivable = [*polygons_of(shapely.make_valid(areas.drivable))] or [*shapes]
    return RoadMap(name, lanes, route, [*shapes[in_junction]], drivable, lambda: _scenery(clip))


def _without_repeats(line: Array) -> Array:
    return line[np.hypot(*np.diff(line, axis=0, prepend=np.inf).T) > _SHORTEST_STEP_M] if len(line) else line


def _joined(shapes: Array) -> shapely.Geometry:
    return shapely.multipolygons(polygons_of(shapely.union_all(shapely.make_valid(shapes))))


def _scenery(clip: Clip) -> Scenery:
    streets = clip.streets
    return Scenery(
        crosswalks=[shapely.Polygon(ring[:, :2]) for ring in streets.crosswalks if len(ring) > 3],
        solid_lines=[shapely.LineString(line[:, :2]) for line in streets.solid_lines if len(line) > 1],
        dashed_lines=[shapely.LineString(line[:, :2]) for line in streets.dashed_lines if len(line) > 1],
    )
