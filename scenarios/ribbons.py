"""Ribbons: the area swept by a bar that moves along a path, as a tree of rectangles.

The leaves are one rectangle for each segment and thin ones that round off the joints. Every node knows the arc
lengths that it covers, so any stretch of a ribbon can be queried without building it.
"""

import math
from typing import NamedTuple

import numpy as np

from simharness.scenarios.geometry import (
    Rect,
    moved_forward,
    norm,
    reach,
    rect_distance,
    rect_point,
    segment_rect,
    separation,
    to_frame,
    touches,
)
from simharness.scenarios.kernels import Array, Record, inline_rule, kernel, rule
from simharness.scenarios.paths import segment_at

# A ribbon is an array of nodes with the root last. A leaf's children are LEAF.
NODE = np.dtype([(name, "f8") for name in (*Rect._fields, "start", "end")] + [("left", "i4"), ("right", "i4")])
LEAF = -1
PENDING_PAIR = np.dtype([("a", "i4"), ("b", "i4"), ("bound", "f8")])
MAX_PENDING = 128  # the search holds one pair for each level of either tree

_JOINT_STEP = math.pi / 32  # Shapely's angle between the points of a rounded joint
_STRAIGHT = 1e-7  # turns below this many radians leave no gap to fill


class Stretch(NamedTuple):
    """The part of a ribbon between two arc lengths."""

    nodes: Array
    start: float
    end: float


def make_ribbon(path: Array, start: float, end: float, half_width: float, overhang: float) -> Array:
    """The ribbon between two arc lengths of a path, continued straight for `overhang` at both ends."""
    nodes = np.empty(most_nodes(path, start, end), NODE)
    return nodes[: fill_ribbon(path, start, end, half_width, overhang, nodes)]


@kernel
def fill_ribbon(path: Array, start: float, end: float, half_width: float, overhang: float, nodes: Array) -> int:
    """`make_ribbon` in room for `most_nodes`. Returns how many it has."""
    first, last = segment_at(path, start), segment_at(path, end)
    count, reached = 0, start
    previous = Rect(path[last].x, path[last].y, 1.0, 0.0, 0.0, half_width)
    for index in range(first, last + 1):
        a, b = path[index - 1], path[index]
        low, reached = max(a.arc, start), min(b.arc, end)
        if reached <= low:
            continue
        piece = _cut(segment_rect(a.x, a.y, b.x, b.y, half_width), a.arc, b.arc, low, reached)
        if count == 0:
            count = _add_overhang(nodes, count, piece, low, -overhang)
        else:
            count = _add_joint(nodes, count, previous, piece, low)
        set_leaf(nodes[count], piece, low, reached)
        count, previous = count + 1, piece
    if count == 0:
        set_leaf(nodes[0], Rect(previous.x, previous.y, 1.0, 0.0, overhang, half_width), start, end)
        return 1
    count = _add_overhang(nodes, count, previous, reached, overhang)
    return _add_parents(nodes, count)


@kernel
def most_nodes(path: Array, start: float, end: float) -> int:
    leaves, before_x, before_y = 2, 0.0, 0.0
    for index in range(segment_at(path, start), segment_at(path, end) + 1):
        dx, dy = path[index].x - path[index - 1].x, path[index].y - path[index - 1].y
        cos, sin = to_frame(dx, dy, before_x, before_y)
        leaves += 2 if abs(sin) < cos * _JOINT_STEP else 2 + round(math.pi / _JOINT_STEP)
        before_x, before_y = dx, dy
    return 2 * leaves


@inline_rule
def set_leaf(node: Record, rect: Rect, start: float, end: float) -> None:
    node.x, node.y, node.cos, node.sin, node.half_length, node.half_width = rect
    node.start, node.end, node.left, node.right = start, end, LEAF, LEAF


@inline_rule
def node_rect(node: Record) -> Rect:
    return Rect(node.x, node.y, node.cos, node.sin, node.half_length, node.half_width)


@inline_rule
def _cut(rect: Rect, start: float, end: float, low: float, high: float) -> Rect:
    """The part from `low` to `high` of a rectangle that runs from `start` to `end`."""
    x, y = rect_point(rect, (low + high - start - end) / 2, 0.0)
    return Rect(x, y, rect.cos, rect.sin, (high - low) / 2, rect.half_width)


@rule
def _add_overhang(nodes: Array, count: int, piece: Rect, arc: float, overhang: float) -> int:
    if overhang == 0.0:
        return count
    x, y = rect_point(piece, math.copysign(piece.half_length, overhang) + overhang / 2, 0.0)
    rect = Rect(x, y, piece.cos, piece.sin, abs(overhang) / 2, piece.half_width)
    set_leaf(nodes[count], rect, min(arc, arc + overhang), max(arc, arc + overhang))
    return count + 1


@rule
def _add_joint(nodes: Array, count: int, before: Rect, after: Rect, arc: float) -> int:
    """Fill the wedge that opens on the outside of a turn."""
    cos, sin = to_frame(after.cos, after.sin, before.cos, before.sin)
    if abs(sin) < cos * _STRAIGHT:
        return count
    slices, cos, sin = _slices_of_turn(cos, sin)
    x, y = rect_point(before, before.half_length, 0.0)
    along_x, along_y = before.cos, before.sin
    for index in range(slices):
        along_x, along_y = to_frame(along_x, along_y, cos, -sin)
        rect = Rect(x, y, along_x, along_y, before.half_width * abs(sin), before.half_width * cos)
        set_leaf(nodes[count + index], rect, arc, arc)
        along_x, along_y = to_frame(along_x, along_y, cos, -sin)
    return count + slices


