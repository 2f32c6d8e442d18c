"""Adds up the picture: each photograph where nodes chose it, then drawn colours where they found none."""

import math

import numpy as np

from simharness.cameras.reprojection.choice import GUESS
from simharness.cameras.reprojection.mesh import NO_PHOTO, Mesh, is_shown, nodes_of
from simharness.cameras.reprojection.optics import Vector, along, place_of, project, seen_from, turned
from simharness.scenarios.geometry import clamp, norm
from simharness.scenarios.kernels import Array, Record, inline_rule, kernel, rule
from simharness.scenarios.rig import IMAGE_WIDTH

# A node shares 16 parts among photographs, and a cell fades between its corners in 4 by 4 steps. So a pixel's parts
# add up to exactly 256, and red, green and blue can be summed in one word without overflow.
_PARTS, _STEPS, _LEAST_PARTS = 16, 4, 3
_FIXED_BITS = 16
_RED_BLUE, _GREEN, _ROUNDING = 0xFF00FF, 0x00FF00, 31
_SKY, _STREET = (190.0, 200.0, 215.0), (95.0, 95.0, 95.0)
_SMOOTHING_PASSES = 4
_TORN_RAD = 0.02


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
                second = round(_PARTS / (1 + (node.second_cost / node.cost) ** 2))
            parts[at] = _PARTS - second * (second >= _LEAST_PARTS)
            used[node.photo, index] = True
            used[node.second_photo, index] |= parts[at] < _PARTS
            guessed += node.area * (node.cost >= GUESS)
    return guessed


@kernel
def paint(
    mesh: Mesh, parts: Array, used: Array, photo: int, eye: Record, moves: Array, pixels: Array, canvas: Array
) -> None:
    for index, layer in enumerate(mesh.layers):
        if not used[photo, index]:
            continue
        side, move = layer.cell_px, moves[layer.surface]
        shift = seen_from(eye, move, place_of(mesh.eyes[layer.window]))
        apart = _range(shift)
        for row in range(layer.rows - 1):
            for column in range(layer.columns - 1):
                at = layer.first + row * layer.columns + column
                if not mesh.nodes[at].area:
                    continue
                weights = _corner_parts(mesh.nodes, parts, photo, at, at + layer.columns)
                if not weights[0] + weights[1] + weights[2] + weights[3]:
                    continue
                y, x = layer.top + row * side, layer.left + column * side
                owner = -1 if mesh.nodes[at].area == side * side else index
                rays = _corner_rays(mesh.nodes, at, at + layer.columns, place_of(mesh.eyes[layer.window]), move)
                ranges = _range(rays[0]), _range(rays[1]), _range(rays[2]), _range(rays[3])
                # Stretched across a leap in depth, a cell would show all that lies between. So each corner paints alone.
                is_torn = not layer.surface and (1 / min(ranges) - 1 / max(ranges)) * apart > _TORN_RAD
                for corner in range(4 if is_torn else 1):
                    own = _only(weights, corner) if is_torn else weights
                    if own[0] + own[1] + own[2] + own[3]:
                        reach = ranges[corner] if is_torn else 0.0
                        corners = (
                            _source(eye, shift, rays[0], reach, pixels),
                            _source(eye, shift, rays[1], reach, pixels),
                            _source(eye, shift, rays[2], reach, pixels),
                            _source(eye, shift, rays[3], reach, pixels),
                        )
                        _warp_cell(canvas, mesh.owners, owner, y, x, side, corners, own, pixels)


@inline_rule
def _corner_rays(
    nodes: Array, at: int, below: int, start: Vector, move: Array
) -> tuple[Vector, Vector, Vector, Vector]:
    """From the simulated camera, in the directions of the photograph's vehicle."""
    return (
        turned(move, along(place_of(nodes[at]), start, -1.0)),
        turned(move, along(place_of(nodes[at + 1]), start, -1.0)),
        turned(move, along(place_of(nodes[below]), start, -1.0)),
        turned(move, along(place_of(nodes[below + 1]), start, -1.0)),
    )


