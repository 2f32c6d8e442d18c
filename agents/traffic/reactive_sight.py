"""How far a `reactive` agent can go before it must have stopped: for another road user, or for a red light.

Whoever moves claims the way that it needs to stop. Others keep out of that claim, as they keep off its box.
"""

import math

import numpy as np

from simharness.agents.traffic.reactive_script import NO_LIGHT, Script, outline_at, step_at
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import Rect, norm, rect_point, segment_rect, separation, touches
from simharness.scenarios.kernels import Array, Record, inline_rule, rule
from simharness.scenarios.ribbons import node_rect
from simharness.scenarios.tracks import Kind, box

WAITING, ON_TIME, LATE, GONE = range(4)
_CLAIM_PIECES = 3
# One for each object, and the ego's last. `ahead` is the direction of travel; only the ego has a `curvature`.
# `claim` holds the rectangles of a claim of the length `claimed`, as many may ask for them before it moves again.
MOTION = np.dtype(
    [(name, "f8") for name in (*Rect._fields, "ahead_x", "ahead_y", "arc", "speed", "curvature", "claimed")]
    + [
        ("status", "i4"),
        ("is_disturbed", "?"),
        ("is_off_log", "?"),
        ("claim", "f8", (_CLAIM_PIECES, len(Rect._fields))),
    ],
    align=True,
)
BRAKING_MPS2, HARDEST_BRAKING_MPS2 = 4.0, 8.0

_CLEARANCE_M = 0.1
_LOGGED_OVERLAP_SLACK_M = 0.2
_PROBE_M = 0.2
_PROBE_SHARE = 0.7  # of the free distance: in a turn, a box's corners move faster than its centre
_ALIGNED_COS = 0.7
_REACTION_S, _RIGHT_OF_WAY_S = 0.3, 3.0


@inline_rule
def stopping_distance(speed: float, braking: float) -> float:
    return speed * speed / (2 * braking)


@inline_rule
def room_before(script: Script, motions: Array, row: int, other: int, sight: float) -> float:
    """How far `row` may go on account of `other`, which may be the ego. Nothing beyond `sight` is looked at."""
    me, it = motions[row], motions[other]
    claim = _claim_length(script, motions, row, other)
    radii = me.half_length + me.half_width + it.half_length + it.half_width
    if norm(it.x - me.x, it.y - me.y) > sight + claim + radii:
        return math.inf
    return _room_before_near(script, motions, row, other, sight, claim)


@rule
def _room_before_near(script: Script, motions: Array, row: int, other: int, sight: float, claim: float) -> float:
    me, it = motions[row], motions[other]
    room = _distance_to(script, me, row, node_rect(it), _CLEARANCE_M, sight)
    if room < math.inf and other < len(script.parts):
        room = _distance_to(script, me, row, node_rect(it), _clearance(script, row, other), sight)
    if room < math.inf:
        there = outline_at(script, row, me.arc + room)
        along = (it.ahead_x * there.cos + it.ahead_y * there.sin) * np.sign(me.ahead_x * me.cos + me.ahead_y * me.sin)
        if abs(along) > _ALIGNED_COS:  # it stops further on, or if it comes this way, nearer
            return room + math.copysign(stopping_distance(it.speed * along, BRAKING_MPS2), along)
    distance = math.inf
    for piece in range(_CLAIM_PIECES if claim > 0.0 else 0):
        claimed = _claim_piece(script, motions, other, claim, piece)
        if touches(node_rect(me), claimed):  # who is there first goes on
            return room
        distance = min(distance, _distance_to(script, me, row, claimed, 0.0, min(sight, distance)))
    return min(room, _room_before_claim(me, it, distance)) if distance < math.inf else room


@inline_rule
def _room_before_claim(me: Record, it: Record, distance: float) -> float:
    alignment = me.ahead_x * it.ahead_x + me.ahead_y * it.ahead_y
    if alignment > _ALIGNED_COS:  # merging: the one behind gives way
        x, y = me.ahead_x + it.ahead_x, me.ahead_y + it.ahead_y
        lead = ((it.x - me.x) * x + (it.y - me.y) * y) / norm(x, y)
        gap = lead - me.half_length - it.half_length
        return max(distance, gap + stopping_distance(it.speed, BRAKING_MPS2)) if lead > 0.0 else math.inf
    # Who is too late to stop had better clear a crossing.
    return distance if alignment < -_ALIGNED_COS or _can_stop(me, distance) else math.inf


@inline_rule
def _can_stop(me: Record, distance: float) -> bool:
    return stopping_distance(me.speed, HARDEST_BRAKING_MPS2) <= distance


@inline_rule
def braking_claim(motion: Record) -> float:
    return stopping_distance(motion.speed, BRAKING_MPS2) + motion.speed * _REACTION_S


