"""Runs the scorers that look at the map and the traffic over a batch of rollouts."""

import numpy as np

from simharness.metrics.collisions import no_collision
from simharness.metrics.drivable_area import drivable_area
from simharness.metrics.driving_direction import driving_direction
from simharness.metrics.encounters import BOUNDS, SPAN, Encounters, find_spans, sweep_objects
from simharness.metrics.findings import DAC, DDC, EP, LK, NC, TLC, TTC, blank_findings, store
from simharness.metrics.lane_keeping import lane_keeping
from simharness.metrics.progress import progress
from simharness.metrics.road import NOWHERE, RedLights, Road, area_at
from simharness.metrics.time_to_collision import LOOK_AHEAD_S, time_to_collision
from simharness.metrics.traffic_lights import traffic_lights
from simharness.scenarios.kernels import Array, kernel, rule
from simharness.scenarios.road_map import JUNCTION
from simharness.scenarios.tracks import Tracks
from simharness.scenarios.vehicle import body


def judge_driving(rollouts: Array, road: Road, lights: RedLights, tracks: Tracks) -> Array:
    """FINDING [rollout, metric] for EGO_STATE [rollout, step]. EP has only its distance; HC and EC are undefined."""
    count, steps = rollouts.shape
    assert len(tracks.states) in (1, count) and min(tracks.states.shape[2], lights.red.shape[1]) >= steps
    findings, objects = blank_findings(count), len(tracks.objects)
    integers = np.empty(max(steps, len(road.roles)), np.int64)
    _judge_on_road(rollouts, road, lights, findings, np.empty(steps, np.bool_), np.empty(steps), integers)
    bounds = np.empty(objects + steps + 1, BOUNDS)
    _judge_in_traffic(rollouts, road, tracks, findings, bounds[:objects], bounds[objects:], np.empty(objects, SPAN))
    return findings


@kernel
def _judge_on_road(
    rollouts: Array, road: Road, lights: RedLights, findings: Array, in_junction: Array, numbers: Array, integers: Array
) -> None:
    for index in range(len(rollouts)):
        rollout, found = rollouts[index], findings[index]
        _mark_junctions(rollout, road, in_junction)
        store(found[DAC], drivable_area(rollout, road, integers))
        store(found[DDC], driving_direction(rollout, road, in_junction, numbers))
        store(found[TLC], traffic_lights(rollout, road, lights))
        store(found[EP], progress(rollout, road))
        store(found[LK], lane_keeping(rollout, road, in_junction, integers))


@rule
def _mark_junctions(rollout: Array, road: Road, in_junction: Array) -> None:
    junction = NOWHERE
    for step in range(len(rollout)):
        centre = body(rollout[step])
        junction = area_at(road, JUNCTION, centre.x, centre.y, junction)
        in_junction[step] = junction != NOWHERE


@kernel
def _judge_in_traffic(
    rollouts: Array, road: Road, tracks: Tracks, findings: Array, bounds: Array, ego_bounds: Array, spans: Array
) -> None:
    for index in range(len(rollouts)):
        rollout, states = rollouts[index], tracks.states[min(index, len(tracks.states) - 1)]
        if index < len(tracks.states):
            sweep_objects(tracks.objects, states, bounds)
        near = Encounters(tracks.objects, states, spans[: find_spans(rollout, LOOK_AHEAD_S, bounds, ego_bounds, spans)])
        store(findings[index, NC], no_collision(rollout, road, near))
        store(findings[index, TTC], time_to_collision(rollout, road, near))
