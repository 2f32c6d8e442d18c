"""Recovers the scenery's depth in a photograph, by a sweep over ranges and semi-global matching.

Each ray ends on the ground or on an upright wall before it. So a facade, and the road below it, share one label.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from simharness.cameras.reprojection.lanes import is_on_lane
from simharness.cameras.reprojection.optics import (
    FARTHEST_M,
    along,
    crossing,
    eye_of,
    ground_nearness,
    passes_by,
    place_of,
    ray_at,
    rays_of,
    seen_from,
    skyline_of,
    turned,
)
from simharness.cameras.windows import Window
from simharness.scenarios.kernels import Array, Number, Record, frozen, inline_rule, kernel
from simharness.scenarios.rig import IMAGE_HEIGHT, IMAGE_WIDTH
from simharness.scenarios.strip import Lens, to_pixel

# `nearness` is the inverse range of what stands on the ground, or 0 for the ground itself. Behind a box it is a guess.
# `is_body` marks the recording vehicle's own bodywork.
CELL = np.dtype([("nearness", "f4"), ("is_seen", "?"), ("is_body", "?")], align=True)
CELL_PX = 16
_FEATURE_PX = 8
FIRST_CELL_PX = (_FEATURE_PX - 1) / 2
_SHAPE = -(-IMAGE_HEIGHT // CELL_PX), IMAGE_WIDTH // CELL_PX
_LABELS = 64
_NEAREST_M = 3.0
_UNKNOWN_M = 30.0  # the range of everything above the ground, where the log never moves
_SHARES = np.linspace(0, 1, _LABELS)
_NEARNESS = (1 / FARTHEST_M + (_SHARES + _SHARES**2) / 2 / _NEAREST_M).astype(np.float32)
# Costs, in the features' units.
_MISMATCH, _UNSEEN, _ABOVE_GROUND, _ON_LANE = 60, 30, 1, 40
_SLANT, _LEAP, _EDGE_LEAP = 20, 600, 250  # for a change of one label, and of more
_EDGE = 24
_HEADROOM_M, _MARGIN_M = 4.0, 0.2
_BODY_ROWS, _BODY_CHANGE = 10, 30


class Partner(NamedTuple):
    """The same camera's photograph from another place."""

    features: Array
    eye: Record
    move: Array  # to its vehicle's frame


