"""Cuts what a scene needs out of its log and its map."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import shapely

from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.rig import Relief
from simharness.scenarios.road_map import RoadMap, Scenery
from simharness.scenarios.scene import Detections, Log, Scene

PDMS_FRAMES = 10  # of future


def excerpt(scene: Scene, first: int, future_frames: int = PDMS_FRAMES) -> Log:
    """The log from the frame `first` until some frames after the scene. All of them have the scene's cameras."""
    log = scene.log
    kept = slice(first, min(scene.frame + future_frames + 1, log.traffic_frames))
    shorter = replace(
        log,
        tokens=log.tokens[kept],
        times_us=log.times_us[kept],
        ego=log.ego[kept],
        commands=log.commands[kept],
        routes=log.routes[kept],
        lights=log.lights[kept],
        shots=lambda frame: log.shots(scene.frame),
    )
    shorter = with_traffic(shorter, [detected(log, frame) for frame in range(kept.start, kept.stop)])
    if log.read_relief is None:
        return shorter
    (heights, quaternions, boxes), starts = log.read_relief(), log.detections.frame_starts
    relief = Relief(heights[kept], quaternions[kept], boxes[starts[kept.start] : starts[kept.stop]])
    return replace(shorter, read_relief=lambda: relief)


def detected(log: Log, frame: int) -> Array:
    rows, starts, _ = log.detections
    return rows[starts[frame] : starts[frame + 1]]


def with_traffic(log: Log, frames: Sequence[Array], more_ids: Sequence[str] = ()) -> Log:
    """A log with other DETECTION rows for each frame. Tracks keep their numbers, which decide how they are drawn."""
    rows = np.concatenate(frames)
    used = set(rows["track"].tolist())
    ids = [name * (track in used) for track, name in enumerate([*log.detections.track_ids, *more_ids])]
    detections = Detections(frozen(rows), frozen(np.cumsum([0, *map(len, frames)])), ids)
    return replace(log, traffic_frames=len(frames), read_detections=lambda: detections, read_relief=None, clip=None)


def map_patch(road_map: RoadMap, window: shapely.Geometry, more_blocks: Iterable[int]) -> RoadMap:
    """All that reaches into a window, and some further blocks. Nothing is clipped, and everything keeps its order."""

    def near(shapes: Sequence[shapely.Geometry] | Array) -> list[int]:
        return np.flatnonzero(shapely.intersects(window, np.array(shapes, object))).tolist()

    def within(shapes: Sequence[shapely.Geometry]) -> list[shapely.Geometry]:
        return [shapes[index] for index in near(shapes)]

    near_lanes = near(road_map.shapes[: len(road_map.lanes)])
    owners = {road_map.lanes[lane].block for lane in near_lanes} - {-1}
    blocks = sorted({*near([block.shape for block in road_map.blocks]), *owners, *more_blocks})
    lanes = sorted({*near_lanes, *road_map.lanes_of(blocks)})
    new_block, new_lane = ({old: new for new, old in enumerate(kept)} for kept in (blocks, lanes))

    def renumbered(links: tuple[int, ...], new: dict[int, int]) -> tuple[int, ...]:
        return tuple(new[old] for old in links if old in new)

    return RoadMap(
        road_map.name,
        [
            lane._replace(block=new_block.get(lane.block, -1), successors=renumbered(lane.successors, new_lane))
            for lane in map(road_map.lanes.__getitem__, lanes)
        ],
        [
            block._replace(
                successors=renumbered(block.successors, new_block),
                predecessors=renumbered(block.predecessors, new_block),
            )
            for block in map(road_map.blocks.__getitem__, blocks)
        ],
        within(road_map.junctions),
        within(road_map.car_parks),
        lambda: Scenery(*map(within, road_map.read_scenery())),
    )
