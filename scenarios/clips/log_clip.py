"""A scene of a 2 Hz log as a clip, so that NAVSIM's and generated scenes can be continued too."""

import functools

import numpy as np
import shapely

from simharness.scenarios.clip import SIGNAL, SIZE_FIELDS, AgentType, Clip, LaneType, Light, Streets, new_states
from simharness.scenarios.clips.clip_log import KINDS
from simharness.scenarios.clips.outlines import polygons_of, road_edges_around
from simharness.scenarios.clock import HISTORY_FRAMES, PLAN_STEPS, STEPS_PER_FRAME
from simharness.scenarios.geometry import wrap_angle
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.polygons import polygons_in_square
from simharness.scenarios.road_map import DRIVABLE
from simharness.scenarios.scene import Scene
from simharness.scenarios.vehicle import LENGTH_M, WIDTH_M, body_at, ego_poses

PAST_STEPS = (HISTORY_FRAMES - 1) * STEPS_PER_FRAME
_EGO_HEIGHT_M = 1.777
_MOST_PREDICTED, _MOVING_MPS = 7, 0.5
_MAP_RADIUS_M, _SEAM_M = 200.0, 0.05


@functools.lru_cache(maxsize=4)
def clip_of(scene: Scene) -> Clip:
    """The ego has id 0, and the others their place in the log's tracks plus one.

    Positions count from the ego's rear axle, since single precision would round UTM coordinates to half a metre.
    """
    if scene.log.clip is not None:
        return scene.log.clip
    future = 0 if scene.synthetic or scene.future_steps < PLAN_STEPS else PLAN_STEPS
    oldest = Scene(scene.log, scene.history.start)
    objects, [tracked] = oldest.tracks(PAST_STEPS + future)
    states = new_states(len(objects) + 1, tracked.shape[1])
    for field in "x", "y", "heading", "vx", "vy":
        states[field][1:] = np.nan_to_num(tracked[field])
    states["valid"][1:] = _seen(oldest, objects["track"], states.shape[1])
    for field, own in zip(SIZE_FIELDS, (LENGTH_M, WIDTH_M, _EGO_HEIGHT_M)):
        states[field] = np.append(own, objects[field])[:, None]
    _fill_in_ego(states[0], oldest)
    states["x"] -= scene.pose[0]
    states["y"] -= scene.pose[1]

    now = states[:, PAST_STEPS]
    moving = np.flatnonzero(now["valid"] & (np.hypot(now["vx"], now["vy"]) > _MOVING_MPS))
    by_distance = moving[np.hypot(now["x"] - now["x"][0], now["y"] - now["y"][0])[moving].argsort(kind="stable")]
    types = {kind: agent_type for agent_type, kind in KINDS.items()}
    return Clip(
        name=scene.token,
        source=scene.log.source,
        data_set="navsim",
        ids=np.append(0, objects["track"] + 1),
        types=np.array([AgentType.VEHICLE, *(types.get(kind, AgentType.OTHER) for kind in objects["kind"].tolist())]),
        states=frozen(states),
        ego=0,
        to_predict=by_distance[by_distance != 0][:_MOST_PREDICTED],
        signals=_signals(oldest, states.shape[1], scene.pose[:2]),
        read_streets=lambda: _streets(scene),
    )


def _seen(oldest: Scene, tracks: Array, steps: int) -> Array:
    """Only between frames that both have a detection: NAVSIM's tracks bridge gaps, which would give the future away."""
    rows, starts, _ = oldest.log.detections
    before, after = np.arange(steps) // STEPS_PER_FRAME, -(-np.arange(steps) // STEPS_PER_FRAME)
    frames = range(oldest.frame, oldest.frame + after[-1] + 1)
    seen = np.column_stack([np.isin(tracks, rows["track"][starts[frame] : starts[frame + 1]]) for frame in frames])
    return seen[:, before] & seen[:, after]


def _fill_in_ego(track: Array, oldest: Scene) -> None:
    steps = np.arange(len(track))
    frames = oldest.log.ego[oldest.frame : oldest.frame + steps[-1] // STEPS_PER_FRAME + 1]
    x, y, heading = ego_poses(frames).T
    x, y, heading, speed = (
        np.interp(steps / STEPS_PER_FRAME, np.arange(len(frames)), values)
        for values in (x, y, np.unwrap(heading), frames["vx"])
    )
    body = body_at(x, y, np.cos(heading), np.sin(heading))
    track["x"], track["y"], track["heading"], track["valid"] = body.x, body.y, wrap_angle(heading), True
    track["vx"], track["vy"] = speed * body.cos, speed * body.sin


def _signals(oldest: Scene, steps: int, origin: Array) -> Array:
    """A lane's id is its index in the map, and its stop point its start."""
    rows = [
        (step, lane, Light.RED if red else Light.GREEN, *(oldest.map.lanes[lane].baseline[0] - origin))
        for step in range(steps)
        for lane, red in oldest.lights(step).items()
    ]
    return frozen(np.array(rows, SIGNAL))


def _streets(scene: Scene) -> Streets:
    road_map, (x, y, _) = scene.map, scene.pose.tolist()
    near = np.array(polygons_in_square(road_map.arrays.polygons, x, y, _MAP_RADIUS_M), np.int64)
    lanes = near[near < len(road_map.lanes)]
    index = {lane: row for row, lane in enumerate(lanes.tolist())}
    links = [
        (row, index[after])
        for lane, row in index.items()
        for after in road_map.lanes[lane].successors
        if after in index
    ]
    drivable = road_map.shapes[near[road_map.arrays.roles[near] & DRIVABLE > 0]]
    road = shapely.union_all(shapely.buffer(polygons_of(shapely.make_valid(drivable)), _SEAM_M, join_style="bevel"))
    return Streets(
        lanes=[frozen(np.pad(road_map.lanes[lane].baseline - (x, y), ((0, 0), (0, 1)))) for lane in index],
        lane_ids=lanes,
        lane_types=np.full(len(lanes), LaneType.STREET),
        speed_limits=road_map.arrays.speed_limits[lanes],
        successors=np.array(links, np.int64).reshape(-1, 2),
        road_edges=road_edges_around(shapely.transform(road, lambda points: points - (x, y))),
    )