def features_of(pixels: Array) -> Array:
    """uint32 [row, column] of four bytes: brightness, warmth, and the change of brightness along and across rows."""
    small: Array = pixels[..., None].view(np.uint8)
    for _ in range(2):
        small = cv2.resize(small, None, fx=0.5, fy=0.5)
    small = cv2.GaussianBlur(small, (3, 3), 0)
    grey, (red, _, blue, _) = cv2.cvtColor(small, cv2.COLOR_RGBA2GRAY), cv2.split(small)
    changes = [cv2.Sobel(grey, cv2.CV_8U, across, 1 - across, scale=0.5, delta=128) for across in (1, 0)]
    channels = [grey // 2 + 1, cv2.addWeighted(red, 1, blue, -1, 128), *changes]  # never 0 as a whole
    # A last row of zeros stands for what is out of view.
    return cv2.copyMakeBorder(cv2.merge(channels), 0, 1, 0, 0, cv2.BORDER_CONSTANT).view(np.uint32)[..., 0]


def recover_structure(
    features: Array,
    window: Window,
    ground_z: float,
    boxes: Array,
    lanes: Array,
    partners: Sequence[Partner],
    may_show_body: bool,
) -> Array:
    """Two rows share their costs, as walls are upright. One is matched in the first partner, and one in the last."""
    eye, rays, own = eye_of(window), rays_of(window, CELL_PX, _SHAPE, FIRST_CELL_PX), _at_cells(features)
    cells, ground, is_open = np.zeros(_SHAPE, CELL), np.empty(_SHAPE, np.float32), np.empty(_SHAPE, np.bool_)
    costs = np.zeros((_SHAPE[0] // 2, _SHAPE[1], _LABELS), np.int16)
    if not partners:  # the guessed wall must leave a gap for boxes beyond it
        boxes = boxes.compress(np.hypot(boxes["x"], boxes["y"]) > _UNKNOWN_M - boxes["radius"])
    _start(eye, rays, ground_z, boxes, lanes, cells, ground, is_open, costs)

    def sweep(partner: Partner, rows: slice, wanted: Array, nearness: Array, costs: Array) -> Array:
        some = rays[rows].copy(), own[rows].copy(), wanted[rows].copy(), ground[rows].copy()
        _sweep(eye, *some, *partner, nearness, np.empty((2, len(nearness)), np.uint32), costs)
        return costs

    walls = np.full(costs.shape[:2], 1 / _UNKNOWN_M, np.float32)
    if partners:
        for turn in 0, 1:
            sweep(partners[-turn], slice(turn, None, 2), is_open, _NEARNESS, costs)
        totals = np.zeros_like(costs)
        _aggregate(costs, own[::2].copy(), np.empty((2, _SHAPE[1], _LABELS + 2), np.int16), totals)
        _choose(totals, walls)
    walls = cv2.medianBlur(walls, 3).repeat(2, axis=0)
    cells["nearness"] = np.where((walls > ground) | (ground <= _NEARNESS[0]), walls, 0.0)
    if not partners:
        cells["nearness"][~cells["is_seen"]] = 0.0
    if may_show_body and len(partners) == 2:
        low, room = np.s_[-_BODY_ROWS:], np.zeros((2, _BODY_ROWS, _SHAPE[1], 1), np.int16)
        misfits = [sweep(partner, low, cells["is_seen"], _NEARNESS[:1], own) for partner, own in zip(partners, room)]
        cells["is_body"][low] = _find_body(own[low], partners, np.minimum(*misfits)[..., 0] >= _UNSEEN)
    return cells


def unknown_structure(may_show_body: bool) -> Array:
    """Nothing is known to stand in the way."""
    cells = np.zeros(_SHAPE, CELL)
    cells["is_body"][-_BODY_ROWS:] = may_show_body
    return frozen(cells)


def _at_cells(features: Array) -> Array:
    return features[: -1 : CELL_PX // _FEATURE_PX, :: CELL_PX // _FEATURE_PX].copy()


def _find_body(own: Array, partners: Sequence[Partner], is_no_ground: Array) -> Array:
    """It stays the same as the vehicle moves, is not the ground, and reaches down to the picture's edge."""
    others = (_at_cells(partner.features)[-len(own) :] for partner in partners)
    changes = np.maximum(*(cv2.absdiff(own.view(np.uint8), other.view(np.uint8)) for other in others))
    is_body = (changes.reshape(*own.shape, 4).sum(axis=2) < _BODY_CHANGE) & is_no_ground
    is_body = cv2.morphologyEx(is_body.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 3), np.uint8))
    return cv2.dilate(np.maximum.accumulate(is_body), np.ones((3, 3), np.uint8))


@kernel
def _start(
    eye: Record,
    rays: Array,
    ground_z: float,
    boxes: Array,
    lanes: Array,
    cells: Array,
    ground: Array,
    is_open: Array,
    costs: Array,
) -> None:
    """What is expected before any matching: the ground, and free room above the lanes. `is_open` is left to match."""
    start, (rows, columns) = place_of(eye), cells.shape
    skyline = skyline_of(boxes, start, _MARGIN_M)
    for column in range(columns):
        middle, free = ray_at(rays, rows // 2, column), _LABELS
        while free > 1 and is_on_lane(lanes, *along(start, middle, 1 / _NEARNESS[free - 1])[:2]):
            free -= 1
        for row in range(rows):
            ray, is_seen = ray_at(rays, row, column), True
            for box in boxes[: len(boxes) * (ray[2] < skyline)]:
                if not passes_by(box, start, ray, _MARGIN_M) and crossing(box, start, ray, _MARGIN_M)[1]:
                    is_seen = False
                    break
            cells[row, column].is_seen, ground[row, column] = is_seen, ground_nearness(eye, ray, ground_z)
            level, overhead = ground[row, column], np.float32(ray[2] / (_HEADROOM_M + ground_z - eye.z))
            is_open[row, column] = is_seen and _NEARNESS[free - 1] >= level
            added, barred = costs[row // 2, column], max(level, overhead, _NEARNESS[free - 1])
            for label in range(_LABELS):
                added[label] += _ABOVE_GROUND * is_seen * (_NEARNESS[label] > level) + _ON_LANE * (
                    _NEARNESS[label] > barred
                )


@kernel
def _sweep(
    eye: Record,
    rays: Array,
    own: Array,
    is_wanted: Array,
    ground: Array,
    features: Array,
    other: Record,
    move: Array,
    nearness: Array,
    room: Array,
    costs: Array,
) -> None:
    """Adds how unlike each cell looks in the other photograph, at each label. Single precision doubles the speed."""
    f: Number = np.float32
    scale = 1 / _FEATURE_PX
    cx, cy = f((other.cx + 0.5) * scale), f((other.cy + 0.5) * scale)
    fx, fy = f(other.fx * scale), f(other.fy * scale)
    lens = Lens(fx, fy, cx, cy, f(other.k1), f(other.k2), f(other.p1), f(other.p2), f(other.k3))
    widest = f(max(-other.least_right, other.most_right) ** 2 + max(-other.least_down, other.most_down) ** 2)
    shift = turned(other.axes, seen_from(other, move, place_of(eye)))
    shift_x, shift_y, shift_z = f(shift[0]), f(shift[1]), f(shift[2])
    height, width = features.shape[0] - 1, features.shape[1]
    places, found, flat = room[0], room[1], features.reshape(-1)
    for row in range(costs.shape[0]):
        for column in range(costs.shape[1]):
            if not is_wanted[row, column]:
                continue
            ray, level = turned(other.axes, turned(move, ray_at(rays, row, column))), ground[row, column]
            x, y, z = f(ray[0]), f(ray[1]), f(ray[2])
            for label in range(len(places)):
                near = max(nearness[label], level)
                inverse = f(1.0) / (z + near * shift_z)
                right, down = (x + near * shift_x) * inverse, (y + near * shift_y) * inverse
                u, v = to_pixel(lens, right, down)
                is_inside = (inverse > 0) & (right * right + down * down < widest)
                is_inside &= (u >= f(0)) & (u < f(width)) & (v >= f(0)) & (v < f(height))
                places[label] = np.int32(np.floor(v) * f(width) + np.floor(u) if is_inside else f(height * width))
            for label in range(len(places)):
                found[label] = flat[places[label]]
            wanted, added = own[row, column], costs[row, column]
            for label in range(len(places)):
                unlikeness = _unlikeness(wanted, found[label])
                added[label] += unlikeness if found[label] else np.int32(_UNSEEN)


@inline_rule
def _unlikeness(a: Number, b: Number) -> Number:
    total = _byte_apart(a, b, 0) + _byte_apart(a, b, 8) + _byte_apart(a, b, 16) + _byte_apart(a, b, 24)
    return min(np.int32(total), np.int32(_MISMATCH))


@inline_rule
def _byte_apart(a: int, b: int, shift: int) -> Number:
    x, y = np.int32((a >> shift) & 255), np.int32((b >> shift) & 255)
    return np.int32(max(x, y) - min(x, y))


@kernel
def _aggregate(costs: Array, own: Array, paths: Array, totals: Array) -> None:
    """Along rows and columns, both ways. A path's costs have one label of padding at each end."""
    rows, columns, _ = costs.shape
    for way in range(4):
        paths[:] = 0
        paths[:, :, 0] = paths[:, :, -1] = 2**13
        step, is_upright = 1 - 2 * (way % 2), way >= 2
        for count_down in range(rows):
            row = count_down if step > 0 else rows - 1 - count_down
            for count_across in range(columns):
                column = count_across if step > 0 else columns - 1 - count_across
                turn, lane = (count_down % 2, column) if is_upright else (count_across % 2, 0)
                last_row = min(max(row - step, 0), rows - 1) if is_upright else row
                last_column = column if is_upright else min(max(column - step, 0), columns - 1)
                is_edge = _unlikeness(own[row, column], own[last_row, last_column]) > _EDGE
                leap = 0 if not (is_upright or count_across) else _EDGE_LEAP if is_edge else _LEAP
                _extend(paths[turn, lane], costs[row, column], leap, paths[1 - turn, lane], totals[row, column])


@inline_rule
def _extend(before: Array, costs: Array, leap: int, after: Array, totals: Array) -> None:
    short = np.int16
    least = before[1]
    for label in range(_LABELS):
        least = min(least, before[label + 1])
    ceiling = short(least + leap)
    for label in range(_LABELS):
        slanted = short(min(before[label], before[label + 2]) + _SLANT)
        after[label + 1] = costs[label] + min(before[label + 1], slanted, ceiling) - least
    for label in range(_LABELS):
        totals[label] += after[label + 1]


@kernel
def _choose(totals: Array, walls: Array) -> None:
    """The best label, refined by a parabola through its neighbours."""
    for row in range(totals.shape[0]):
        for column in range(totals.shape[1]):
            own, ranked = totals[row, column], np.int32(2**30)
            for label in range(_LABELS):
                ranked = min(ranked, np.int32(own[label] * _LABELS + label))
            best = ranked % _LABELS
            walls[row, column] = _NEARNESS[best]
            if 0 < best < _LABELS - 1:
                before, after = own[best - 1] - own[best], own[best + 1] - own[best]
                walls[row, column] += (
                    (before - after) / (before + after) * (_NEARNESS[best + 1] - _NEARNESS[best - 1]) / 4
                )
