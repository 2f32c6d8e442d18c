"""Small scenes on a straight road and at a crossroads."""

import dataclasses
import math

import numpy as np

from simharness.scenarios.generated.script import Actor, changing_lane, scripted_scene
from simharness.scenarios.generated.town import Town, course_line
from simharness.scenarios.kernels import frozen
from simharness.scenarios.scene import Detections, Scene


def on_avenue(*others, speed=8.0, speeds=None):
    """Two lanes each way along x, with the ego's rear axle at x = 40 in the outer.

    Each of `others` is (x, metres left of the ego, speed, options).
    """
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


class Crossroads:
    """Arms of 120 m to the east, north, west and south of a junction that reaches 11 m from the origin."""

    def __init__(self):
        self.town = town = Town("crossroads", speed_limit=10.0)
        angles = np.arange(4) * math.pi / 2
        roads = [town.road(course_line(11 * math.cos(a), 11 * math.sin(a), a, (120, 0)), lanes=1) for a in angles]
        town.junction(roads)
        self.roads = dict(zip("enws", roads))

    def blocks(self, way):
        origin, destination = self.roads[way[0]].backward, self.roads[way[1]].forward
        return [origin, self.town.links[origin, destination], destination]

    def actor(self, way, before_line, pace):
        return Actor(self.town.line_through(self.blocks(way), 0), 120 - before_line, pace)

    def scene(self, way, before_line, pace, others, red=lambda time: ()):
        ways = [a + b for a in "enws" for b in "enws" if a != b]

        def lights(time):
            return {self.town.lanes_of(self.blocks(way)[1])[0]: way in red(time) for way in ways}

        ego = self.actor(way, before_line, pace)
        return scripted_scene("crossroads", self.town.road_map(), self.blocks(way), ego, others, lights)
