"""What PDM-Closed expects of the objects around it: constant speed along their own axis."""

import math

import numpy as np

from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import norm, touches
from simharness.scenarios.kernels import Array, kernel
from simharness.scenarios.tracks import OBJECT_STATE, Kind, Tracks, box
from simharness.scenarios.vehicle import body

UPDATE_STEPS = 2  # the forecast moves, and leaders are looked for, at every second step
_RANGE_M = 100.0
_STATIC = Kind.TRAFFIC_CONE.value
_MOST_OF_KIND = (50, 25, 10, 50)  # the nearest vehicles, pedestrians, bicycles and static objects


def forecast(ego: Array, tracks: Tracks, step: int, steps: int) -> Tracks:
    """Tracks for steps 0 to `steps`, from what the first world shows at `step`. `ego` is an array of one state."""
    distances = np.empty(len(tracks.objects))
    _measure(ego, tracks, step, distances)
    order = np.lexsort((distances, np.minimum(tracks.objects["kind"], _STATIC)))
    rows = order[: _keep_nearest(tracks.objects, distances, order)]
    result = Tracks(tracks.objects.take(rows), np.empty((1, len(rows), steps + 1), OBJECT_STATE))
    _extrapolate(ego, tracks, step, rows, result)
    return result


@kernel
def _measure(ego: Array, tracks: Tracks, step: int, distances: Array) -> None:
    centre = body(ego[0])
    for row in range(len(distances)):
        state = tracks.states[0, row, step]
        is_seen = state.valid and tracks.objects[row].first_step <= step
        distances[row] = norm(state.x - centre.x, state.y - centre.y) if is_seen else math.inf


@kernel
def _keep_nearest(objects: Array, distances: Array, order: Array) -> int:
    """Move the nearest of each kind to the front of `order`, which is sorted by kind and distance, and count them."""
    count, kind, taken = 0, -1, 0
    for row in order:
        if min(objects[row].kind, _STATIC) != kind:
            kind, taken = min(objects[row].kind, _STATIC), 0
        taken += 1
        if distances[row] <= _RANGE_M and taken <= _MOST_OF_KIND[kind]:
            order[count] = row
            count += 1
    return count


@kernel
def _extrapolate(ego: Array, tracks: Tracks, step: int, rows: Array, result: Tracks) -> None:
    for index in range(len(rows)):
        thing, now = result.objects[index], tracks.states[0, rows[index], step]
        speed = norm(now.vx, now.vy)
        thing.first_speed = 0.0 if math.isnan(speed) else speed
        velocity = thing.first_speed if now.vx * now.cos + now.vy * now.sin > 0.0 else -thing.first_speed
        is_clear = not touches(body(ego[0]), box(thing, now))  # what already touches the ego is ignored
        for later in range(result.states.shape[2]):
            result.states[0, index, later] = now
            state, travel = result.states[0, index, later], velocity * (later - later % UPDATE_STEPS) * STEP_S
            state.x, state.y, state.valid = now.x + travel * now.cos, now.y + travel * now.sin, is_clear
