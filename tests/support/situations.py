"""Small scenes on a straight road along x, with the ego's rear axle at x = 40."""

import dataclasses

import numpy as np

from simharness.scenarios.generated.script import Actor, changing_lane, scripted_scene
from simharness.scenarios.generated.town import Town, course_line
from simharness.scenarios.kernels import frozen
from simharness.scenarios.scene import Detections, Scene


def on_avenue(*others, speed=8.0, speeds=None):
    """Two lanes each way, the ego in the outer. Each of `others` is (x, metres left of the ego, speed, options)."""
    town = Town("avenue", speed_limit=10.0)
    road = town.road(course_line(0, 0, 0, (400, 0)), lanes=2)
    lane = town.line_through([road.forward], 1)
    actors = [Actor(changing_lane(lane, -2, -1, left), x, [(0, pace)], **more) for x, left, pace, more in others]
    return scripted_scene("avenue", town.road_map(), [road.forward], Actor(lane, 40, speeds or [(0, speed)]), actors)


def seen_only(scene, times):
    """The scene with some tracks detected only from one time to another, as {track: (first, last)} in seconds."""
    rows, starts, track_ids = scene.log.detections
    seconds = (np.repeat(np.arange(len(starts) - 1), np.diff(starts)) - scene.frame) / 2
    kept = np.ones(len(rows), bool)
    for track, (first, last) in times.items():
        kept &= (rows["track"] != track) | ((first <= seconds) & (seconds <= last))
    detections = Detections(frozen(rows[kept]), frozen(np.cumsum([0, *kept])[starts]), track_ids)
    return Scene(dataclasses.replace(scene.log, read_detections=lambda: detections), scene.frame)
