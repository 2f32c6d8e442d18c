"""Lays out the way that each agent will take: along a drawn chain of lanes, or else along a gentle arc."""

import math
from typing import NamedTuple

import numpy as np

from simharness.agents.lane_follow.network import Network, lane_path
from simharness.agents.lane_follow.styles import NO_LANE
from simharness.scenarios.geometry import Rect, clamp, norm, reach, to_frame, wrap_angle
from simharness.scenarios.kernels import Array, Record, inline_rule, kernel, rule

# Waypoints lie a metre apart, so that an index is also a distance.
WAYPOINT = np.dtype(
    [*((name, "f8") for name in ("x", "y", "z", "cos", "sin", "top_speed", "to_left", "to_right")), ("lane", "i8")]
)
SIGHT_S, SIGHT_M = 4.0, 15.0
_FASTEST_MPS = 70.0
_FORKS = 8  # draws for each way, used in turn
_MOST_LANES_PER_M = 16  # ends a cycle of lanes that have no length
_STRAIGHTNESS, _STRAIGHTNESS_PER_MPS = 0.3, 0.15
_SMOOTHING_PASSES = 3
_IN_LANE_M, _WIDEST_SWERVE_M, _SWERVE_M = 1.1, 1.8, 9.0
_ARC_M = 12.0  # an agent without a lane straightens out over this distance


class Ways(NamedTuple):
    points: Array  # WAYPOINT
    spans: Array  # [sample, agent, 2]; empty for an agent that stays


def lay_ways(network: Network, agents: Array, styles: Array, seconds: float, random: np.random.Generator) -> Ways:
    first_speed = np.maximum(agents["speed"], styles["first_speed"])
    speed = np.minimum(np.maximum(first_speed, styles["cruise_speed"]), _FASTEST_MPS)
    moves = agents["is_driven"] & ((styles["first_speed"] != 0) | (styles["change_s"] < seconds))
    sizes = np.where(moves, speed * (seconds + SIGHT_S / 2) + SIGHT_M, 0).astype(np.int64)
    ends = sizes.cumsum().reshape(sizes.shape)
    ways = Ways(np.empty(sizes.sum(), WAYPOINT), np.stack([ends - sizes, ends], axis=-1))
    _lay(network, agents, styles, random.random((*styles.shape, _FORKS)), ways)
    return ways


@kernel
def _lay(network: Network, agents: Array, styles: Array, draws: Array, ways: Ways) -> None:
    for sample in range(len(styles)):
        for row, agent in enumerate(agents):
            way, style = ways.points[ways.spans[sample, row, 0] : ways.spans[sample, row, 1]], styles[sample, row]
            if len(way) == 0:
                continue
            if style.lane == NO_LANE:
                _along_arc(agent, style, way)
            else:
                _along_lanes(network, agent, style, draws[sample, row], way)
                for _ in range(_SMOOTHING_PASSES):
                    _smooth(way)
                _point_onward(way)
                _ease_in(agent, style, way)
                _pass_standing(agents, row, style, way)
            _point_onward(way)
            _limit_speeds(style, way)


@rule
def _along_arc(agent: Record, style: Record, way: Array) -> None:
    x, y = agent.x, agent.y
    for index, point in enumerate(way):
        point.x, point.y, point.z, point.lane = x, y, agent.z, NO_LANE
        course = agent.course + style.bend * _ARC_M * (1 - math.exp(-(index + 0.5) / _ARC_M))
        x, y = x + math.cos(course), y + math.sin(course)


@rule
def _along_lanes(network: Network, agent: Record, style: Record, draws: Array, way: Array) -> None:
    """Where the lanes end, the way goes straight on."""
    lane, arc, forks = style.lane, style.lane_arc, 0
    index = network.starts[lane] + 1
    for point in way:
        for _ in range(_MOST_LANES_PER_M):
            length = network.points[network.starts[lane + 1] - 1].arc
            if arc <= length or network.exit_starts[lane] == network.exit_starts[lane + 1]:
                break
            lane, arc, forks = _next_lane(network, lane, agent.speed, draws[forks % _FORKS]), arc - length, forks + 1
            index = network.starts[lane] + 1
        while network.points[index].arc < arc and index < network.starts[lane + 1] - 1:
            index += 1
        a, b = network.points[index - 1], network.points[index]
        share = (arc - a.arc) / max(b.arc - a.arc, 1e-3)
        point.x, point.y, point.lane = a.x + share * (b.x - a.x), a.y + share * (b.y - a.y), lane
        point.z = network.heights[index - 1] + min(share, 1.0) * (network.heights[index] - network.heights[index - 1])
        arc += 1.0


@rule
def _next_lane(network: Network, lane: int, speed: float, draw: float) -> int:
    exits, total = network.exits[network.exit_starts[lane] : network.exit_starts[lane + 1]], 0.0
    for following in exits:
        total += _appeal(network, following, speed)
    total *= draw
    for following in exits:
        total -= _appeal(network, following, speed)
        if total <= 0.0:
            break
    return following


