"""One step of `reactive` traffic.

An agent on its log trusts all others that are on theirs, and looks only at the ego and at those off their log.
An agent off its log, because it is late or its log has ended, looks at everybody and at the lights.
"""

import math

from simharness.agents.traffic.reactive_script import Script, human_outline, outline_at, step_at
from simharness.agents.traffic.reactive_sight import (
    BRAKING_MPS2,
    GONE,
    HARDEST_BRAKING_MPS2,
    LATE,
    ON_TIME,
    WAITING,
    braking_claim,
    is_in_claim,
    room_before,
    room_before_light,
    stopping_distance,
)
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import Rect, norm, touches
from simharness.scenarios.kernels import Array, Record, inline_rule, kernel, rule
from simharness.scenarios.ribbons import node_rect
from simharness.scenarios.tracks import Kind, box, place
from simharness.scenarios.vehicle import WHEEL_BASE_M, body

_STANDING_GAP_M, _PEDESTRIAN_GAP_M = 1.0, 0.3
_HEADWAY_S = 1.0  # of those off their log; the others keep the logged one
_SPEEDING_UP_MPS2, _EASING_MPS2 = 2.0, 2.0
_HURRY = 1.1  # a late agent's speed, relative to the logged speed at that place
_ROLLING_MPS = 5.0  # its speed where the log stood, at most its own top speed
_HUMAN_LEAD_STEPS = 15
_NOBODY = -1


@kernel
def advance_worlds(script: Script, motions: Array, states: Array, rollouts: Array, first: int, last: int) -> None:
    """`states` start as the script's. Those who leave it overwrite theirs."""
    for world in range(len(motions)):
        for step in range(first + 1 if first > 0 else 0, last + 1):
            _step(script, motions[world], states[world], rollouts[world, step], step)


@rule
def _step(script: Script, motions: Array, states: Array, ego: Record, step: int) -> None:
    _set_ego(motions[len(script.parts)], ego)
    for row in range(len(script.parts)):
        if step == 0:
            _put_on_script(script, motions[row], row, step)
            motions[row].status = ON_TIME if script.parts[row].first == 0 else WAITING
        elif _is_present(motions[row]):
            motions[row].is_off_log = motions[row].status == LATE or step > script.parts[row].last_logged
            if script.parts[row].moves:
                _drive(script, motions, row, step, states[row, step])
            else:
                _put_on_script(script, motions[row], row, step)
    for row in range(len(script.parts)):
        part, motion = script.parts[row], motions[row]
        if motion.status == WAITING and part.first <= step <= part.last_logged:
            _try_to_enter(script, motions, row, step)
    for row in range(len(script.parts)):
        if _is_guess(motions[row]) and _contradicts_log(script, motions, row, step):
            motions[row].status = GONE
        states[row, step].valid = _is_present(motions[row])


@inline_rule
def _is_present(motion: Record) -> bool:
    return motion.status == ON_TIME or motion.status == LATE


@inline_rule
def _is_guess(motion: Record) -> bool:
    """Beyond its log, and not held up by the ego, however indirectly. Where it conflicts with the log, it leaves."""
    return _is_present(motion) and motion.is_off_log and not motion.is_disturbed


@inline_rule
def _set_outline(motion: Record, outline: Rect) -> None:
    motion.x, motion.y, motion.cos, motion.sin, motion.half_length, motion.half_width = outline
    motion.claimed = math.nan


@inline_rule
def _set_ego(motion: Record, ego: Record) -> None:
    _set_outline(motion, body(ego))
    sense = 1.0 if ego.vx >= 0.0 else -1.0
    motion.ahead_x, motion.ahead_y, motion.speed = sense * ego.cos, sense * ego.sin, abs(ego.vx)
    motion.curvature = sense * math.tan(ego.steering) / WHEEL_BASE_M
    motion.status, motion.is_disturbed, motion.is_off_log = LATE, True, True


@inline_rule
def _scripted_speed(script: Script, row: int, step: int) -> float:
    """On the way to a step."""
    part, marks = script.parts[row], script.marks[row]
    step = min(max(step, part.first + 1), part.last)
    return (marks[step].arc - marks[step - 1].arc) / STEP_S if part.moves else 0.0


@inline_rule
def _face_travel(motion: Record, dx: float, dy: float) -> None:
    distance = norm(dx, dy)
    motion.ahead_x, motion.ahead_y = (dx / distance, dy / distance) if distance > 0.02 else (motion.cos, motion.sin)


@inline_rule
def _put_on_script(script: Script, motion: Record, row: int, step: int) -> None:
    state = script.states[row, step]
    _set_outline(motion, box(script.objects[row], state))
    motion.status = ON_TIME if state.valid else GONE
    if script.parts[row].moves:
        motion.arc, motion.speed = script.marks[row, step].arc, _scripted_speed(script, row, step)
        _face_travel(motion, state.vx * STEP_S, state.vy * STEP_S)


