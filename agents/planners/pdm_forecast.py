"""What PDM-Closed expects of the objects around it: constant speed along their own axis."""

import math

import numpy as np

from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import norm, touches
from simharness.scenarios.kernels import Array, Record, kernel, rule
from simharness.scenarios.tracks import OBJECT, OBJECT_STATE, Kind, Tracks, box
from simharness.scenarios.vehicle import body

UPDATE_STEPS = 2  # the forecast moves, and leaders are looked for, at every second step
_RANGE_M = 100.0
_STATIC = Kind.TRAFFIC_CONE.value
_MOST_OF_KIND = (50, 25, 10, 50)  # the nearest vehicles, pedestrians, bicycles and static objects


def forecast(ego: Array, tracks: Tracks, step: int, steps: int) -> Tracks:
    """Tracks for steps 0 to `steps`, from what the first world shows at `step`. `ego` is an array of one state."""
    keys, most = np.empty((2, len(tracks.objects))), min(len(tracks.objects), sum(_MOST_OF_KIND))
    _measure(ego, tracks, step, keys)
    room = Tracks(np.empty(most, OBJECT), np.empty((1, most, steps + 1), OBJECT_STATE))
    count = _extrapolate_nearest(ego, tracks, step, keys[0], np.lexsort(keys), room)
    return Tracks(room.objects[:count], room.states[:, :count])


@kernel
def _measure(ego: Array, tracks: Tracks, step: int, keys: Array) -> None:
    """Fill in each object's distance and kind."""
    centre = body(ego[0])
    for row in range(len(tracks.objects)):
        thing, state = tracks.objects[row], tracks.states[0, row, step]
        is_seen = state.valid and thing.first_step <= step
        keys[0, row] = norm(state.x - centre.x, state.y - centre.y) if is_seen else math.inf
        keys[1, row] = min(thing.kind, _STATIC)


@kernel
def _extrapolate_nearest(ego: Array, tracks: Tracks, step: int, distances: Array, order: Array, room: Tracks) -> int:
    """Fill `room` with the nearest of each kind, and count them. `order` is by kind and distance."""
    count, kind, taken = 0, -1, 0
    for row in order:
        if min(tracks.objects[row].kind, _STATIC) != kind:
            kind, taken = min(tracks.objects[row].kind, _STATIC), 0
        taken += 1
        if distances[row] <= _RANGE_M and taken <= _MOST_OF_KIND[kind]:
            room.objects[count] = tracks.objects[row]
            _extrapolate(ego[0], room.objects[count], tracks.states[0, row, step], room.states[0, count])
            count += 1
    return count


@rule
def _extrapolate(ego: Record, thing: Record, now: Record, states: Array) -> None:
    speed = norm(now.vx, now.vy)
    thing.first_speed = 0.0 if math.isnan(speed) else speed
    velocity = thing.first_speed if now.vx * now.cos + now.vy * now.sin > 0.0 else -thing.first_speed
    is_clear = not touches(body(ego), box(thing, now))  # what already touches the ego is ignored
    for later in range(len(states)):
        states[later] = now
        state, travel = states[later], velocity * (later - later % UPDATE_STEPS) * STEP_S
        state.x, state.y, state.valid = now.x + travel * now.cos, now.y + travel * now.sin, is_clear
