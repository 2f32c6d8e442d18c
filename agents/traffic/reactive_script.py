"""The script of `reactive` traffic: where each object is at each step if nobody gets in its way.

It is the log, and for vehicles whose log ends, a guess: those that stand stay, and those that move follow their lane.
"""

import math
from typing import NamedTuple

import numpy as np

from simharness.agents.traffic.lane_following import follow_lanes
from simharness.agents.traffic.replay import clear_of_ego
from simharness.metrics.traffic_lights import red_lights
from simharness.scenarios.clock import STEP_S, STEPS_PER_FRAME
from simharness.scenarios.geometry import Rect, clamp, norm, reach, rect_point, segment_rect, to_frame, touches
from simharness.scenarios.kernels import Array, Record, inline_rule, kernel, rule
from simharness.scenarios.paths import nearest_within, segment_at
from simharness.scenarios.ribbons import node_rect
from simharness.scenarios.road_map import LaneArrays
from simharness.scenarios.scene import Scene
from simharness.scenarios.tracks import OBJECT_STATE, Kind, Tracks, box, can_move
from simharness.scenarios.vehicle import body_at

# The rectangle holds all that the object covers on its script. `last` is the script's last step.
PART = np.dtype(
    [(name, "f8") for name in (*Rect._fields, "top_speed")]
    + [(name, "i8") for name in ("source", "first", "last_logged", "last", "neighbours")]
    + [("moves", "?"), ("is_signalled", "?")],
    align=True,
)
# `light` indexes the script's lights at the last step before the nose passes a stop line.
MARK = np.dtype([("arc", "f8"), ("light", "i8")])
NO_LIGHT = -1
LOOK_AHEAD_STEPS = 30  # the script outlasts the episode, so that nobody's way ends within braking distance

_COUNT, _LAST_STEP = range(2)  # of a track's sightings
_JITTER_M = 0.5  # boxes of standing objects wander by less
_STANDING_MPS = 1.0
_NEIGHBOUR_M = 0.5
_ON_CONNECTOR_M = 2.0
_ALIGNED_COS = 0.5


class Script(NamedTuple):
    """What all worlds of a scene share."""

    objects: Array  # OBJECT [object]
    parts: Array  # PART [object]
    states: Array  # OBJECT_STATE [object, step]
    marks: Array  # MARK [object, step]
    neighbours: Array  # [object, its `neighbours`]: the rows of those that it could ever touch
    red: Array  # bool [light, step]
    human: Array  # [step, 3]: the logged ego's poses; no steps in a synthetic scene


