"""All that is drawn of one moment, in a form that can be sent to another process."""

import functools
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from simharness.cameras.ground import ground_near
from simharness.cameras.shapes import Shapes
from simharness.episode import Episode
from simharness.scenarios import appearance
from simharness.scenarios.clock import STEPS_PER_FRAME
from simharness.scenarios.geometry import to_frame, wrap_angle
from simharness.scenarios.kernels import Array
from simharness.scenarios.road_map import RoadMap
from simharness.scenarios.scene import Scene
from simharness.scenarios.vehicle import ego_poses

_TURN_RAD = 0.5


class Snapshot(NamedTuple):
    pose: Array  # the ego's
    ground: Shapes
    objects: Array  # OBJECT
    states: Array  # OBJECT_STATE for each
    lights: Array  # rows of x, y, the cosine and sine of the lane's heading, and 1 for red


def snapshot(episode: Episode, step: int) -> Snapshot:
    """Before the episode's start, it is of the nearest logged frame."""
    scene, tracks, pose = episode.course.scene, episode.traffic.tracks, ego_poses(episode.rollout)[0, max(step, 0)]
    if step < 0:
        scene, step = Scene(scene.log, scene.frame + round(step / STEPS_PER_FRAME)), 0
        tracks, pose = scene.tracks(0), scene.pose
    ground = ground_near(scene.map, pose[0], pose[1])
    return Snapshot(pose, ground, tracks.objects, tracks.states[0, :, step].copy(), _lights(scene, step))


def _lights(scene: Scene, step: int) -> Array:
    """One head for each lane and direction of turn. It is red if any of its connectors is."""
    places, is_red = {}, defaultdict[tuple[int, ...], bool](bool)
    for lane, red in scene.lights(step).items():
        key, places[key] = _head(scene.map, lane)
        is_red[key] |= red
    return np.reshape([(*places[key], is_red[key]) for key in places], (-1, 5))


@functools.lru_cache(maxsize=4096)
def _head(road_map: RoadMap, lane: int) -> tuple[tuple[int, ...], tuple[float, float, float, float]]:
    """A key that connectors with one head share, and the head's x, y and the cosine and sine of its lane."""
    baseline = road_map.baseline(lane)
    x, y, heading = (float(baseline[0][field]) for field in ("x", "y", "heading"))
    turn = wrap_angle(baseline[-1]["heading"] - heading)
    side, cos, sin = int(turn > _TURN_RAD) - int(turn < -_TURN_RAD), math.cos(heading), math.sin(heading)
    dx, dy = to_frame(appearance.LIGHT_BEYOND_LINE_M, side * appearance.LIGHT_SPACING_M, cos, -sin)
    return (round(x), round(y), side), (x + dx, y + dy, cos, sin)
