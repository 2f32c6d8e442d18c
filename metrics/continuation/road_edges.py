"""How far each scored agent's outermost corner is beyond the nearest road edge; negative on the road."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simharness.metrics.continuation.segments import segments_of, share_along, share_within
from simharness.metrics.continuation.worlds import LEAD_IN, Worlds, is_present, outline, per_step, rounded_corner
from simharness.scenarios.kernels import Array, Number, Record, inline_rule, kernel, rule

ABSENT_M = -1e10
_HEIGHT_FACTOR = np.float32(3)  # so that an edge on another level is not the nearest
_CLOSED_M2 = 1.0
_NONE = -1
_RUN = 8  # segments under a leaf of the tree
_SLACK_M = 0.01  # more than single precision gets wrong
_BOUNDS = np.dtype([(name, "f4") for name in ("west", "south", "east", "north")])

Point = tuple[np.float32, np.float32, np.float32]


class RoadEdges(NamedTuple):
    segments: Array  # SEGMENT
    before: Array  # each segment's neighbours in its line, or _NONE
    after: Array
    tree: Array  # _BOUNDS; node n holds nodes 2n and 2n + 1, and the second half are leaves
    runs: Array  # (leaves, 2): the segments under each


def index_road_edges(lines: Sequence[Array]) -> RoadEdges:
    """Each line has at least two points."""
    segments, starts = segments_of(lines)
    before, after = np.arange(len(segments)) - 1, np.arange(len(segments)) + 1
    gaps = np.array([line[0] for line in lines], np.float32) - np.array([line[-1] for line in lines], np.float32)
    # Waymo's oddity: of the closed lines, only those with the most points in the scene wrap around.
    wraps = ((gaps * gaps).sum(axis=1) < _CLOSED_M2) & (np.diff(starts) == np.diff(starts).max())
    before[starts[:-1]], after[starts[1:] - 1] = np.where(wraps, [starts[1:] - 1, starts[:-1]], _NONE)
    return RoadEdges(segments, before, after, *_tree(segments, starts))


def _tree(segments: Array, starts: Array) -> tuple[Array, Array]:
    firsts = np.flatnonzero((np.arange(len(segments)) - starts[:-1].repeat(np.diff(starts))) % _RUN == 0)
    ends = np.array([[segments[axis], segments[axis] + segments[f"d{axis}"]] for axis in "xy"])
    lows, highs = np.minimum.reduceat(ends.min(axis=1).T, firsts), np.maximum.reduceat(ends.max(axis=1).T, firsts)
    leaves = 1 << (len(firsts) - 1).bit_length()
    order, size = np.arange(leaves), leaves
    centres = np.pad(lows + highs, ((0, leaves - len(firsts)), (0, 0)), "edge")
    while size > 1:  # each node splits its leaves across their longer extent
        groups = centres[order].reshape(-1, size, 2)
        keys = groups[np.arange(len(groups)), :, np.ptp(groups, axis=1).argmax(axis=1)]
        order, size = np.take_along_axis(order.reshape(-1, size), keys.argsort(axis=1), axis=1).ravel(), size // 2
    padding = ((0, leaves - len(firsts)), (0, 0))
    tree = np.empty((2 * leaves, 4), np.float32)
    tree[leaves:, :2], tree[leaves:, 2:] = np.pad(lows, padding, "edge")[order], np.pad(highs, padding, "edge")[order]
    for level in 1 << np.arange(leaves.bit_length() - 1)[::-1]:
        pairs = tree[2 * level : 4 * level].reshape(level, 2, 4)
        tree[level : 2 * level] = np.hstack([pairs[..., :2].min(axis=1), pairs[..., 2:].max(axis=1)])
    runs = np.pad(np.column_stack([firsts, np.append(firsts[1:], len(segments))]), padding)[order]
    return tree.view(_BOUNDS)[:, 0], runs


def distance_to_road_edge(worlds: Worlds, edges: RoadEdges) -> Array:
    distances = per_step(worlds, np.float32)
    _measure(worlds, edges, np.zeros(4, np.int64), distances)
    return distances


@kernel
def _measure(worlds: Worlds, edges: RoadEdges, nearest: Array, distances: Array) -> None:
    """`nearest` keeps each corner's segment from one step to the next."""
    for row, agent in enumerate(worlds.scored):
        box = worlds.boxes[agent]
        for world in range(len(distances)):
            for step in range(LEAD_IN, worlds.poses.shape[2]):
                pose, farthest = worlds.poses[world, agent, step], ABSENT_M
                if is_present(worlds, world, agent, step):
                    rect, bottom = outline(pose, box, 0.0), pose.z - box.height / np.float32(2)
                    for index in range(4):
                        x, y = rounded_corner(rect, index)
                        nearest[index] = _nearest(edges, (x, y, bottom), nearest[index])
                        farthest = max(farthest, _signed_distance(edges, nearest[index], (x, y, bottom)))
                distances[world, row, step - LEAD_IN] = farthest


@inline_rule
def _offset(segment: Record, point: Point) -> Point:
    x, y, z = point
    share = share_within(segment, x, y)
    return x - segment.x - segment.dx * share, y - segment.y - segment.dy * share, z - segment.z - segment.dz * share


@inline_rule
def _remoteness(segment: Record, point: Point) -> np.float32:
    dx, dy, dz = _offset(segment, point)
    dz *= _HEIGHT_FACTOR
    return np.sqrt(dx * dx + dy * dy + dz * dz)


@inline_rule
def _is_within(bounds: Record, point: Point, limit: Number) -> bool:
    x, y, _ = point
    dx, dy = max(bounds.west - x, x - bounds.east, 0.0), max(bounds.south - y, y - bounds.north, 0.0)
    return dx * dx + dy * dy <= limit * limit


@rule
def _nearest(edges: RoadEdges, point: Point, likely: int) -> int:
    """The first of the nearest segments."""
    best, node, leaves = _remoteness(edges.segments[likely], point), 1, len(edges.runs)
    while node:
        if _is_within(edges.tree[node], point, best + _SLACK_M):
            if node < leaves:
                node *= 2
                continue
            for index in range(edges.runs[node - leaves, 0], edges.runs[node - leaves, 1]):
                remoteness = _remoteness(edges.segments[index], point)
                if remoteness < best or (remoteness == best and index < likely):
                    best, likely = remoteness, index
        while node & 1:
            node >>= 1
        node += node > 0
    return likely


@inline_rule
def _side(segment: Record, point: Point) -> float:
    """1 to the right of the segment's line, -1 to its left."""
    return np.sign((point[0] - segment.x) * segment.dy - (point[1] - segment.y) * segment.dx)


@rule
def _signed_distance(edges: RoadEdges, index: int, point: Point) -> float:
    segment = edges.segments[index]
    side, share = _side(segment, point), share_along(segment, point[0], point[1])
    neighbour = edges.before[index] if share < 0 else edges.after[index] if share > 1 else _NONE
    if neighbour != _NONE:
        first, second = (edges.segments[neighbour], segment) if share < 0 else (segment, edges.segments[neighbour])
        other_side, turns_left = _side(edges.segments[neighbour], point), first.dx * second.dy > first.dy * second.dx
        side = max(side, other_side) if turns_left else min(side, other_side)
    dx, dy, _ = _offset(segment, point)
    return side * math.sqrt(dx * dx + dy * dy)