def write_script(scene: Scene, logged: Tracks) -> Script:
    """Its objects are those of `logged` that are clear of the ego at the start."""
    steps = logged.states.shape[2] + LOOK_AHEAD_STEPS
    known = scene.tracks(min(steps - 1, scene.future_steps))  # its first rows are those of `logged`
    rows = np.flatnonzero(clear_of_ego(scene, logged))
    parts = np.zeros(len(rows), PART)
    parts["source"] = rows
    lights = red_lights(scene, _signalled(scene, steps), steps - 1)
    script = Script(
        logged.objects[rows],
        parts,
        np.zeros((len(rows), steps), OBJECT_STATE),
        np.empty((len(rows), steps), MARK),
        np.empty((len(rows), len(rows)), np.int32),
        lights.red,
        np.empty((0, 3)) if scene.synthetic else scene.human_poses(np.arange(steps)).copy(),
    )
    detections, frame_starts, track_ids = scene.log.detections
    frames = frame_starts[scene.frame - 1 : scene.frame + known.states.shape[2] // STEPS_PER_FRAME + 2]
    sightings = np.zeros((len(track_ids), 2), np.int64)
    _copy_log(script, known.states[0], detections, frames, sightings)
    _complete(script, scene.map.arrays, scene.map.straight_on, lights.lanes, sightings)
    return script


def _signalled(scene: Scene, steps: int) -> set[int]:
    return set().union(*(scene.lights(step) for step in range(0, steps, STEPS_PER_FRAME)))


@kernel
def _copy_log(script: Script, known: Array, detections: Array, frames: Array, sightings: Array) -> None:
    """Unlike NAVSIM's replay, what is seen once is there once. `frames` begin one before the scene's."""
    for frame in range(len(frames) - 1):
        for seen in detections[frames[frame] : frames[frame + 1]]:
            sighting, step = sightings[seen.track], (frame - 1) * STEPS_PER_FRAME
            # Replay bridges the gaps in a track that lie within the episode, and no others.
            if step < script.states.shape[1] - LOOK_AHEAD_STEPS or sighting[_LAST_STEP] == step - STEPS_PER_FRAME:
                sighting[_COUNT], sighting[_LAST_STEP] = sighting[_COUNT] + 1, step
    for row in range(len(script.parts)):
        part, thing = script.parts[row], script.objects[row]
        part.first = thing.first_step
        part.last = part.last_logged = sightings[thing.track, _LAST_STEP]
        for step in range(part.first, part.last + 1):
            script.states[row, step] = known[part.source, step]


@kernel
def _complete(script: Script, lanes: LaneArrays, onward: Array, signalled: Array, sightings: Array) -> None:
    for row in range(len(script.parts)):
        part, thing, states = script.parts[row], script.objects[row], script.states[row]
        if thing.kind == Kind.VEHICLE.value and sightings[thing.track, _COUNT] > 1:  # once is often a false detection
            part.last += _guess(lanes, onward, states[part.last :])
        _measure(part, thing, states, script.marks[row])
        _sweep(part, thing, states)
        if part.moves and thing.kind != Kind.PEDESTRIAN.value:
            for light in range(len(signalled)):
                _mark_stop_line(script, row, lanes, signalled, light)
        for other in range(row):
            if touches(node_rect(part), node_rect(script.parts[other])):
                for one, another in (row, other), (other, row):
                    script.neighbours[one, script.parts[one].neighbours] = another
                    script.parts[one].neighbours += 1


@rule
def _guess(lanes: LaneArrays, onward: Array, states: Array) -> int:
    """Continue from the first of `states`, and count the steps added."""
    if norm(states[0].vx, states[0].vy) > _STANDING_MPS:
        return follow_lanes(lanes, onward, states)
    for step in range(1, len(states)):
        states[step] = states[0]
        states[step].vx = states[step].vy = 0.0
    return len(states) - 1


@rule
def _measure(part: Record, thing: Record, states: Array, marks: Array) -> None:
    """Arc lengths go from anchor to anchor, so that the jitter of a standing box adds up to nothing."""
    anchor, arc = part.first, 0.0
    for step in range(len(marks)):
        if part.first < step <= part.last:
            distance = norm(states[step].x - states[anchor].x, states[step].y - states[anchor].y)
            arc = max(arc, marks[anchor].arc + distance)
            part.top_speed = max(part.top_speed, (arc - marks[step - 1].arc) / STEP_S)
            anchor = step if distance > _JITTER_M else anchor
        marks[step].arc, marks[step].light = arc, NO_LIGHT
    part.moves = can_move(thing.kind) and anchor > part.first


@rule
def _sweep(part: Record, thing: Record, states: Array) -> None:
    start, end = states[part.first], states[part.last]
    chord = segment_rect(start.x, start.y, end.x, end.y, 0.0) if part.moves else box(thing, start)
    rear, front, right, left = math.inf, -math.inf, math.inf, -math.inf
    for state in states[part.first : part.last + 1]:
        along, across = to_frame(state.x - chord.x, state.y - chord.y, chord.cos, chord.sin)
        length, width = reach(box(thing, state), chord.cos, chord.sin), reach(box(thing, state), -chord.sin, chord.cos)
        rear, front = min(rear, along - length), max(front, along + length)
        right, left = min(right, across - width), max(left, across + width)
    part.x, part.y = rect_point(chord, (rear + front) / 2, (right + left) / 2)
    part.cos, part.sin = chord.cos, chord.sin
    part.half_length, part.half_width = (front - rear) / 2 + _NEIGHBOUR_M, (left - right) / 2 + _NEIGHBOUR_M


@rule
def _mark_stop_line(script: Script, row: int, lanes: LaneArrays, signalled: Array, light: int) -> None:
    """Of the connectors that begin where the nose passes, the one that the script then stays nearest to counts."""
    part, marks, start = script.parts[row], script.marks[row], lanes.points[lanes.starts[signalled[light]]]
    line = Rect(start.x, start.y, math.cos(start.heading), math.sin(start.heading), 0.0, _ON_CONNECTOR_M)
    if not touches(line, node_rect(part)):
        return
    was_before = False
    for step in range(part.first, part.last + 1):
        outline = box(script.objects[row], script.states[row, step])
        x, y = rect_point(outline, outline.half_length, 0.0)
        along, across = to_frame(x - line.x, y - line.y, line.cos, line.sin)
        is_aligned = outline.cos * line.cos + outline.sin * line.sin > _ALIGNED_COS
        if was_before and along >= 0.0 and abs(across) < _ON_CONNECTOR_M and is_aligned:
            rival, least = marks[step - 1].light, _ON_CONNECTOR_M
            if rival != NO_LIGHT:
                least = _misfit(script, row, step, lanes, signalled[rival])
            if _misfit(script, row, step, lanes, signalled[light]) < least:
                marks[step - 1].light, part.is_signalled = light, True
        was_before = along < 0.0


@rule
def _misfit(script: Script, row: int, first: int, lanes: LaneArrays, lane: int) -> float:
    """The mean distance of the nose from a connector, while it passes along it."""
    path, marks = lanes.points[lanes.starts[lane] : lanes.starts[lane + 1]], script.marks[row]
    total, count = 0.0, 0
    for step in range(first, script.parts[row].last + 1, STEPS_PER_FRAME):
        if count > 0 and marks[step].arc - marks[first - 1].arc > path[len(path) - 1].arc:
            break
        outline = box(script.objects[row], script.states[row, step])
        x, y = rect_point(outline, outline.half_length, 0.0)
        total, count = total + nearest_within(path, x, y, math.inf)[0], count + 1
    return total / count


@inline_rule
def step_at(script: Script, row: int, arc: float) -> int:
    """The first step at which a moving object's script has reached an arc length."""
    part = script.parts[row]
    return part.first + segment_at(script.marks[row, part.first : part.last + 1], arc)


@rule
def outline_at(script: Script, row: int, arc: float) -> Rect:
    """A moving object's box at an arc length, which is clamped to its script."""
    step = step_at(script, row, arc)
    a, b = script.states[row, step - 1], script.states[row, step]
    low, high = script.marks[row, step - 1].arc, script.marks[row, step].arc
    share = clamp((arc - low) / (high - low), 0.0, 1.0) if high > low else 0.0
    cos, sin = a.cos + share * (b.cos - a.cos), a.sin + share * (b.sin - a.sin)
    x, y, size, thing = a.x + share * (b.x - a.x), a.y + share * (b.y - a.y), norm(cos, sin), script.objects[row]
    return Rect(x, y, cos / size, sin / size, thing.length / 2, thing.width / 2)


@inline_rule
def human_outline(script: Script, step: int) -> Rect:
    x, y, heading = script.human[step, 0], script.human[step, 1], script.human[step, 2]
    return body_at(x, y, math.cos(heading), math.sin(heading))
