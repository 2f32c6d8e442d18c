"""Other road users: their detections in a log, and their tracks at the engine's rate."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from simharness.scenarios.clock import STEPS_PER_FRAME
from simharness.scenarios.geometry import Rect, norm, wrap_angle
from simharness.scenarios.kernels import Array, Record, inline_rule, kernel, rule


class Kind(IntEnum):
    """nuPlan's object classes, with its numbers."""

    VEHICLE = 0
    PEDESTRIAN = 1
    BICYCLE = 2
    TRAFFIC_CONE = 3
    BARRIER = 4
    CZONE_SIGN = 5
    GENERIC_OBJECT = 6


# Positions are box centres, and velocities are in the world's frame. `track` indexes the log's track ids.
_MOTION = [(name, "f8") for name in ("x", "y", "heading", "vx", "vy")]
_IDENTITY = [("length", "f8"), ("width", "f8"), ("height", "f8"), ("track", "i4"), ("kind", "i4")]
DETECTION = np.dtype(_MOTION + _IDENTITY)
OBJECT = np.dtype([*_IDENTITY, ("first_speed", "f8"), ("first_step", "i8")])
OBJECT_STATE = np.dtype([*_MOTION, ("cos", "f8"), ("sin", "f8"), ("valid", "?")], align=True)


class Tracks(NamedTuple):
    """The objects of one scene in one or more worlds. A single world stands for all."""

    objects: Array  # OBJECT [object], as first detected
    states: Array  # OBJECT_STATE [world, object, step]


@inline_rule
def can_move(kind: int) -> bool:
    return kind <= Kind.BICYCLE.value


@inline_rule
def box(thing: Record, state: Record) -> Rect:
    return Rect(state.x, state.y, state.cos, state.sin, thing.length / 2, thing.width / 2)


@inline_rule
def place(state: Record, x: float, y: float, heading: float, vx: float, vy: float) -> None:
    state.x, state.y, state.heading, state.vx, state.vy = x, y, heading, vx, vy
    state.cos, state.sin, state.valid = math.cos(heading), math.sin(heading), True


def interpolate_tracks(detections: Array, frame_starts: Array, track_count: int) -> Tracks:
    """Tracks over consecutive frames, in order of appearance. Frame i is `[frame_starts[i]:frame_starts[i + 1]]`."""
    row_of_track = np.full(track_count, -1)
    rows = _number_tracks(detections, frame_starts, row_of_track)
    steps = (len(frame_starts) - 2) * STEPS_PER_FRAME + 1
    tracks = Tracks(np.zeros(rows, OBJECT), np.zeros((1, rows, steps), OBJECT_STATE))
    _interpolate(detections, frame_starts, row_of_track, np.full(rows, -1), tracks.objects, tracks.states[0])
    return tracks


@kernel
def _number_tracks(detections: Array, frame_starts: Array, row_of_track: Array) -> int:
    rows = 0
    for detection in detections[frame_starts[0] : frame_starts[-1]]:
        if row_of_track[detection.track] < 0:
            row_of_track[detection.track] = rows
            rows += 1
    return rows


@kernel
def _interpolate(
    detections: Array, frame_starts: Array, row_of_track: Array, last_seen: Array, objects: Array, states: Array
) -> None:
    for frame in range(len(frame_starts) - 1):
        step = frame * STEPS_PER_FRAME
        for seen in detections[frame_starts[frame] : frame_starts[frame + 1]]:
            row = row_of_track[seen.track]
            vx, vy = (seen.vx, seen.vy) if can_move(seen.kind) else (0.0, 0.0)
            place(states[row, step], seen.x, seen.y, seen.heading, vx, vy)
            if last_seen[row] < 0:
                thing = objects[row]
                thing.length, thing.width, thing.height = seen.length, seen.width, seen.height
                thing.track, thing.kind, thing.first_speed, thing.first_step = seen.track, seen.kind, norm(vx, vy), step
            else:
                _fill_between(states[row], last_seen[row], step)
            last_seen[row] = step
    for row in range(len(objects)):
        if last_seen[row] == objects[row].first_step:  # NAVSIM's oddity: seen once means present throughout
            for step in range(states.shape[1]):
                states[row, step] = states[row, last_seen[row]]


@rule
def _fill_between(track: Array, first: int, last: int) -> None:
    a, b = track[first], track[last]
    turn = wrap_angle(b.heading - a.heading)
    for step in range(first + 1, last):
        share = (step - first) / (last - first)
        x, y = a.x + share * (b.x - a.x), a.y + share * (b.y - a.y)
        vx, vy = a.vx + share * (b.vx - a.vx), a.vy + share * (b.vy - a.vy)
        place(track[step], x, y, wrap_angle(a.heading + share * turn), vx, vy)