@inline_rule
def _range(ray: Vector) -> float:
    return norm(ray[0], ray[1])


@inline_rule
def _only(weights: tuple[int, int, int, int], at: int) -> tuple[int, int, int, int]:
    return weights[0] * (at == 0), weights[1] * (at == 1), weights[2] * (at == 2), weights[3] * (at == 3)


@inline_rule
def _corner_parts(nodes: Array, parts: Array, photo: int, at: int, below: int) -> tuple[int, int, int, int]:
    return (
        _parts_of(nodes[at], parts[at], photo),
        _parts_of(nodes[at + 1], parts[at + 1], photo),
        _parts_of(nodes[below], parts[below], photo),
        _parts_of(nodes[below + 1], parts[below + 1], photo),
    )


@inline_rule
def _parts_of(node: Record, first: int, photo: int) -> int:
    return first * (node.photo == photo) + (_PARTS - first) * (node.second_photo == photo)


@rule
def _source(eye: Record, shift: Vector, ray: Vector, reach: float, pixels: Array) -> tuple[int, int]:
    """Where a ray's end, or else its point at `reach`, lies in the pixels: in fixed point, clear of the far edges."""
    column, row, _ = project(eye, along(shift, ray, reach / _range(ray) if reach else 1.0))
    scale = pixels.shape[1] / IMAGE_WIDTH
    column = clamp((column + 0.5) * scale - 0.5, 0.01, pixels.shape[1] - 1.01) if math.isfinite(column) else 0.01
    row = clamp((row + 0.5) * scale - 0.5, 0.01, pixels.shape[0] - 1.01) if math.isfinite(row) else 0.01
    return int(column * 2**_FIXED_BITS), int(row * 2**_FIXED_BITS)


@rule
def _warp_cell(
    canvas: Array,
    owners: Array,
    owner: int,
    top: int,
    left: int,
    side: int,
    corners: tuple[tuple[int, int], ...],
    weights: tuple[int, int, int, int],
    pixels: Array,
) -> None:
    """With an `owner` of -1, all pixels of the cell are painted."""
    (u0, v0), (u1, v1), (u2, v2), (u3, v3) = corners
    bits = 2 + (side > 4) + (side > 8)
    for y in range(side):
        u, v = u0 + ((u2 - u0) * y >> bits), v0 + ((v2 - v0) * y >> bits)
        du, dv = (u1 + ((u3 - u1) * y >> bits) - u) >> bits, (v1 + ((v3 - v1) * y >> bits) - v) >> bits
        down = y * _STEPS >> bits
        first = weights[0] * (_STEPS - down) + weights[2] * down
        change = weights[1] * (_STEPS - down) + weights[3] * down - first
        row = np.uint64(top + y)
        for x in range(side):
            column = np.uint64(left + x)
            if owner < 0 or owners[row, column] == owner:
                canvas[row, column] += _sample(pixels, u, v, first * _STEPS + change * (x * _STEPS >> bits))
            u, v = u + du, v + dv


@inline_rule
def _sample(pixels: Array, u: int, v: int, weight: int) -> int:
    """Bilinear, times weight / 256. Unsigned indices spare the test for negative ones."""
    one, column, row = np.uint64(1), np.uint64(u >> _FIXED_BITS), np.uint64(v >> _FIXED_BITS)
    across, lower = (u >> (_FIXED_BITS - 8)) & 255, ((v >> (_FIXED_BITS - 8)) & 255) * weight >> 8
    upper_right, lower_right = (weight - lower) * across >> 8, lower * across >> 8
    total = _spread(pixels[row, column]) * (weight - lower - upper_right)
    total += _spread(pixels[row, column + one]) * upper_right
    total += _spread(pixels[row + one, column]) * (lower - lower_right)
    total += _spread(pixels[row + one, column + one]) * lower_right
    return _packed(total)


@inline_rule
def _packed(total: int) -> int:
    """The inverse of `_spread`, after a division by 256."""
    total += _ROUNDING * 0x1_0001_0001
    return (total >> 8) & _RED_BLUE | (total >> 32) & _GREEN


