"""All that is drawn of one moment, in a form that can be sent to another process."""

import functools
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from simharness.cameras.ground import ground_near
from simharness.cameras.moment import Moment
from simharness.cameras.shapes import Shapes
from simharness.scenarios import appearance
from simharness.scenarios.geometry import to_frame, wrap_angle
from simharness.scenarios.kernels import Array
from simharness.scenarios.rig import Camera
from simharness.scenarios.road_map import RoadMap

_TURN_RAD = 0.5


class Snapshot(NamedTuple):
    rig: Mapping[str, Camera]
    pose: Array  # the ego's
    ground: Shapes
    objects: Array  # OBJECT
    states: Array  # OBJECT_STATE for each
    lights: Array  # rows of x, y, the cosine and sine of the lane's heading, and 1 for red


def snapshot(moment: Moment) -> Snapshot:
    rig, pose = {name: moment.camera(name) for name in moment.cameras}, moment.pose
    ground = ground_near(moment.scene.map, pose[0], pose[1])
    return Snapshot(rig, pose, ground, moment.objects, moment.states, _lights(moment))


def _lights(moment: Moment) -> Array:
    """One head for each lane and direction of turn. It is red if any of its connectors is."""
    places, is_red = {}, defaultdict[tuple[int, ...], bool](bool)
    for lane, red in moment.lights.items():
        key, places[key] = _head(moment.scene.map, lane)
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
