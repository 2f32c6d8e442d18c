"""What is in an agent's way: someone on it, someone about to cross it, or a red light."""

import math

from simharness.agents.lane_follow.ways import SIGHT_M, SIGHT_S, locate
from simharness.scenarios.geometry import Rect, norm, reach, to_frame
from simharness.scenarios.kernels import Array, Record, inline_rule, rule

HARDEST_BRAKING = 7.0  # m/s2
_STOPPING_FOR_OTHERS = 4.5  # m/s2; who would need more goes on
_SIDE_MARGIN_M = 0.15
_CROSSING_MPS, _FORESIGHT_S, _CLEARING_S = 0.4, 3.5, 0.8
_STOP_LINE_M = 0.5


@inline_rule
def safe_speed(style: Record, gap: float, leader_speed: float) -> float:
    """The speed from which the agent could still stop behind a leader that brakes as it does."""
    lag = style.braking * style.headway_s
    return math.sqrt(max(lag * lag + leader_speed**2 + 2 * style.braking * gap, lag * lag)) - lag


@rule
def look_out(movers: Array, row: int, style: Record, way: Array, is_red: Array) -> None:
    """Sets the mover's `free_until` and `leader_speed` by whatever slows it most."""
    own = movers[row]
    sight = min(own.speed * SIGHT_S + SIGHT_M, len(way) - 1 - own.arc)
    gap, leader_speed = _gap_to_red_light(own, way, is_red, sight), 0.0
    slowest = safe_speed(style, gap, leader_speed)
    for index, other in enumerate(movers):
        dx, dy = other.x - own.x, other.y - own.y
        if dx * dx + dy * dy > sight * sight or dx * own.cos + dy * own.sin < 0.0:
            continue
        if index != row and other.is_present and not (own.is_walker and other.is_walker):
            other_gap, other_speed = _gap_to(own, other, way, norm(dx, dy))
            speed = safe_speed(style, other_gap - style.standing_gap_m, other_speed)
            if speed < slowest:
                slowest, gap, leader_speed = speed, other_gap - style.standing_gap_m, other_speed
    own.free_until, own.leader_speed = own.arc + gap, leader_speed


@rule
def _gap_to_red_light(own: Record, way: Array, is_red: Array, sight: float) -> float:
    for index in range(int(own.arc) + 1, int(own.arc + sight)):
        lane = way[index].lane
        if lane != way[index - 1].lane and is_red[lane] and _can_stop(own, index - own.arc):
            return index - 1 - own.arc - own.half_length - _STOP_LINE_M
    return math.inf


@inline_rule
def _can_stop(own: Record, gap: float) -> bool:
    return own.speed**2 <= 2 * _STOPPING_FOR_OTHERS * gap


@rule
def _gap_to(own: Record, other: Record, way: Array, distance: float) -> tuple[float, float]:
    """How far the way is clear of another agent, and that one's speed along it."""
    index, beyond, aside = locate(way, other.x, other.y, own.arc + distance)
    point, arc = way[index], index + beyond
    if abs(beyond) > 2.0 or arc <= own.arc:
        return math.inf, 0.0
    box = Rect(other.x, other.y, other.box_cos, other.box_sin, other.half_length, other.half_width)
    gap = arc - own.arc - own.half_length - reach(box, point.cos, point.sin)
    clearance = own.half_width + reach(box, -point.sin, point.cos) + _SIDE_MARGIN_M
    along, leftward = to_frame(other.speed * other.cos, other.speed * other.sin, point.cos, point.sin)
    if abs(aside) < clearance:
        return gap, max(along, 0.0)
    closing = -leftward if aside > 0.0 else leftward
    if closing > _CROSSING_MPS and abs(aside) - clearance < closing * _FORESIGHT_S:
        enters_s, leaves_s = (abs(aside) - clearance) / closing, (abs(aside) + clearance) / closing
        gap += along * enters_s
        arrives_s = gap / max(own.speed, 1.0)
        has_priority = enters_s < arrives_s or other.is_walker
        if has_priority and arrives_s < leaves_s + _CLEARING_S and gap > 0.0 and _can_stop(own, gap):
            return gap, max(along, 0.0)
    return math.inf, 0.0
