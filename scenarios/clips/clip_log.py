"""A clip as a log at 2 Hz, so that planners can drive in it. All that needs the map is made on first use."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from simharness.scenarios.clip import SIZE_FIELDS, AgentType, Clip, Light, is_red
from simharness.scenarios.clips.lane_map import ROUTE, road_map_of
from simharness.scenarios.clips.outlines import Areas
from simharness.scenarios.clock import HISTORY_FRAMES, STEP_S, STEPS_PER_FRAME
from simharness.scenarios.errors import DataError
from simharness.scenarios.geometry import to_frame, wrap_angle
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.lazy_list import LazyList
from simharness.scenarios.rig import NOMINAL_RIG
from simharness.scenarios.route import command_along, find_route
from simharness.scenarios.scene import Detections, Log, Scene, Shot
from simharness.scenarios.tracks import DETECTION, Kind
from simharness.scenarios.vehicle import AXLE_TO_CENTRE_M, ego_poses, ego_states

KINDS = {AgentType.VEHICLE: Kind.VEHICLE, AgentType.PEDESTRIAN: Kind.PEDESTRIAN, AgentType.CYCLIST: Kind.BICYCLE}
_SMOOTHING_STEPS = 3  # on either side, for accelerations
_SHOTS = {name: Shot(camera) for name, camera in NOMINAL_RIG.items()}


def scene_of(clip: Clip, place: str, step: int, axle_behind_m: float, read_areas: Callable[[], Areas]) -> Scene:
    """The scene is at `step`, or at the clip's end. `axle_behind_m` is how far the ego's axle is from its position."""
    if clip.states["valid"][clip.ego].sum() < 2:
        raise DataError(f"{clip.where}: the ego, agent {clip.ids[clip.ego]}, is valid on fewer than two steps.")
    now, end = min(step, clip.states.shape[1] - 1), clip.states.shape[1]
    first = min(now % STEPS_PER_FRAME, now - (HISTORY_FRAMES - 1) * STEPS_PER_FRAME)
    times = np.arange(first, end, STEPS_PER_FRAME)
    steps, frame = np.maximum(times, 0), (now - first) // STEPS_PER_FRAME  # a short history repeats its first step
    ego, map_name = _ego(clip, steps, axle_behind_m), f"{place}/{clip.name}"
    centres = ego_poses(ego) + AXLE_TO_CENTRE_M * np.column_stack([ego["cos"], ego["sin"], 0 * ego["x"]])
    log = Log(
        name=clip.name,
        source=clip.source,
        map_name=map_name,
        tokens=[clip.name if index == frame else f"{clip.name}{index - frame:+}" for index in range(len(steps))],
        times_us=frozen(times * round(STEP_S * 1e6)),
        ego=ego,
        commands=(),
        routes=[ROUTE] * len(steps),
        lights=LazyList(lambda index: _lights(clip, steps[index]), range(len(steps))),
        traffic_frames=len(steps),
        read_map=functools.cache(lambda: road_map_of(clip, map_name, read_areas(), centres)),
        read_detections=lambda: _detections(clip, steps),
        shots=lambda index: _SHOTS,
        clip=clip,
    )
    # A log that referred to itself would outlive its use until the next garbage collection.
    commands = LazyList(lambda index: _command(Scene(log, index)), range(len(steps)))
    return Scene(replace(log, commands=commands), frame)


def _ego(clip: Clip, steps: Array, axle_behind_m: float) -> Array:
    known = np.flatnonzero(clip.states["valid"][clip.ego])
    track = clip.states[clip.ego, known]
    x, y, vx, vy = (np.interp(steps, known, track[field]) for field in ("x", "y", "vx", "vy"))
    headings = np.unwrap(track["heading"])
    heading = np.interp(steps, known, headings)
    cos, sin = np.cos(heading), np.sin(heading)
    before, after = np.clip([steps - _SMOOTHING_STEPS, steps + _SMOOTHING_STEPS], known[0], known[-1])
    ax, ay, yaw_rate = (
        (np.interp(after, known, values) - np.interp(before, known, values)) / (np.maximum(after - before, 1) * STEP_S)
        for values in (track["vx"], track["vy"], headings)
    )
    forward, left = to_frame(vx, vy, cos, sin)
    pose = x - axle_behind_m * cos, y - axle_behind_m * sin, wrap_angle(heading)
    motion = forward, left - axle_behind_m * yaw_rate, *to_frame(ax, ay, cos, sin)
    return frozen(ego_states(np.column_stack([*pose, *motion])))


def _command(scene: Scene) -> int:
    return command_along(find_route(scene, whole=True).centerline, scene.pose)


def _lights(clip: Clip, step: int) -> list[tuple[str, bool]]:
    signals = clip.signals[(clip.signals["step"] == step) & (clip.signals["state"] != Light.UNKNOWN)]
    return list(zip(map(str, signals["lane_id"].tolist()), is_red(signals).tolist()))


def _detections(clip: Clip, steps: Array) -> Detections:
    is_seen = clip.states["valid"][:, steps].T & (np.arange(len(clip.ids)) != clip.ego)
    frames, tracks = np.nonzero(is_seen)
    rows, states = np.zeros(len(tracks), DETECTION), clip.states[tracks, steps[frames]]
    for field in ("x", "y", "vx", "vy", *SIZE_FIELDS):
        rows[field] = states[field]
    rows["heading"], rows["track"] = wrap_angle(states["heading"]), tracks
    rows["kind"] = np.array([KINDS.get(kind, Kind.GENERIC_OBJECT) for kind in clip.types.tolist()])[tracks]
    starts = np.cumsum([0, *is_seen.sum(axis=1)])
    return Detections(frozen(rows), frozen(starts), [str(name) for name in clip.ids.tolist()])