@inline_rule
def _slices_of_turn(cos: float, sin: float) -> tuple[int, float, float]:
    """How many slices round off a turn, and the cosine and sine of half of one."""
    if abs(sin) < cos * _JOINT_STEP:  # nearly every joint; trigonometry would take a third of a ribbon's time
        half_cos = math.sqrt((1 + cos) / 2)
        return 1, half_cos, sin / (2 * half_cos)
    turn = math.atan2(sin, cos)
    slices = max(1, round(abs(turn) / _JOINT_STEP))
    return slices, math.cos(turn / slices / 2), math.sin(turn / slices / 2)


@rule
def _add_parents(nodes: Array, count: int) -> int:
    level, level_end, odd_one = 0, count, LEAF
    while level_end - level + (odd_one != LEAF) > 1:
        for left in range(level, level_end, 2):
            right = left + 1 if left + 1 < level_end else odd_one
            if right == LEAF:
                odd_one = left
                continue
            if right == odd_one:
                odd_one = LEAF
            parent = nodes[count]
            bounds = _enclosing(node_rect(nodes[left]), node_rect(nodes[right]))
            set_leaf(parent, bounds, nodes[left].start, nodes[right].end)
            parent.left, parent.right = left, right
            count += 1
        level, level_end = level_end, count
    return count


@rule
def _enclosing(a: Rect, b: Rect) -> Rect:
    cos, sin = a.cos * a.half_length + b.cos * b.half_length, a.sin * a.half_length + b.sin * b.half_length
    length = norm(cos, sin)
    cos, sin = (cos / length, sin / length) if length > 0.0 else (a.cos, a.sin)
    along, across = to_frame(b.x - a.x, b.y - a.y, cos, sin)
    forward, half_length = _enclosing_span(reach(a, cos, sin), along, reach(b, cos, sin))
    left, half_width = _enclosing_span(reach(a, -sin, cos), across, reach(b, -sin, cos))
    return moved_forward(Rect(a.x - left * sin, a.y + left * cos, cos, sin, half_length, half_width), forward)


@inline_rule
def _enclosing_span(reach_a: float, centre_b: float, reach_b: float) -> tuple[float, float]:
    low, high = min(-reach_a, centre_b - reach_b), max(reach_a, centre_b + reach_b)
    return (low + high) / 2, (high - low) / 2


@inline_rule
def whole(nodes: Array) -> Stretch:
    return Stretch(nodes, -math.inf, math.inf)


@inline_rule
def _in_stretch(node: Record, stretch: Stretch) -> bool:
    return node.end > stretch.start and node.start < stretch.end


@inline_rule
def _leaf_rect(node: Record, stretch: Stretch) -> Rect:
    if stretch.start <= node.start and node.end <= stretch.end:
        return node_rect(node)
    return _cut(node_rect(node), node.start, node.end, max(node.start, stretch.start), min(node.end, stretch.end))


@inline_rule
def _push(pending: Array, count: int, a: Stretch, index_a: int, b: Stretch, index_b: int, limit: float) -> int:
    node_a, node_b = a.nodes[index_a], b.nodes[index_b]
    if not (_in_stretch(node_a, a) and _in_stretch(node_b, b)):
        return count
    pair = pending[count]
    pair.a, pair.b, pair.bound = index_a, index_b, separation(node_rect(node_a), node_rect(node_b))
    return count + 1 if pair.bound <= limit else count


@rule
def gap_within(a: Stretch, b: Stretch, limit: float, pending: Array) -> float:
    """The distance between two stretches; infinity beyond `limit`. `pending` is room for MAX_PENDING pairs."""
    best = math.inf
    count = _push(pending, 0, a, len(a.nodes) - 1, b, len(b.nodes) - 1, limit)
    while count > 0 and best > 0.0:
        count -= 1
        if pending[count].bound > limit:
            continue
        index_a, index_b = pending[count].a, pending[count].b
        node_a, node_b = a.nodes[index_a], b.nodes[index_b]
        if node_a.left == LEAF and node_b.left == LEAF:
            distance = rect_distance(_leaf_rect(node_a, a), _leaf_rect(node_b, b))
            if distance <= limit:
                best = limit = distance
            continue
        split_a = node_b.left == LEAF or (node_a.left != LEAF and node_a.half_length > node_b.half_length)
        below = count
        for child in (node_a.left, node_a.right) if split_a else (node_b.left, node_b.right):
            count = _push(pending, count, a, child if split_a else index_a, b, index_b if split_a else child, limit)
        if count == below + 2 and pending[below].bound < pending[below + 1].bound:
            _swap(pending[below], pending[below + 1])  # the nearer pair first, so that it tightens the limit
    return best


@inline_rule
def _swap(first: Record, second: Record) -> None:
    first.a, first.b, first.bound, second.a, second.b, second.bound = (
        second.a, second.b, second.bound, first.a, first.b, first.bound
    )  # fmt: skip


@inline_rule
def meet(a: Stretch, b: Stretch, pending: Array) -> bool:
    roots_touch = touches(node_rect(a.nodes[len(a.nodes) - 1]), node_rect(b.nodes[len(b.nodes) - 1]))
    return roots_touch and gap_within(a, b, 0.0, pending) == 0.0  # most pairs are spared the call


@rule
def y_range(stretch: Stretch) -> tuple[float, float]:
    low, high = math.inf, -math.inf
    for node in stretch.nodes:
        if node.left != LEAF or node.start >= stretch.end:  # the leaves come first, in order
            break
        if _in_stretch(node, stretch):
            rect = _leaf_rect(node, stretch)
            low, high = min(low, rect.y - reach(rect, 0.0, 1.0)), max(high, rect.y + reach(rect, 0.0, 1.0))
    return low, high
