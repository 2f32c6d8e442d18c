"""PDM-Closed: the rule-based planner that progress is measured against.

It tracks and scores fifteen proposals against its forecast, and takes the best. It keeps nothing between calls.
"""

import functools

import numpy as np

from simharness.agents.planners.pdm_forecast import forecast
from simharness.agents.planners.pdm_proposals import Obstacles, propose
from simharness.agents.tracker import track
from simharness.agents.world import World
from simharness.metrics.driving import judge_driving
from simharness.metrics.findings import HC
from simharness.metrics.history_comfort import judge_v1_comfort
from simharness.metrics.road import RedLights
from simharness.metrics.time_to_collision import LOOK_AHEAD_STEPS
from simharness.metrics.totals import EPDMS, PDMS, ScoreVersion
from simharness.scenarios.clock import PLAN_STEPS
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.paths import shifted_left
from simharness.scenarios.route import Route

_SIDE_OFFSETS_M = (-1.0, 1.0)
_DEFAULT_LIMIT_MPS = 15.0


def pdm_closed(world: World, version: ScoreVersion = EPDMS) -> Array:
    """The best proposal as poses (41, 3) in the world. It starts on its path, which may lie beside the ego."""
    proposals, scores = scored_proposals(world, version)
    return proposals[scores.argmax(), :, None].view(np.float64)


def scored_proposals(world: World, version: ScoreVersion = EPDMS) -> tuple[Array, Array]:
    """POSE [proposal, step], and each one's score."""
    is_v1 = version is PDMS
    ego, route, road = frozen(world.ego.view()), world.route, world.road
    steps = PLAN_STEPS + LOOK_AHEAD_STEPS * is_v1  # v1 checks TTC up to the plan's last step
    expected = forecast(ego, world.tracks, world.step, steps)
    lights = _lights_held(route, world.scene.red_lanes(world.step))
    limit = route.speed_limit(world.pose)
    obstacles = Obstacles(expected, road.polygons, lights.lanes)
    proposals = propose(_paths(route), ego, limit if limit > 0 else _DEFAULT_LIMIT_MPS, obstacles)

    rollouts = track(proposals, ego)
    findings = judge_driving(rollouts, road, lights, expected)
    if is_v1:
        judge_v1_comfort(rollouts, findings)
    else:
        findings["value"][:, HC] = 1.0  # the planner is given no history to judge comfort by
    version.rate_progress(findings, version.safe_progress(findings).max(keepdims=True))
    return proposals, version.total(findings["value"])


@functools.lru_cache(maxsize=16)
def _lights_held(route: Route, red_lanes: frozenset[int]) -> RedLights:
    """What is red now is expected to stay so."""
    lanes = np.array(sorted(red_lanes.intersection(route.lanes)), np.int64)
    return RedLights(lanes, np.ones((len(lanes), PLAN_STEPS + 1), np.bool_))


@functools.lru_cache(maxsize=16)
def _paths(route: Route) -> tuple[Array, ...]:
    return route.centerline, *(shifted_left(route.centerline, offset) for offset in _SIDE_OFFSETS_M)
