"""The wanted picture as layers of square cells: the scenery behind each camera, and each box before it.

Whatever is costly is decided at the cells' corners, the nodes. Only outlines are found pixel by pixel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simharness.cameras.reprojection.optics import (
    EYE,
    Vector,
    along,
    crossing,
    eye_of,
    ground_nearness,
    in_view,
    passes_by,
    place_of,
    range_to,
    ray_at,
    rays_of,
)
from simharness.cameras.windows import Window
from simharness.scenarios.geometry import clamp
from simharness.scenarios.kernels import Array, Record, inline_rule, kernel, rule, view_rule

# `top` and `left` are in the picture's pixels; `rows` and `columns` count nodes.
LAYER = np.dtype([(name, "i8") for name in ("surface", "window", "top", "left", "rows", "columns", "cell_px", "first")])
_POINT = [(name, "f4") for name in "xyz"]
NODE = np.dtype(
    [
        *_POINT,
        ("nearness", "f4"),
        ("probe", "i4"),  # the node whose point is looked for in photographs, if this one is hidden; -1 if unused
        ("area", "i4"),  # the layer's pixels in the cell to its lower right
        *[("cost", "f4"), ("second_cost", "f4"), ("photo", "i2"), ("second_photo", "i2")],
    ]
)
NO_PHOTO, NO_COST = -1, 1e9
COARSE = 2  # the scenery's cells are this many times as wide as a box's
_HIDDEN_BEYOND, _NEVER_HIDDEN_M = 1.4, 25.0  # times the scenery's range; a false match must not hide what matters


class Mesh(NamedTuple):
    eyes: Array  # EYE [window]
    layers: Array  # LAYER, in the order of painting
    nodes: Array  # NODE
    owners: Array  # int16 [row, column]: each pixel's layer


def cell_px(window: Window) -> int:
    """Of boxes: the same angle in a strip and in a whole picture."""
    return 4 if window.height < 1024 else 8


def scenery_shape(window: Window) -> tuple[int, int]:
    side = COARSE * cell_px(window)
    return -(-window.height // side) + 1, -(-window.width // side) + 1


def build_mesh(
    windows: Sequence[Window], walls: Sequence[Array], ground_z: float, boxes: Array, may_hide: bool
) -> Mesh:
    """`walls` are each window's nearness of the scenery, at its nodes. Only measured ones may hide a box."""
    eyes, side = np.array([eye_of(window) for window in windows], EYE), cell_px(windows[0])
    rays, groups = [], []
    for index, (window, eye, nearness) in enumerate(zip(windows, eyes, walls)):
        rows, columns = nearness.shape
        rays.append(rays_of(window, side, (COARSE * (rows - 1) + 1, COARSE * (columns - 1) + 1)))
        seen = in_view(boxes, eye)
        group = np.zeros(len(seen) + 1, LAYER)
        group["surface"][1:], group["window"], group["cell_px"] = seen + 1, index, side
        group[0] = 0, index, 0, 0, rows, columns, COARSE * side, 0
        _bound(eye, rays[-1], nearness if may_hide else np.zeros_like(nearness), boxes, group)
        groups.append(group.compress(group["rows"] > 0))
    layers = np.concatenate(groups)
    layers["left"] += np.array([window.column for window in windows])[layers["window"]]
    ends = np.cumsum(layers["rows"] * layers["columns"])
    layers["first"][1:] = ends[:-1]
    owners = np.empty(((len(walls[0]) - 1) * COARSE * side, sum(window.width for window in windows)), np.int16)
    mesh = Mesh(eyes, layers, np.empty(ends[-1], NODE), owners)
    for index, window in enumerate(windows):
        _lay_out(mesh, index, window.column, rays[index], walls[index], ground_z, boxes)
    _measure(mesh, np.empty(owners.shape[1], np.int16))
    return mesh


@view_rule
def nodes_of(mesh: Mesh, layer: Record) -> Array:
    return mesh.nodes[layer.first : layer.first + layer.rows * layer.columns]