@inline_rule
def _drive(script: Script, motions: Array, row: int, step: int, state: Record) -> None:
    me, part = motions[row], script.parts[row]
    wanted = _scripted_speed(script, row, step) if me.status == ON_TIME else _catching_up(script, me, row, step)
    room, leader = _room(script, motions, row, step, wanted)
    speed = min(wanted, max(_safe_speed(room), me.speed - HARDEST_BRAKING_MPS2 * STEP_S))
    if me.is_off_log:
        speed = min(speed, max(_safe_speed(room - me.speed * _HEADWAY_S), me.speed - _EASING_MPS2 * STEP_S))
    if speed < wanted and leader != _NOBODY:
        me.is_disturbed |= motions[leader].is_disturbed
    arc = me.arc + speed * STEP_S
    if (me.status == ON_TIME and speed == wanted) or arc > script.marks[row, step].arc:
        _put_on_script(script, me, row, step)
        return
    outline = outline_at(script, row, arc) if speed > 0.0 else node_rect(me)
    dx, dy = outline.x - me.x, outline.y - me.y
    _set_outline(me, outline)
    _face_travel(me, dx, dy)
    me.arc, me.speed, me.is_off_log = arc, speed, True
    me.status = GONE if step > part.last and arc >= script.marks[row, part.last].arc else LATE
    place(state, me.x, me.y, math.atan2(me.sin, me.cos), speed * me.ahead_x, speed * me.ahead_y)


@inline_rule
def _safe_speed(room: float) -> float:
    """The speed from which one more step and then braking take up the room."""
    lost = BRAKING_MPS2 * STEP_S
    return math.sqrt(lost * lost + 2 * BRAKING_MPS2 * max(room, 0.0)) - lost


@rule
def _catching_up(script: Script, me: Record, row: int, step: int) -> float:
    """A late agent's speed on a free road. It never passes its script, and eases into it."""
    part = script.parts[row]
    wanted = _HURRY * max(_scripted_speed(script, row, step_at(script, row, me.arc)), min(_ROLLING_MPS, part.top_speed))
    if step <= part.last:
        lag = max(script.marks[row, step - 1].arc - me.arc, 0.0)
        wanted = min(wanted, _scripted_speed(script, row, step) + math.sqrt(_EASING_MPS2 * lag))
    return min(max(wanted, me.speed - BRAKING_MPS2 * STEP_S), me.speed + _SPEEDING_UP_MPS2 * STEP_S)


@inline_rule
def _room(script: Script, motions: Array, row: int, step: int, speed: float) -> tuple[float, int]:
    """The distance within which an agent must be able to stop, and on whose account."""
    me, part, ego = motions[row], script.parts[row], len(script.parts)
    gap = _PEDESTRIAN_GAP_M if script.objects[row].kind == Kind.PEDESTRIAN.value else _STANDING_GAP_M
    needed = stopping_distance(speed, BRAKING_MPS2) + speed * STEP_S + gap
    sight, least, leader = needed + speed * _HEADWAY_S * me.is_off_log, math.inf, _NOBODY
    if speed == 0.0:
        return least, leader
    if me.is_off_log and part.is_signalled:
        least = room_before_light(script, me, row, step, sight)
    for index in range(part.neighbours + 1):
        other = script.neighbours[row, index] if index < part.neighbours else ego
        if _is_present(motions[other]) and (me.is_off_log or motions[other].is_off_log):
            room = room_before(script, motions, row, other, sight)
            if room < needed and _is_guess(motions[other]) and not me.is_off_log:
                motions[other].status = GONE
            elif room < least:
                least, leader = room, other
    return least - gap, leader


@rule
def _try_to_enter(script: Script, motions: Array, row: int, step: int) -> None:
    """An object stays hidden, keeping to its log, until it touches nobody and nobody has to brake hard for it."""
    me, part, ego = motions[row], script.parts[row], len(script.parts)
    _put_on_script(script, me, row, step)
    sight = stopping_distance(me.speed, BRAKING_MPS2) + _STANDING_GAP_M
    for index in range(part.neighbours + 1):
        other = script.neighbours[row, index] if index < part.neighbours else ego
        it = motions[other]
        if _is_present(it) and not _is_guess(it):
            is_blocked = touches(node_rect(me), node_rect(it))
            if it.is_off_log:
                is_blocked |= it.speed > 0.0 and is_in_claim(script, motions, other, braking_claim(it), node_rect(me))
                is_blocked |= me.speed > 0.0 and room_before(script, motions, row, other, sight) < sight
            if is_blocked:
                me.status = WAITING
                return


@rule
def _contradicts_log(script: Script, motions: Array, row: int, step: int) -> bool:
    """Whether a guess touches anybody but the ego, or is where the logged ego is about to drive."""
    me = motions[row]
    for other in script.neighbours[row, : script.parts[row].neighbours]:
        if _is_present(motions[other]) and touches(node_rect(me), node_rect(motions[other])):
            return True
    if len(script.human) == 0:
        return False
    human = human_outline(script, step)
    is_ahead = (me.x - human.x) * human.cos + (me.y - human.y) * human.sin > 0.0
    return is_ahead and (
        touches(node_rect(me), human) or touches(node_rect(me), human_outline(script, step + _HUMAN_LEAD_STEPS))
    )
