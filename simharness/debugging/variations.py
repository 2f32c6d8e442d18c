"""Variants of a scene, in grids: other starts, a leader that brakes, and a vehicle that cuts in."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simharness.episode import Episode
from simharness.scenarios.clock import FRAME_S, STEPS_PER_FRAME
from simharness.scenarios.geometry import to_local, to_world
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.paths import project
from simharness.scenarios.saved.excerpts import detected, excerpt, with_traffic
from simharness.scenarios.scene import Scene
from simharness.scenarios.tracks import DETECTION, Kind
from simharness.scenarios.vehicle import AXLE_TO_CENTRE_M, LENGTH_M, ego_states, ego_values
from simharness.second_stage.recording import simulated

ADDED_TRACK = "added-vehicle"
_ADDED_SIZE_M = (4.6, 1.9, 1.6)
_ACTS_AT_S, _CUT_IN_S, _LANE_M = 0.5, 2.0, 3.5
_TICK_S = 0.05


class Axis(NamedTuple):
    name: str
    unit: str
    values: tuple[float, ...]


class Family(NamedTuple):
    """A variant for each row and column."""

    name: str
    title: str
    rows: Axis
    columns: Axis
    make: Callable[[float, float], Scene]
    is_scripted: bool = False  # its added vehicle keeps to its script only under log traffic


def families(scene: Scene, unvaried: Callable[[], Episode], centerline: Array) -> list[Family]:
    """`unvaried` gives a finished episode. It is asked for only if the scene has no logged traffic to add to."""
    speed = round(float(np.hypot(*ego_values(scene.start)[0, 3:5])), 1)
    offsets = Axis("offset to the left", "m", (2.0, 1.5, 1.0, 0.5, 0.0, -0.5, -1.0, -1.5, -2.0))
    turns = Axis("turned to the left", "°", (15.0, 10.0, 5.0, 0.0, -5.0, -10.0, -15.0))
    faster = Axis("faster by", "m/s", tuple(more for more in (6.0, 4.0, 2.0, 0.0, -2.0, -4.0) if speed + more >= 0))
    gaps = Axis("gap", "m", (4.0, 8.0, 12.0, 16.0, 20.0, 30.0))
    logged = _as_logged(unvaried()) if scene.synthetic else scene
    return [
        Family("pose", "Offset and heading", turns, offsets, lambda turn, left: _started(scene, left, turn, 0.0)),
        Family("speed", "Offset and speed", faster, offsets, lambda more, left: _started(scene, left, 0.0, more)),
        Family(
            "leader",
            f"A leader at {speed:g} m/s brakes after {_ACTS_AT_S:g} s",
            Axis("braking", "m/s²", (8.0, 6.0, 4.0, 2.0, 1.0)),
            gaps,
            lambda braking, gap: _with_vehicle(logged, centerline, gap, speed, braking, 0.0),
            is_scripted=True,
        ),
        Family(
            "cut-in",
            f"A slower vehicle cuts in from the left after {_ACTS_AT_S:g} s",
            Axis("its speed", "m/s", tuple(round(max(speed, 5.0) * share, 1) for share in (0.3, 0.45, 0.6, 0.8, 1.0))),
            gaps,
            lambda own, gap: _with_vehicle(logged, centerline, gap, own, 0.0, _LANE_M),
            is_scripted=True,
        ),
    ]


def _started(scene: Scene, left: float, turn_degrees: float, faster: float) -> Scene:
    """The history moves along, so that the policy and the comfort score see no jump."""
    values = ego_values(scene.log.ego).copy()
    history = values[scene.history]
    local, origin = (
        to_local(history[:, :3], scene.pose),
        to_world(np.array([0, left, math.radians(turn_degrees)]), scene.pose),
    )
    extra = np.column_stack([np.cos(local[:, 2]), np.sin(local[:, 2])]) * faster * FRAME_S
    local[:-1, :2] -= ((extra[1:] + extra[:-1]) / 2)[::-1].cumsum(axis=0)[::-1]
    history[:, :3], history[:, 3] = to_world(local, origin), history[:, 3] + faster
    varied = Scene(replace(scene.log, ego=frozen(ego_states(values))), scene.frame)
    return varied if left or turn_degrees or faster else scene


def _with_vehicle(scene: Scene, centerline: Array, gap: float, speed: float, braking: float, left: float) -> Scene:
    """It starts `gap` metres beyond the ego's bumper along the centerline, and `left` metres beside it."""
    log = excerpt(scene, scene.history.start, scene.log.traffic_frames)
    now, ticks_per_frame = scene.frame - scene.history.start, round(FRAME_S / _TICK_S)
    times = (np.arange(log.traffic_frames * ticks_per_frame) - now * ticks_per_frame) * _TICK_S
    speeds = np.maximum(speed - braking * np.maximum(times - _ACTS_AT_S, 0.0), 0.0)
    arcs = (speeds.cumsum() - speeds / 2) * _TICK_S
    ahead = AXLE_TO_CENTRE_M + LENGTH_M / 2 + gap + _ADDED_SIZE_M[0] / 2
    arcs += project(centerline, *scene.pose[:2].tolist()) + ahead - arcs[now * ticks_per_frame]
    x, y, heading = (np.interp(arcs, centerline["arc"], centerline[field]) for field in ("x", "y", "heading"))
    past_end = arcs - arcs.clip(0, centerline["arc"][-1])
    aside = left * (1 + np.cos(np.pi * ((times - _ACTS_AT_S) / _CUT_IN_S).clip(0, 1))) / 2
    x, y = (
        x + past_end * np.cos(heading) - aside * np.sin(heading),
        y + past_end * np.sin(heading) + aside * np.cos(heading),
    )
    heading += np.arctan2(np.gradient(aside, _TICK_S), np.maximum(speeds, 1.0))
    added = np.zeros(len(times), DETECTION)
    added["x"], added["y"], added["heading"] = x, y, heading
    added["vx"], added["vy"] = np.gradient(x, _TICK_S), np.gradient(y, _TICK_S)
    added["length"], added["width"], added["height"] = _ADDED_SIZE_M
    added["track"], added["kind"] = len(log.detections.track_ids), Kind.VEHICLE
    frames = [np.append(detected(log, frame), row) for frame, row in enumerate(added[::ticks_per_frame])]
    return Scene(with_traffic(log, frames, [ADDED_TRACK]), now)


def _as_logged(episode: Episode) -> Scene:
    """A synthetic scene with the traffic of one of its episodes as its log."""
    scene = episode.course.scene
    frames = [detected(scene.log, frame) for frame in range(scene.frame)]
    frames += [simulated(episode, step) for step in range(0, episode.traffic.tracks.states.shape[2], STEPS_PER_FRAME)]
    return Scene(replace(with_traffic(scene.log, frames), synthetic=False), scene.frame)
