"""TLC, traffic light compliance: 0 if the ego touches a connector of its route while that is red."""

from collections.abc import Collection

import numpy as np

from simharness.metrics.findings import Finding, passed
from simharness.metrics.road import RedLights, Road
from simharness.scenarios.clock import STEPS_PER_FRAME
from simharness.scenarios.kernels import Array, rule
from simharness.scenarios.polygons import overlaps
from simharness.scenarios.scene import Scene
from simharness.scenarios.vehicle import body, speed


def red_lights(scene: Scene, lanes: Collection[int], steps: int) -> RedLights:
    """Which of `lanes` are red at steps 0 to `steps`."""
    frames = [scene.red_lanes(step) for step in range(0, steps + 1, STEPS_PER_FRAME)]
    signalled = sorted(set().union(*frames).intersection(lanes))
    red = np.array([[lane in frame for frame in frames] for lane in signalled], np.bool_).reshape(-1, len(frames))
    return RedLights(np.array(signalled, np.int64), red.repeat(STEPS_PER_FRAME, axis=1))


@rule
def traffic_lights(rollout: Array, road: Road, lights: RedLights) -> Finding:
    """The subject is the connector; measured is the ego's speed on it."""
    for step in range(len(rollout)):
        for index in range(len(lights.lanes)):
            if lights.red[index, step] and overlaps(road.polygons, lights.lanes[index], body(rollout[step])):
                return Finding(0.0, step, lights.lanes[index], speed(rollout[step]), 0.0)
    return passed(0.0)