@kernel
def _bound(eye: Record, rays: Array, walls: Array, boxes: Array, layers: Array) -> None:
    """Each box's rectangle of nodes. It gets none if it is out of view, or wholly behind the scenery."""
    start, cell_rad = place_of(eye), layers[0].cell_px / min(eye.fx, eye.fy)
    for layer in layers[1:]:
        box = boxes[layer.surface - 1]
        margin = 1.2 * cell_rad * (range_to(box, start) + box.radius)
        top, bottom, left, right, is_clear = walls.shape[0], -1, walls.shape[1], -1, False
        for column in range(walls.shape[1]):
            upper, lower = ray_at(rays, 0, COARSE * column), ray_at(rays, rays.shape[0] - 1, COARSE * column)
            middle = ray_at(rays, rays.shape[0] // 2, COARSE * column)
            bend = max(
                abs(upper[0] * middle[1] - upper[1] * middle[0]), abs(lower[0] * middle[1] - lower[1] * middle[0])
            )
            if passes_by(box, start, middle, margin + bend * range_to(box, start)):
                continue
            for row in range(walls.shape[0]):
                ray = ray_at(rays, COARSE * row, COARSE * column)
                if passes_by(box, start, ray, margin):
                    continue
                reach, hits = crossing(box, start, ray, margin)
                if hits or (reach <= 0.0 and crossing(box, start, ray, 0.0)[1]):
                    top, bottom, left, right = min(top, row), max(bottom, row), min(left, column), max(right, column)
                    is_clear |= reach < _NEVER_HIDDEN_M or reach * walls[row, column] < _HIDDEN_BEYOND
        if is_clear:
            top, left = max(top - 1, 0), max(left - 1, 0)
            bottom, right = min(bottom + 1, walls.shape[0] - 1), min(right + 1, walls.shape[1] - 1)
            layer.top, layer.left = top * layers[0].cell_px, left * layers[0].cell_px
            layer.rows, layer.columns = COARSE * (bottom - top) + 1, COARSE * (right - left) + 1


@kernel
def _lay_out(mesh: Mesh, window: int, left: int, rays: Array, walls: Array, ground_z: float, boxes: Array) -> None:
    """The nodes' points, and the pixels' owners."""
    eye = mesh.eyes[window]
    start = place_of(eye)
    for index, layer in enumerate(mesh.layers):
        if layer.window != window:
            continue
        nodes, side = nodes_of(mesh, layer), layer.cell_px
        if layer.surface == 0:
            mesh.owners[:, left : left + (layer.columns - 1) * side] = index
            for row in range(layer.rows):
                for column in range(layer.columns):
                    ray = ray_at(rays, COARSE * row, COARSE * column)
                    nearness = max(walls[row, column], ground_nearness(eye, ray, ground_z))
                    _place(nodes[row * layer.columns + column], start, ray, nearness)
            continue
        box, first_row, first_column = boxes[layer.surface - 1], layer.top // side, (layer.left - left) // side
        distance = range_to(box, start)
        margin = 1.2 * side / min(eye.fx, eye.fy) * (distance + box.radius)
        for row in range(layer.rows):
            for column in range(layer.columns):
                node, ray = nodes[row * layer.columns + column], ray_at(rays, first_row + row, first_column + column)
                reach, hits = crossing(box, start, ray, 0.0)
                # Just outside the outline, a node lies on a face's extension.
                reach = clamp(reach, max(distance - box.radius, 0.05), distance + box.radius)
                _place(node, start, ray, 1 / reach)
                near_miss, is_near = (0.0, True) if hits else crossing(box, start, ray, margin)
                node.area = 2 if hits else is_near or near_miss <= 0.0  # for now, how closely it is hit
        for row in range(layer.rows - 1):
            for column in range(layer.columns - 1):
                at, below = row * layer.columns + column, (row + 1) * layer.columns + column
                closeness = nodes[at].area + nodes[at + 1].area + nodes[below].area + nodes[below + 1].area
                if closeness:
                    y, x = layer.top + row * side, layer.left + column * side
                    cell = mesh.owners[y : y + side, x : x + side]
                    _claim(cell, index, closeness == 8, box, start, rays, first_row + row, first_column + column)


@inline_rule
def _place(node: Record, start: Vector, ray: Vector, nearness: float) -> None:
    (node.x, node.y, node.z), node.nearness = along(start, ray, 1 / nearness), nearness
    node.cost, node.second_cost, node.photo, node.second_photo = NO_COST, NO_COST, NO_PHOTO, NO_PHOTO
    node.probe, node.area = -1, 0


@rule
def _claim(
    cell: Array, layer: int, is_covered: bool, box: Record, start: Vector, rays: Array, row: int, column: int
) -> None:
    corner = ray_at(rays, row, column)
    across, down = (
        along(ray_at(rays, row, column + 1), corner, -1.0),
        along(ray_at(rays, row + 1, column), corner, -1.0),
    )
    for y in range(len(cell)):
        for x in range(len(cell)):
            if (
                is_covered
                or crossing(box, start, along(along(corner, down, y / len(cell)), across, x / len(cell)), 0.0)[1]
            ):
                cell[y, x] = layer


@kernel
def _measure(mesh: Mesh, room: Array) -> None:
    """The nodes' areas and probes."""
    for index, layer in enumerate(mesh.layers):
        nodes, side = nodes_of(mesh, layer), layer.cell_px
        for node in nodes:
            node.area = 0
        counts = room[: (layer.columns - 1) * side]
        for row in range(layer.rows - 1):
            counts[:] = 0
            for y in range(layer.top + row * side, layer.top + (row + 1) * side):
                line = mesh.owners[y, layer.left :]
                for x in range(len(counts)):
                    counts[x] += line[x] == np.int16(index)
            for column in range(layer.columns - 1):
                area = 0
                for count in counts[column * side : (column + 1) * side]:
                    area += count
                nodes[row * layer.columns + column].area = area
        for row in range(layer.rows):
            for column in range(layer.columns):
                at = row * layer.columns + column
                above = at - layer.columns if row else at
                if nodes[at].area or nodes[above].area or (column and (nodes[at - 1].area or nodes[above - 1].area)):
                    nodes[at].probe = _shown_near(mesh.owners, index, layer, row, column)


@inline_rule
def is_shown(owners: Array, index: int, layer: Record, row: int, column: int) -> bool:
    y = min(row * layer.cell_px, (layer.rows - 1) * layer.cell_px - 1)
    x = min(column * layer.cell_px, (layer.columns - 1) * layer.cell_px - 1)
    return owners[layer.top + y, layer.left + x] == index


@rule
def _shown_near(owners: Array, index: int, layer: Record, row: int, column: int) -> int:
    """A hidden node only spans its cells, so it does as a shown neighbour does."""
    if not is_shown(owners, index, layer, row, column):
        for other_row in range(max(row - 1, 0), min(row + 2, layer.rows)):
            for other_column in range(max(column - 1, 0), min(column + 2, layer.columns)):
                if is_shown(owners, index, layer, other_row, other_column):
                    return other_row * layer.columns + other_column
    return row * layer.columns + column
