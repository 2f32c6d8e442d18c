"""What PDM-Closed expects of the objects around it: constant speed along their own axis."""

import math

import numpy as np

from simharness.scenarios.geometry import norm, touches
from simharness.scenarios.kernels import Array, kernel
from simharness.scenarios.tracks import OBJECT_STATE, Kind, Tracks, box
from simharness.scenarios.vehicle import STEP_S, body

UPDATE_STEPS = 2  # the forecast moves, and leaders are looked for, at every second step
_RANGE_M = 100.0
_STATIC = Kind.TRAFFIC_CONE.value
_MOST_OF_KIND = (50, 25, 10, 50)  # the nearest vehicles, pedestrians, bicycles and static objects


def forecast(ego: Array, tracks: Tracks, step: int, steps: int) -> Tracks:
    """Tracks for steps 0 to `steps`, from what the first world shows at `step`. `ego` is an array of one state."""
    distances = np.empty(len(tracks.objects))
    _measure(ego, tracks, step, distances)
    kinds = np.minimum(tracks.objects["kind"], _STATIC)
    order = np.lexsort((distances, (kinds + 1) % len(_MOST_OF_KIND)))  # static objects first: the order breaks ties
    rows = np.empty(len(order), np.int64)
    rows = rows[: _choose(ego, tracks, step, order, distances, rows)]
    result = Tracks(tracks.objects.take(rows), np.empty((1, len(rows), steps + 1), OBJECT_STATE))
    _extrapolate(tracks, step, rows, result)
    return result


@kernel
def _measure(ego: Array, tracks: Tracks, step: int, distances: Array) -> None:
    centre = body(ego[0])
    for row in range(len(distances)):
        state = tracks.states[0, row, step]
        is_seen = state.valid and tracks.objects[row].first_step <= step
        distances[row] = norm(state.x - centre.x, state.y - centre.y) if is_seen else math.inf


@kernel
def _choose(ego: Array, tracks: Tracks, step: int, order: Array, distances: Array, rows: Array) -> int:
    """The nearest of each kind, without those that already touch the ego."""
    count, kind, taken = 0, -1, 0
    for row in order:
        thing = tracks.objects[row]
        if min(thing.kind, _STATIC) != kind:
            kind, taken = min(thing.kind, _STATIC), 0
        taken += 1
        if distances[row] <= _RANGE_M and taken <= _MOST_OF_KIND[kind]:
            rows[count] = row
            count += not touches(body(ego[0]), box(thing, tracks.states[0, row, step]))
    return count


@kernel
def _extrapolate(tracks: Tracks, step: int, rows: Array, result: Tracks) -> None:
    for index in range(len(rows)):
        now = tracks.states[0, rows[index], step]
        speed = norm(now.vx, now.vy)
        speed = result.objects[index].first_speed = 0.0 if math.isnan(speed) else speed
        velocity = speed if now.vx * now.cos + now.vy * now.sin > 0.0 else -speed
        for later in range(result.states.shape[2]):
            result.states[0, index, later] = now
            travel = velocity * (later - later % UPDATE_STEPS) * STEP_S
            result.states[0, index, later].x += travel * now.cos
            result.states[0, index, later].y += travel * now.sin