@inline_rule
def _claim_length(script: Script, motions: Array, row: int, other: int) -> float:
    """Pedestrians have the right of way over vehicles. The ego and those on their log have it over those off theirs."""
    it, is_ego = motions[other], other == len(script.parts)
    if script.objects[row].kind == Kind.PEDESTRIAN.value:
        goes_first = False
    else:
        is_pedestrian = not is_ego and script.objects[other].kind == Kind.PEDESTRIAN.value
        goes_first = is_pedestrian or (motions[row].is_off_log and (is_ego or not it.is_off_log))
    return max(braking_claim(it), it.speed * _RIGHT_OF_WAY_S * goes_first)


@rule
def _position_after(script: Script, motions: Array, row: int, distance: float) -> tuple[float, float]:
    motion = motions[row]
    if row < len(script.parts):
        outline = outline_at(script, row, motion.arc + distance)
        return outline.x, outline.y
    half_turn = min(distance * abs(motion.curvature), math.pi / 2) / 2  # the ego is taken to hold its steering
    heading = Rect(motion.x, motion.y, motion.ahead_x, motion.ahead_y, 0.0, 0.0)
    return rect_point(
        heading, distance * math.cos(half_turn), math.copysign(distance * math.sin(half_turn), motion.curvature)
    )


@inline_rule
def _claim_piece(script: Script, motions: Array, row: int, claim: float, piece: int) -> Rect:
    if motions[row].claimed != claim:
        _stake_claim(script, motions, row, claim)
    own = motions[row].claim[piece]
    return Rect(own[0], own[1], own[2], own[3], own[4], own[5])


@rule
def _stake_claim(script: Script, motions: Array, row: int, claim: float) -> None:
    motion, (ax, ay) = motions[row], _position_after(script, motions, row, 0.0)
    for piece in range(_CLAIM_PIECES):
        bx, by = _position_after(script, motions, row, claim * (piece + 1) / _CLAIM_PIECES)
        chord, own = segment_rect(ax, ay, bx, by, 0.0), motion.claim[piece]
        own[0], own[1], own[4], own[5] = chord.x, chord.y, chord.half_length + motion.half_length, motion.half_width
        own[2], own[3] = (chord.cos, chord.sin) if chord.half_length > _PROBE_M else (motion.cos, motion.sin)
        ax, ay = bx, by
    motion.claimed = claim


@rule
def is_in_claim(script: Script, motions: Array, row: int, claim: float, outline: Rect) -> bool:
    for piece in range(_CLAIM_PIECES):  # noqa: SIM110 (no generators in compiled code)
        if touches(outline, _claim_piece(script, motions, row, claim, piece)):
            return True
    return False


@rule
def _distance_to(script: Script, me: Record, row: int, obstacle: Rect, clearance: float, sight: float) -> float:
    """How far along its script an agent stays clear of a rectangle. Drawing away from one that is near is free."""
    if separation(node_rect(script.parts[row]), obstacle) > 0.0:
        return math.inf
    sight = min(sight, script.marks[row, script.parts[row].last].arc - me.arc)
    distance, gap = 0.0, separation(node_rect(me), obstacle)
    clearance = min(clearance, gap)
    while distance < sight:
        probe = min(distance + max(_PROBE_M, (gap - clearance) * _PROBE_SHARE), sight)
        gap = separation(outline_at(script, row, me.arc + probe), obstacle)
        if gap < clearance:
            return distance
        distance = probe
    return math.inf


@rule
def _clearance(script: Script, row: int, other: int) -> float:
    """Two that pass closely in the log, or whose boxes overlap there, may do so again."""
    a, b, least = script.parts[row], script.parts[other], math.inf
    for step in range(max(a.first, b.first), min(a.last_logged, b.last_logged) + 1):
        own, others = script.states[row, step], script.states[other, step]
        least = min(least, separation(box(script.objects[row], own), box(script.objects[other], others)))
    return min(_CLEARANCE_M, least / 2) if least > 0.0 else least - _LOGGED_OVERLAP_SLACK_M


@rule
def room_before_light(script: Script, me: Record, row: int, step: int, sight: float) -> float:
    """A light counts if it is red now or on arrival, unless the logged driver passed it at red, as in a right turn."""
    part, marks = script.parts[row], script.marks[row]
    for passing in range(step_at(script, row, me.arc), part.last):
        light, distance = marks[passing].light, marks[passing].arc - me.arc
        if distance > sight:
            break
        if light != NO_LIGHT and not (passing < part.last_logged and script.red[light, passing + 1]):
            arrival = int(min(step + distance / max(me.speed, 1.0) / STEP_S + 1, script.red.shape[1] - 1))
            if (script.red[light, step] or script.red[light, arrival]) and _can_stop(me, distance):
                return distance
    return math.inf
