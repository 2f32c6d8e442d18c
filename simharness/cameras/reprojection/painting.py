"""Adds each photograph to the picture where nodes chose it."""

import functools
import math

import cv2
import numpy as np

from simharness.cameras.reprojection.choice import GUESS
from simharness.cameras.reprojection.mesh import NO_PHOTO, Mesh
from simharness.cameras.reprojection.optics import Vector, along, place_of, project, seen_from, turned
from simharness.scenarios.geometry import norm
from simharness.scenarios.kernels import Array, Record, frozen, inline_rule, kernel
from simharness.scenarios.rig import IMAGE_WIDTH

# A node shares 16 parts among photographs, and a cell fades between its corners in 4 by 4 steps. So a pixel's weights
# add up to exactly 256, and its colours can be summed in one word without overflow.
PARTS, _STEPS, _LEAST_PARTS = 16, 4, 6
_RED_BLUE, _GREEN, _ROUNDING = 0xFF00FF, 0x00FF00, 31
_TORN_RAD = 0.03
# One cell's share of one photograph. With an `owner` of -1, all its pixels are painted. Corners go row by row.
PATCH = np.dtype([("top", "i4"), ("left", "i4"), ("owner", "i4"), ("parts", "i4", 4), ("x", "f4", 4), ("y", "f4", 4)])
_BATCH_PX = 2**15  # stays in the processor's cache


