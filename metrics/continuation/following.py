"""The time until each scored agent would reach the one that it follows."""

import math

import numpy as np

from simharness.metrics.continuation.worlds import LEAD_IN, Worlds, is_present, outline, per_step
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import reach, to_frame
from simharness.scenarios.kernels import Array, inline_rule, kernel, rule

_LONGEST_S = 5.0
_ALIGNED_RAD, _PARALLEL_RAD = math.radians(75), math.radians(10)
_SLIGHT_OVERLAP_M = 0.5


def time_to_collision(worlds: Worlds) -> Array:
    times = per_step(worlds, np.float32)
    _measure(worlds, np.hypot(worlds.boxes["length"], worlds.boxes["width"], dtype=np.float64) / 2, times)
    return times


@kernel
def _measure(worlds: Worlds, reaches: Array, times: Array) -> None:
    times[:] = _LONGEST_S
    for world in range(len(times)):
        for row, agent in enumerate(worlds.scored):
            for step in range(LEAD_IN, worlds.poses.shape[2] - 1):  # the last step has no speed
                speed = _speed(worlds.poses[world, agent], step)
                if speed > 0.0:
                    gap, leader = _leader(worlds, reaches, world, agent, step)
                    # Waymo's oddity: the leader's speed may come from invalid steps.
                    closing = speed - _speed(worlds.poses[world, leader], step)
                    if closing > 0.0:
                        times[world, row, step - LEAD_IN] = min(gap / closing, _LONGEST_S)


@inline_rule
def _speed(track: Array, step: int) -> np.float32:
    dx, dy = track[step + 1].x - track[step - 1].x, track[step + 1].y - track[step - 1].y
    return np.sqrt(dx * dx + dy * dy) / np.float32(2 * STEP_S)


@rule
def _leader(worlds: Worlds, reaches: Array, world: int, agent: int, step: int) -> tuple[float, int]:
    """The gap to the nearest agent ahead that points the same way and overlaps sideways; else the agent itself."""
    poses, best, leader = worlds.poses[world, :, step], math.inf, agent
    own = outline(poses[agent], worlds.boxes[agent], 0.0)
    for other in range(len(poses)):
        ahead, aside = to_frame(poses[other].x - own.x, poses[other].y - own.y, own.cos, own.sin)
        if abs(aside) > own.half_width + reaches[other] or ahead <= 0.0:
            continue
        turn = abs(poses[other].heading - poses[agent].heading)  # Waymo's oddity: it is not wrapped
        if turn <= _ALIGNED_RAD and is_present(worlds, world, other, step):
            box = outline(poses[other], worlds.boxes[other], 0.0)
            gap = ahead - own.half_length - reach(box, own.cos, own.sin)
            overlap = own.half_width + reach(box, -own.sin, own.cos) - abs(aside)
            if 0.0 < gap < best and overlap > (0.0 if turn <= _PARALLEL_RAD else _SLIGHT_OVERLAP_M):
                best, leader = gap, other
    return best, leader