@inline_rule
def _spread(pixel: int) -> int:
    """Red, blue and green, 16 bits apart."""
    return (np.int64(pixel) | np.int64(pixel & _GREEN) << 24) & 0xFF_00FF_00FF


@kernel
def draw_holes(mesh: Mesh, used: Array, colours: Array, inks: Array, canvas: Array) -> None:
    """`inks` is room for each node's red, green, blue and their weight."""
    for index, layer in enumerate(mesh.layers):
        if not used[NO_PHOTO, index]:
            continue
        nodes, own = nodes_of(mesh, layer), inks[layer.first :]
        for at, node in enumerate(nodes):
            plain = _SKY if node.z > mesh.eyes[layer.window].z else _STREET
            for channel in range(3):
                own[at, channel] = 1e-6 * (colours[layer.surface - 1, channel] if layer.surface else plain[channel])
            own[at, 3] = 1e-6
        for way in range(4):
            _bleed(mesh, index, way, canvas, own)
        for at in range(len(nodes)):
            for channel in range(3):
                own[at, channel] /= own[at, 3]
        for _ in range(_SMOOTHING_PASSES):
            _smooth(nodes, layer.columns, own)
        for row in range(layer.rows - 1):
            for column in range(layer.columns - 1):
                if nodes[row * layer.columns + column].area:
                    _ink_cell(mesh, index, row, column, own, canvas)


@rule
def _bleed(mesh: Mesh, index: int, way: int, canvas: Array, inks: Array) -> None:
    """Carries painted colours into holes, in one of four directions. Streets change less along rows."""
    layer, is_upright = mesh.layers[index], way >= 2
    lines, length = (layer.columns, layer.rows) if is_upright else (layer.rows, layer.columns)
    for line in range(lines):
        pixel, since = 0, -1
        for count in range(length):
            step = length - 1 - count if way % 2 else count
            row, column = (step, line) if is_upright else (line, step)
            at = row * layer.columns + column
            if mesh.nodes[layer.first + at].photo != NO_PHOTO:
                if (
                    row < layer.rows - 1
                    and column < layer.columns - 1
                    and is_shown(mesh.owners, index, layer, row, column)
                ):
                    pixel, since = canvas[layer.top + row * layer.cell_px, layer.left + column * layer.cell_px], 0
            elif since >= 0:
                since += 1
                weight = (0.25 if is_upright else 1.0) / since**2
                for channel in range(3):
                    inks[at, channel] += weight * ((pixel >> 8 * channel) & 255)
                inks[at, 3] += weight


@rule
def _smooth(nodes: Array, columns: int, inks: Array) -> None:
    for at in range(len(nodes)):
        if nodes[at].photo == NO_PHOTO and nodes[at].probe >= 0:
            for other in at - columns, at + columns, at - (at % columns > 0), at + ((at + 1) % columns > 0):
                if 0 <= other < len(nodes) and nodes[other].photo == NO_PHOTO:
                    for channel in range(3):
                        inks[at, channel] += 0.25 * (inks[other, channel] - inks[at, channel])


@rule
def _ink_cell(mesh: Mesh, index: int, row: int, column: int, inks: Array, canvas: Array) -> None:
    layer = mesh.layers[index]
    side = layer.cell_px
    bits, top, left = 2 + (side > 4) + (side > 8), layer.top + row * side, layer.left + column * side
    for corner in range(4):
        at = (row + corner // 2) * layer.columns + column + corner % 2
        if mesh.nodes[layer.first + at].photo != NO_PHOTO:
            continue
        ink = _spread(int(inks[at, 0]) | int(inks[at, 1]) << 8 | int(inks[at, 2]) << 16) * _PARTS
        for y in range(side):
            down = y * _STEPS >> bits if corner // 2 else _STEPS - (y * _STEPS >> bits)
            for x in range(side):
                across = x * _STEPS >> bits if corner % 2 else _STEPS - (x * _STEPS >> bits)
                if mesh.owners[top + y, left + x] == index:
                    canvas[top + y, left + x] += _packed(ink * down * across)