@rule
def _appeal(network: Network, lane: int, speed: float) -> float:
    """The faster an agent is, the less likely it is to turn."""
    path = lane_path(network, lane)
    return math.exp(-abs(path[-1].heading - path[0].heading) * (_STRAIGHTNESS + _STRAIGHTNESS_PER_MPS * speed))


@rule
def _smooth(way: Array) -> None:
    x, y = way[0].x, way[0].y
    for index in range(1, len(way) - 1):
        point, after = way[index], way[index + 1]
        x, y, point.x, point.y = point.x, point.y, (x + point.x + after.x) / 3, (y + point.y + after.y) / 3


@rule
def _point_onward(way: Array) -> None:
    for index, point in enumerate(way):
        before, after = way[max(index - 1, 0)], way[min(index + 1, len(way) - 1)]
        length = norm(after.x - before.x, after.y - before.y)
        point.cos, point.sin = ((after.x - before.x) / length, (after.y - before.y) / length) if length else (1.0, 0.0)


@rule
def _ease_in(agent: Record, style: Record, way: Array) -> None:
    """Shifts the way so that it leaves from the agent's own pose, and settles at its own place in the lane."""
    first = way[0]
    ahead, aside = to_frame(agent.x - first.x, agent.y - first.y, first.cos, first.sin)
    slope, rise = clamp(wrap_angle(agent.heading - math.atan2(first.sin, first.cos)), -0.8, 0.8), agent.z - first.z
    turning_m = min(style.settling_m, style.settling_m * 0.1 / max(abs(slope), 1e-6) + 6.0)
    for index, point in enumerate(way):
        left_over, turned = 1 - _eased(index / style.settling_m), min(index / turning_m, 1.0)
        left = style.aside + (aside - style.aside) * left_over + slope * index * (1 - turned) ** 2
        dx, dy = to_frame(ahead * left_over, left, point.cos, -point.sin)
        point.x, point.y, point.z = point.x + dx, point.y + dy, point.z + rise


@inline_rule
def _eased(share: float) -> float:
    share = clamp(share, 0.0, 1.0)
    return share * share * (3 - 2 * share)


@inline_rule
def locate(way: Array, x: float, y: float, arc: float) -> tuple[int, float, float]:
    """The waypoint nearest to a place, starting from a guess, and how far the place is beyond it and to its left."""
    for _ in range(3):
        index = int(clamp(arc + 0.5, 0.0, len(way) - 1.0))
        point = way[index]
        beyond, aside = to_frame(x - point.x, y - point.y, point.cos, point.sin)
        arc = index + beyond
    return index, beyond, aside


@rule
def _pass_standing(agents: Array, row: int, style: Record, way: Array) -> None:
    """Swerves around what stands at the side of the lane. What stands in its middle is waited for."""
    own = agents[row]
    for point in way:
        point.to_left = point.to_right = 0.0
    for other in agents:
        if other.speed > 0.0:
            continue
        index, beyond, aside = locate(way, other.x, other.y, norm(other.x - own.x, other.y - own.y))
        if index == 0 or abs(beyond) > 1.0 or not _IN_LANE_M < abs(aside) < _SWERVE_M:
            continue
        box = Rect(
            other.x, other.y, math.cos(other.heading), math.sin(other.heading), other.length / 2, other.width / 2
        )
        swerve = own.width / 2 + reach(box, -way[index].sin, way[index].cos) + style.side_gap_m - abs(aside)
        alongside = own.length / 2 + reach(box, way[index].cos, way[index].sin)
        if 0.0 < swerve < _WIDEST_SWERVE_M:
            for near in range(
                max(int(index - alongside - _SWERVE_M), 0), min(int(index + alongside + _SWERVE_M), len(way))
            ):
                point, shift = way[near], swerve * _eased(1 - (abs(near - index) - alongside) / _SWERVE_M)
                point.to_left, point.to_right = (
                    max(point.to_left, shift * (aside < 0)),
                    max(point.to_right, shift * (aside > 0)),
                )
    for index, point in enumerate(way):
        left = (point.to_left - point.to_right) * _eased(index / (_SWERVE_M / 2 + own.speed))
        point.x, point.y = point.x - left * point.sin, point.y + left * point.cos


@rule
def _limit_speeds(style: Record, way: Array) -> None:
    squared = _FASTEST_MPS**2
    for index in range(len(way) - 1, -1, -1):
        before, after = way[max(index - 2, 0)], way[min(index + 2, len(way) - 1)]
        curvature = abs(before.cos * after.sin - before.sin * after.cos) / 4
        squared = min(squared + style.braking, style.cornering / max(curvature, 1e-6))
        way[index].top_speed = math.sqrt(squared)
