"""The signed distance from each scored agent to the nearest other one, between boxes with rounded corners."""

import math

import numpy as np

from simharness.metrics.continuation.worlds import LEAD_IN, Worlds, is_present, outline, per_step, rounded_corner
from simharness.scenarios.geometry import Rect, clamp, norm, separation
from simharness.scenarios.kernels import Array, inline_rule, kernel, rule

ALONE_M = 1e10
_ROUNDED_SHARE = 0.35  # of a box's shorter side
_SLACK_M = 0.05  # more than single precision moves a corner

Quad = tuple[tuple[float, float], ...]


def distance_to_nearest_object(worlds: Worlds) -> Array:
    length, width = worlds.boxes["length"].astype(np.float64), worlds.boxes["width"].astype(np.float64)
    distances = per_step(worlds, np.float32)
    _measure(worlds, _ROUNDED_SHARE * np.minimum(length, width), np.hypot(length, width) / 2, distances)
    return distances


@kernel
def _measure(worlds: Worlds, radii: Array, reaches: Array, distances: Array) -> None:
    for world in range(len(distances)):
        for row, agent in enumerate(worlds.scored):
            nearest = agent
            for step in range(LEAD_IN, worlds.poses.shape[2]):
                distance = ALONE_M
                if is_present(worlds, world, agent, step):
                    distance, nearest = _nearest(worlds, radii, reaches, world, agent, step, nearest)
                distances[world, row, step - LEAD_IN] = distance


@rule
def _nearest(
    worlds: Worlds, radii: Array, reaches: Array, world: int, agent: int, step: int, likely: int
) -> tuple[float, int]:
    """`likely` is tried first, so that most others are ruled out by their centres."""
    poses, best, nearest = worlds.poses[world, :, step], ALONE_M, agent
    core = outline(poses[agent], worlds.boxes[agent], radii[agent])
    for turn in range(len(poses)):
        other = likely if turn == 0 else 0 if turn == likely else turn
        dx, dy = poses[other].x - core.x, poses[other].y - core.y
        within = best + reaches[agent] + reaches[other] + _SLACK_M
        if dx * dx + dy * dy > within * within or other == agent or not is_present(worlds, world, other, step):
            continue
        other_core, rounding = outline(poses[other], worlds.boxes[other], radii[other]), radii[agent] + radii[other]
        if separation(core, other_core) - rounding < best + _SLACK_M:
            distance = _signed_distance(core, other_core) - rounding
            if distance < best:
                best, nearest = distance, other
    return best, nearest


@rule
def _signed_distance(a: Rect, b: Rect) -> float:
    """Measured between the corners as single precision has them, which moves it by up to a millimetre."""
    first, second = _quad(a), _quad(b)
    (gap, squared), (other_gap, other_squared) = _from_sides(first, second), _from_sides(second, first)
    return math.sqrt(min(squared, other_squared)) if max(gap, other_gap) > 0.0 else max(gap, other_gap)


@inline_rule
def _quad(rect: Rect) -> Quad:
    return _corner(rect, 0), _corner(rect, 1), _corner(rect, 2), _corner(rect, 3)


@inline_rule
def _corner(rect: Rect, index: int) -> tuple[float, float]:
    x, y = rounded_corner(rect, index)
    return np.float64(x), np.float64(y)


@rule
def _from_sides(quad: Quad, corners: Quad) -> tuple[float, float]:
    """The widest gap between one of a quad's sides and all the corners, and the least squared distance to any."""
    widest, least = -math.inf, math.inf
    for side in range(4):
        (ax, ay), (bx, by) = quad[side], quad[(side + 1) % 4]
        length = norm(bx - ax, by - ay)
        cos, sin = ((bx - ax) / length, (by - ay) / length) if length > 0.0 else (1.0 - 2 * (side % 2), 0.0)
        gap = math.inf
        for x, y in corners:
            along, outward = (x - ax) * cos + (y - ay) * sin, (x - ax) * sin - (y - ay) * cos
            beyond = along - clamp(along, 0.0, length)
            gap, least = min(gap, outward), min(least, beyond * beyond + outward * outward)
        widest = max(widest, gap)
    return widest, least
