"""Draws what no photograph shows, in the colours around it."""

import numpy as np

from simharness.cameras.reprojection.mesh import NO_PHOTO, Mesh, is_shown, nodes_of
from simharness.cameras.reprojection.painting import PARTS, PATCH, add_patches, aim
from simharness.scenarios.kernels import Array, Number, kernel, rule

_SKY, _STREET = (190.0, 200.0, 215.0), (95.0, 95.0, 95.0)  # where nothing at all was painted
_FAINT = 1e-6  # the weight of a last resort
_SMOOTHING_PASSES, _ACROSS_HORIZON = 4, 0.02


def draw_holes(mesh: Mesh, holed: Array, colours: Array, canvas: Array) -> None:
    """`holed` marks the layers that have any, and `colours` are the boxes' own."""
    inks = np.empty((len(mesh.nodes), 4), np.float32)  # red, green, blue and their weight
    patches, pixels = np.empty(4 * len(mesh.nodes), PATCH), np.empty(4 * len(mesh.nodes), np.uint32)
    _mix_inks(mesh, holed, colours, canvas, inks)
    for side in set(mesh.layers["cell_px"][holed].tolist()):
        count = _cut(mesh, holed & (mesh.layers["cell_px"] == side), inks, patches, pixels)
        add_patches(patches[:count], pixels[:count, None].repeat(side**2, axis=1), side, mesh.owners, canvas)


@kernel
def _mix_inks(mesh: Mesh, holed: Array, colours: Array, canvas: Array, inks: Array) -> None:
    for index, layer in enumerate(mesh.layers):
        if not holed[index]:
            continue
        nodes, own = nodes_of(mesh, layer), inks[layer.first :]
        usual = _usual_colour(mesh, index, colours, canvas) if layer.surface else _STREET
        for at, node in enumerate(nodes):
            if node.photo == NO_PHOTO:
                plain = _SKY if node.z > mesh.eyes[layer.window].z and not layer.surface else usual
                for channel in range(3):
                    own[at, channel] = _FAINT * plain[channel]
                own[at, 3] = _FAINT
        for way in range(4):
            _bleed(mesh, index, way, canvas, own)
        for at, node in enumerate(nodes):
            if node.photo == NO_PHOTO:
                for channel in range(3):
                    own[at, channel] /= own[at, 3]
        for _ in range(_SMOOTHING_PASSES):
            _smooth(nodes, layer.columns, own)


@rule
def _usual_colour(mesh: Mesh, index: int, colours: Array, canvas: Array) -> tuple[float, float, float]:
    """The mean of what is painted of a box, or else its kind's colour."""
    layer = mesh.layers[index]
    own = colours[layer.surface - 1]
    red, green, blue, count = _FAINT * own[0], _FAINT * own[1], _FAINT * own[2], _FAINT
    for row in range(layer.rows - 1):
        for column in range(layer.columns - 1):
            pixel = _painted(mesh, index, row, column, canvas)
            if pixel >= 0:
                red, green, blue = red + (pixel & 255), green + (pixel >> 8 & 255), blue + (pixel >> 16)
                count += 1
    return red / count, green / count, blue / count


@rule
def _painted(mesh: Mesh, index: int, row: int, column: int, canvas: Array) -> Number:
    """The pixel at a node, or -1 if that is not this layer's from a photograph."""
    layer = mesh.layers[index]
    if row == layer.rows - 1 or column == layer.columns - 1 or not is_shown(mesh.owners, index, layer, row, column):
        return -1
    if mesh.nodes[layer.first + row * layer.columns + column].photo == NO_PHOTO:
        return -1
    return np.int64(canvas[layer.top + row * layer.cell_px, layer.left + column * layer.cell_px])


@rule
def _bleed(mesh: Mesh, index: int, way: int, canvas: Array, inks: Array) -> None:
    """Carries painted colours into holes, in one of four directions. Streets change less along rows."""
    layer, is_upright = mesh.layers[index], way >= 2
    lines, length = (layer.columns, layer.rows) if is_upright else (layer.rows, layer.columns)
    for line in range(lines):
        last_row, last_column = -1, -1
        for count in range(length):
            step = length - 1 - count if way % 2 else count
            row, column = (step, line) if is_upright else (line, step)
            at = row * layer.columns + column
            node = mesh.nodes[layer.first + at]
            if node.photo != NO_PHOTO:
                if node.probe == at and row < layer.rows - 1 and column < layer.columns - 1:
                    last_row, last_column = row, column
            elif node.probe >= 0 and last_row >= 0:
                pixel = _painted(mesh, index, last_row, last_column, canvas)
                if pixel < 0:
                    continue
                weight = (0.25 if is_upright else 1.0) / (row - last_row + column - last_column) ** 2
                last, horizon = (
                    mesh.nodes[layer.first + last_row * layer.columns + last_column],
                    mesh.eyes[layer.window].z,
                )
                if (last.z > horizon) != (node.z > horizon):
                    weight *= _ACROSS_HORIZON
                for channel in range(3):
                    inks[at, channel] += weight * ((pixel >> 8 * channel) & 255)
                inks[at, 3] += weight


@rule
def _smooth(nodes: Array, columns: int, inks: Array) -> None:
    for at in range(len(nodes)):
        if nodes[at].photo == NO_PHOTO and nodes[at].probe >= 0:
            for other in at - columns, at + columns, at - (at % columns > 0), at + ((at + 1) % columns > 0):
                if 0 <= other < len(nodes) and nodes[other].photo == NO_PHOTO and nodes[other].probe >= 0:
                    for channel in range(3):
                        inks[at, channel] += 0.25 * (inks[other, channel] - inks[at, channel])


@kernel
def _cut(mesh: Mesh, chosen: Array, inks: Array, patches: Array, pixels: Array) -> int:
    """A patch of one colour for each corner of a cell that has no photograph."""
    count = 0
    for index, layer in enumerate(mesh.layers):
        for row in range((layer.rows - 1) * chosen[index]):
            for column in range(layer.columns - 1):
                first = layer.first + row * layer.columns + column
                for corner in range(4 if mesh.nodes[first].area else 0):
                    at = first + corner // 2 * layer.columns + corner % 2
                    if mesh.nodes[at].photo == NO_PHOTO:
                        aim(patches[count], mesh, index, row, column)
                        for other in range(4):
                            patches[count].parts[other] = PARTS * (other == corner)
                        pixels[count] = int(inks[at, 0]) | int(inks[at, 1]) << 8 | int(inks[at, 2]) << 16
                        count += 1
    return count
