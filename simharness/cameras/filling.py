"""Fills polygons with soft edges. A picture has hundreds, so a call to OpenCV for each is too slow."""

import math

import numpy as np

from simharness.cameras.shapes import Shapes
from simharness.scenarios.appearance import Colour
from simharness.scenarios.kernels import Array, Number, inline_rule, kernel

_BITS = 32  # columns to a word of crossings
_BIT_OF_REMAINDER = np.zeros(37, np.int64)  # powers of two leave distinct remainders
_BIT_OF_REMAINDER[2 ** np.arange(_BITS) % 37] = np.arange(_BITS)
_SOFT_PX = 1.2  # how far an outline's colour reaches, so that thin lines stay visible


def paint_rings(picture: Array, shapes: Shapes, pixels: Array, ends: Array, columns: range | None = None) -> None:
    """`pixels` are columns and rows within `columns` of the picture. Ring i of the shapes ends before `ends[i]`."""
    columns = columns or range(picture.shape[1])
    crossings, ink = np.zeros((len(picture), len(columns) // _BITS + 1), np.int64), np.empty(3 * len(columns), np.uint8)
    rows = picture.reshape(len(picture), -1)
    _paint(rows, 3 * columns.start, pixels, ends, shapes.ring_fills, shapes.colours, crossings, ink)


@kernel
def _paint(
    picture: Array, left: int, pixels: Array, ends: Array, fills: Array, colours: Array, crossings: Array, ink: Array
) -> None:
    """`picture` is [row, byte]. `crossings` has a bit for each pixel at which a row enters or leaves the fill."""
    width, start, top, bottom, least, most = len(ink) // 3, 0, len(picture), 0, len(ink) // 3, 0
    for ring in range(len(ends)):
        colour = colours[fills[ring], 0], colours[fills[ring], 1], colours[fills[ring], 2]
        for at in range(start, ends[ring]):
            before = at - 1 if at > start else ends[ring] - 1
            x, y, to_x, to_y = pixels[before, 0], pixels[before, 1], pixels[at, 0], pixels[at, 1]
            _soften(picture, left, width, x, y, to_x, to_y, colour)
            first, last = max(math.ceil(min(y, to_y)), 0), min(math.ceil(max(y, to_y)), len(picture))
            slope = (to_x - x) / (to_y - y)
            for row in range(first, last):
                column = min(max(math.ceil(x + (row - y) * slope), 0), width)
                crossings[row, column // _BITS] ^= 1 << column % _BITS
                top, bottom, least, most = min(top, row), max(bottom, row + 1), min(least, column), max(most, column)
        start = ends[ring]
        if top < bottom and (ring + 1 == len(ends) or fills[ring + 1] != fills[ring]):
            for column in range(most - least):
                ink[3 * column], ink[3 * column + 1], ink[3 * column + 2] = colour[0], colour[1], colour[2]
            for row in range(top, bottom):
                _fill_row(picture[row, left:], crossings[row], least // _BITS, most // _BITS + 1, ink)
            top, bottom, least, most = len(picture), 0, width, 0


@inline_rule
def _fill_row(row: Array, crossings: Array, first: int, last: int, ink: Array) -> None:
    entered = -1
    for index in range(first, last):
        while crossings[index]:
            lowest = crossings[index] & -crossings[index]
            crossings[index] ^= lowest
            column = index * _BITS + _BIT_OF_REMAINDER[lowest % 37]
            if entered >= 0:
                span = row[3 * entered : 3 * column]
                for at in range(len(span)):
                    span[at] = ink[at]
            entered = -1 if entered >= 0 else column


@inline_rule
def _soften(
    picture: Array, left: int, width: int, x: float, y: float, to_x: float, to_y: float, colour: Colour
) -> None:
    """Blends the colour into the two pixels beside an edge, at each step along it."""
    is_steep = abs(to_y - y) > abs(to_x - x)
    along, to_along, across, to_across = (y, to_y, x, to_x) if is_steep else (x, to_x, y, to_y)
    steps, sides = (len(picture), width) if is_steep else (width, len(picture))
    slope = (to_across - across) / (to_along - along)
    for step in range(max(math.ceil(min(along, to_along)), 0), min(math.ceil(max(along, to_along)), steps)):
        middle = across + (step - along) * slope
        for side in range(max(math.floor(middle), 0), min(math.floor(middle) + 2, sides)):
            share = int(256 * min(_SOFT_PX - abs(side - middle), 1.0))
            row, first = (step, left + 3 * side) if is_steep else (side, left + 3 * step)
            line = picture[np.uint64(row)]
            _blend(line, np.uint64(first), colour[0], share)
            _blend(line, np.uint64(first + 1), colour[1], share)
            _blend(line, np.uint64(first + 2), colour[2], share)


@inline_rule
def _blend(line: Array, at: Number, value: int, share: int) -> None:
    line[at] += (value - np.int64(line[at])) * share + 128 >> 8