def paint(
    mesh: Mesh, parts: Array, used: Array, photo: int, eye: Record, moves: Array, pixels: Array, canvas: Array
) -> None:
    """`used` marks the layers in which any node chose the photograph."""
    image, room = pixels[..., None].view(np.uint8), np.empty(4 * len(mesh.nodes), PATCH)
    for side in set(mesh.layers["cell_px"][used].tolist()):
        chosen = used & (mesh.layers["cell_px"] == side)
        patches = room[: _cut(mesh, parts, chosen, photo, eye, moves, pixels.shape[1] / IMAGE_WIDTH, room)]
        batch = _BATCH_PX // side**2
        xs, ys = np.empty((2, batch, side**2), np.float32)
        for first in range(0, len(patches), batch):
            some = patches[first : first + batch]
            _spread(some, _shares(side, side), xs, ys)
            places = xs[: len(some)], ys[: len(some)]
            samples = cv2.remap(image, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            add_patches(some, samples.view(np.uint32)[..., 0], side, mesh.owners, canvas)


def add_patches(patches: Array, samples: Array, side: int, owners: Array, canvas: Array) -> None:
    """`samples` are their pixels, [patch, pixel]."""
    _weigh(patches, samples, _fades(side), side, owners)
    _add(patches, samples.view(np.uint64), side, canvas.view(np.uint64))


@functools.cache
def _shares(side: int, steps: int) -> Array:
    """[corner, pixel]: bilinear weights over a cell."""
    rising = np.arange(side) * steps // side / steps
    ways = 1 - rising, rising
    return frozen(np.array([np.outer(down, across).ravel() for down in ways for across in ways], np.float32))


@functools.cache
def _fades(side: int) -> Array:
    return frozen((_shares(side, _STEPS) * _STEPS**2).astype(np.uint32))


@kernel
def share_out(mesh: Mesh, parts: Array, used: Array) -> int:
    """Each node's parts for its first photograph, and `used` [photo, layer]. Returns the pixels that are guessed."""
    guessed = 0
    for index, layer in enumerate(mesh.layers):
        for at in range(layer.first, layer.first + layer.rows * layer.columns):
            node, second = mesh.nodes[at], 0
            if node.probe < 0:
                continue
            if not layer.surface and node.second_photo != NO_PHOTO:  # two views of an object would not coincide
                second = int(PARTS / (1 + (node.second_cost / node.cost) ** 2) + 0.5)
            parts[at] = PARTS - second * (second >= _LEAST_PARTS)
            used[node.photo, index] = True
            used[node.second_photo, index] |= parts[at] < PARTS
            guessed += node.area * (node.cost >= GUESS)
    return guessed


@kernel
def _cut(
    mesh: Mesh, parts: Array, chosen: Array, photo: int, eye: Record, moves: Array, scale: float, patches: Array
) -> int:
    count, nodes = 0, mesh.nodes
    for index, layer in enumerate(mesh.layers):
        move, start = moves[layer.surface], place_of(mesh.eyes[layer.window])
        shift = seen_from(eye, move, start)
        torn = math.inf if layer.surface else _TORN_RAD / norm(shift[0], shift[1])
        for row in range((layer.rows - 1) * chosen[index]):
            upper = lower = 0.0, 0.0
            placed = -1  # the column whose nodes lie at `upper` and `lower`
            for column in range(layer.columns - 1):
                at = np.uint64(layer.first + row * layer.columns + column)
                below, one = at + np.uint64(layer.columns), np.uint64(1)
                a, b, c, d = nodes[at], nodes[at + one], nodes[below], nodes[below + one]
                if not a.area:
                    continue
                above = _parts_of(a, parts[at], photo), _parts_of(b, parts[at + one], photo)
                own = *above, _parts_of(c, parts[below], photo), _parts_of(d, parts[below + one], photo)
                if not own[0] + own[1] + own[2] + own[3]:
                    continue
                depths = a.nearness, b.nearness, c.nearness, d.nearness
                # Stretched across a leap in depth, a cell would show all that lies between. So corners paint alone.
                is_torn = max(depths) - min(depths) > torn
                for alone in range(4 if is_torn else 1):
                    if is_torn and not own[alone]:
                        continue
                    patch, nearness = patches[count], depths[alone] if is_torn else 0.0
                    if is_torn or placed != column:
                        upper = _source(a, nearness, start, move, shift, eye, scale)
                        lower = _source(c, nearness, start, move, shift, eye, scale)
                    (patch.x[0], patch.y[0]), (patch.x[2], patch.y[2]) = upper, lower
                    upper = _source(b, nearness, start, move, shift, eye, scale)
                    lower = _source(d, nearness, start, move, shift, eye, scale)
                    (patch.x[1], patch.y[1]), (patch.x[3], patch.y[3]) = upper, lower
                    for corner in range(4):
                        patch.parts[corner] = own[corner] * (not is_torn or corner == alone)
                    aim(patch, mesh, index, row, column)
                    count, placed = count + 1, -1 if is_torn else column + 1
    return count


@inline_rule
def aim(patch: Record, mesh: Mesh, index: int, row: int, column: int) -> None:
    """At a cell of a layer."""
    layer = mesh.layers[index]
    patch.top, patch.left = layer.top + row * layer.cell_px, layer.left + column * layer.cell_px
    patch.owner = -1 if mesh.nodes[layer.first + row * layer.columns + column].area == layer.cell_px**2 else index


@inline_rule
def _parts_of(node: Record, first: int, photo: int) -> int:
    return first * (node.photo == photo) + (PARTS - first) * (node.second_photo == photo)


@inline_rule
def _source(
    node: Record, nearness: float, start: Vector, move: Array, shift: Vector, eye: Record, scale: float
) -> tuple[float, float]:
    """Where the photograph has a node's point, or the point of another nearness on its ray."""
    ray = turned(move, along(place_of(node), start, -1.0))
    column, row, _ = project(eye, along(shift, ray, node.nearness / nearness if nearness else 1.0))
    return (column + 0.5) * scale - 0.5, (row + 0.5) * scale - 0.5


@kernel
def _spread(patches: Array, shares: Array, xs: Array, ys: Array) -> None:
    """From the corners' places in the photograph to each pixel's."""
    for index, patch in enumerate(patches):
        for corners, places in (patch.x, xs[index]), (patch.y, ys[index]):
            a, b, c, d = corners[0], corners[1], corners[2], corners[3]
            for at in range(len(places)):
                places[at] = a * shares[0, at] + b * shares[1, at] + c * shares[2, at] + d * shares[3, at]


@kernel
def _weigh(patches: Array, samples: Array, fades: Array, side: int, owners: Array) -> None:
    """The casts keep the sums 32 bits wide, which lets eight run at once."""
    word = np.uint32
    for index, patch in enumerate(patches):
        a, b, c, d = word(patch.parts[0]), word(patch.parts[1]), word(patch.parts[2]), word(patch.parts[3])
        pixels, top, left, owner = samples[index], patch.top, patch.left, patch.owner
        for at in range(len(pixels)):
            weight = word(a * fades[0, at] + b * fades[1, at] + c * fades[2, at] + d * fades[3, at])
            red_blue = word(word(pixels[at] & _RED_BLUE) * weight + word(_ROUNDING * 0x10001))
            green = word(word(pixels[at] & _GREEN) * weight + word(_ROUNDING * 0x100))
            pixels[at] = word(word(red_blue & (_RED_BLUE << 8)) | word(green & (_GREEN << 8))) >> word(8)
        for y in range(side * (owner >= 0)):
            line, owned = pixels[y * side :], owners[top + y, left:]
            for x in range(side):
                line[x] *= owned[x] == owner


@kernel
def _add(patches: Array, samples: Array, side: int, canvas: Array) -> None:
    """Two pixels to a word. Unsigned indices spare the test for negative ones."""
    unsigned = np.uint64
    for index, patch in enumerate(patches):
        pairs, top, left = samples[index], patch.top, patch.left // 2
        for y in range(side):
            row = canvas[unsigned(top + y)]
            for x in range(0, side // 2, 2):
                at, first = y * (side // 2) + x, left + x
                row[unsigned(first)] += pairs[unsigned(at)]
                row[unsigned(first + 1)] += pairs[unsigned(at + 1)]
