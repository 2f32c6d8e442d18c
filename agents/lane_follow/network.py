"""The lane graph as kernels read it, and the lanes that an agent may be following."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simharness.scenarios.geometry import to_frame, wrap_angle
from simharness.scenarios.kernels import Array, kernel, view_rule
from simharness.scenarios.paths import make_paths, nearest_within, pose_at

MATCH = np.dtype([("lane", "i8"), ("arc", "f8"), ("aside", "f8"), ("weight", "f8")])
_MOST_MATCHES = 6
_FARTHEST_M, _WIDEST_RAD = 4.8, 0.7
_SPREAD_M, _SPREAD_RAD = 0.9, 0.25
_LANE_CHANGE_WEIGHT, _LANE_CHANGE_MPS = 0.03, 3.0
_DRIFT_S, _LONGEST_DRIFT_M = 0.7, 6.0
_PAST_END_M = 0.7


class Network(NamedTuple):
    points: Array  # lane i is the path points[starts[i]:starts[i + 1]]
    starts: Array
    heights: Array  # for each point
    bounds: Array  # (lanes, 4): the least and greatest x and y
    exit_starts: Array  # lane i leads into exits[exit_starts[i]:exit_starts[i + 1]]
    exits: Array
    speed_limits: Array
    for_bikes: Array


def network_of(lines: Sequence[Array], links: Array, speed_limits: Array, for_bikes: Array) -> Network:
    """Each line has at least two points of x, y and z. `links` pairs a lane with one that follows it."""
    places, starts = np.concatenate([np.zeros((0, 3)), *lines]), np.cumsum([0, *map(len, lines)])
    bounds = np.hstack([limit.reduceat(places[:, :2], starts[:-1]) for limit in (np.minimum, np.maximum)])
    links = links[links[:, 0].argsort(kind="stable")]
    exit_starts = np.searchsorted(links[:, 0], np.arange(len(starts)))
    points, heights = make_paths(places[:, 0], places[:, 1], starts), places[:, 2].copy()
    return Network(points, starts, heights, bounds, exit_starts, links[:, 1].copy(), speed_limits.copy(), for_bikes)


@view_rule
def lane_path(network: Network, lane: int) -> Array:
    return network.points[network.starts[lane] : network.starts[lane + 1]]


def match_lanes(network: Network, agents: Array) -> Array:
    """MATCH [agent, candidate]. Unused candidates have no weight."""
    matches = np.zeros((len(agents), _MOST_MATCHES), MATCH)
    _match(network, agents, matches)
    return matches


@kernel
def _match(network: Network, agents: Array, matches: Array) -> None:
    for row, agent in enumerate(agents):
        for lane in range(len(network.bounds) if agent.follows_lanes else 0):
            bounds = network.bounds[lane]
            if max(bounds[0] - agent.x, bounds[1] - agent.y, agent.x - bounds[2], agent.y - bounds[3]) > _FARTHEST_M:
                continue
            path = lane_path(network, lane)
            distance, arc = nearest_within(path, agent.x, agent.y, _FARTHEST_M)
            x, y, heading = pose_at(path, arc)
            beyond, aside = to_frame(agent.x - x, agent.y - y, math.cos(heading), math.sin(heading))
            turn = wrap_angle(agent.heading - heading)
            is_barred = network.for_bikes[lane] and not agent.is_bike
            if distance > _FARTHEST_M or abs(turn) > _WIDEST_RAD or abs(beyond) > _PAST_END_M or is_barred:
                continue
            drifted = aside + math.sin(turn) * min(agent.speed * _DRIFT_S, _LONGEST_DRIFT_M)
            changing = _LANE_CHANGE_WEIGHT * (agent.speed > _LANE_CHANGE_MPS)
            weight = (math.exp(-((drifted / _SPREAD_M) ** 2) / 2) + changing) * math.exp(
                -((turn / _SPREAD_RAD) ** 2) / 2
            )
            weakest = matches[row, 0]
            for match in matches[row]:
                weakest = match if match.weight < weakest.weight else weakest
            if weight > weakest.weight:
                weakest.lane, weakest.arc, weakest.aside, weakest.weight = lane, arc, aside, weight
