"""Finds the photographs that show each node best."""

import math
from typing import NamedTuple

import numpy as np

from simharness.cameras.reprojection.mesh import NO_COST, Mesh, nodes_of
from simharness.cameras.reprojection.optics import (
    Vector,
    along,
    crossing,
    dot,
    passes_by,
    place_of,
    project,
    range_to,
    seen_from,
    skyline_of,
)
from simharness.cameras.reprojection.structure import CELL_PX, FIRST_CELL_PX
from simharness.scenarios.geometry import clamp, norm
from simharness.scenarios.kernels import Array, Record, inline_rule, kernel, rule
from simharness.scenarios.rig import IMAGE_HEIGHT, IMAGE_WIDTH

# A cost is about how far the photograph was taken from where it is wanted, in metres.
GUESS = 1e4  # added where it may show something else, which is still better than drawing
_OTHER_CAMERA_M, _LEAST_M = 0.5, 0.02
_BORDER, _BORDER_PX = 3.0, 48.0  # times the cost, at the picture's edge
_OUTSIDE_PX = 4.0
_MARGIN_M, _MARGIN_RAD = 0.15, 0.012  # around a box, for its shadow, its annotation's error and a cell's width
_SAME_FACE_M = 0.4
_FOOT = 1.5  # a cell of ground can reach the foot of a box that is this many times as far
_BEHIND, _BEHIND_NEARNESS = 1.6, 0.01
_SAMPLED = 4  # every fourth row and column of the scenery
_BOX_WORTH, _USELESS_RAD = 8.0, 1.0
_CLEAR, _BESIDE, _WRONG_FACE, _COVERED = range(4)


class Viewing(NamedTuple):
    """A station as it relates to the simulated moment."""

    moves: Array  # [surface, 3, 4]
    boxes: Array
    stayed: Array
    handicap: float


@kernel
def offer(mesh: Mesh, boxes: Array, photo: int, eye: Record, is_same: Array, viewing: Viewing, cells: Array) -> None:
    """Each node keeps its best two photographs. `is_same` says for each window whether this is its own camera."""
    skyline = skyline_of(viewing.boxes, place_of(eye), _MARGIN_M) + 1.5 * _MARGIN_RAD
    for layer in mesh.layers:
        move, nodes = viewing.moves[layer.surface], nodes_of(mesh, layer)
        if math.isnan(move[0, 0]):
            continue
        base = _cost(mesh, layer, boxes, eye, move) + viewing.handicap + _OTHER_CAMERA_M * (not is_same[layer.window])
        track = boxes[layer.surface - 1].track if layer.surface else -1
        for node in nodes:
            if node.probe < 0 or base >= (node.cost if layer.surface else node.second_cost):
                continue
            ray = seen_from(eye, move, place_of(nodes[node.probe]))
            column, row, inset = _locate(eye, ray)
            if inset < -_OUTSIDE_PX:
                continue
            top = int(clamp((row - FIRST_CELL_PX) / CELL_PX, 0.0, cells.shape[0] - 2))
            left = int(clamp((column - FIRST_CELL_PX) / CELL_PX, 0.0, cells.shape[1] - 2))
            length = norm(ray[0], ray[1])
            sight = _CLEAR if ray[2] > skyline * length else _sight(viewing, place_of(eye), ray, track)
            if cells[top + 1, left]["is_body"]:
                continue
            if sight == _COVERED or (
                sight == _BESIDE and _borders_cover(nodes, layer, node.probe, eye, viewing, track)
            ):
                continue
            # So that one photograph of the scenery fades into the next.
            cost = base * (1.0 if layer.surface else _BORDER - (_BORDER - 1) * clamp(inset / _BORDER_PX, 0.0, 1.0))
            if sight == _WRONG_FACE or _is_behind_scenery(cells, top, left, 1 / length):
                cost += GUESS
            if cost < node.cost:
                node.second_cost, node.second_photo = node.cost, node.photo
                node.cost, node.photo = cost, photo
            elif cost < node.second_cost:
                node.second_cost, node.second_photo = cost, photo


@kernel
def find_needs(mesh: Mesh, boxes: Array, needs: Array) -> int:
    """Samples the nodes that another photograph might improve, as rows of layer, node and pixels stood for."""
    count = 0
    for index, layer in enumerate(mesh.layers):
        nodes = nodes_of(mesh, layer)
        stride = int(clamp(math.sqrt(len(nodes)) / 5, 1.0, 12.0)) if layer.surface else _SAMPLED
        for row in range(stride // 2, layer.rows, stride):
            for column in range(stride // 2, layer.columns, stride):
                node = nodes[row * layer.columns + column]
                if node.area and count < len(needs) and _harm(mesh, layer, boxes, node.cost) > 0.1:
                    needs[count, 0], needs[count, 1], needs[count, 2] = index, node.probe, node.area * stride**2
                    count += 1
    return count


@kernel
def estimate_gains(mesh: Mesh, boxes: Array, needs: Array, eyes: Array, viewing: Viewing, gains: Array) -> None:
    """For each camera of a station, the pixels that its photograph would mend. It reads no image."""
    for need in range(len(needs)):
        layer = mesh.layers[needs[need, 0]]
        move, node = viewing.moves[layer.surface], mesh.nodes[layer.first + needs[need, 1]]
        if math.isnan(move[0, 0]):
            continue
        track = boxes[layer.surface - 1].track if layer.surface else -1
        for camera, eye in enumerate(eyes):
            ray = seen_from(eye, move, place_of(node))
            if _locate(eye, ray)[2] < 0.0:
                continue
            cost = _cost(mesh, layer, boxes, eye, move) + viewing.handicap
            gain = _harm(mesh, layer, boxes, node.cost) - _harm(mesh, layer, boxes, cost)
            if gain > 0.0 and _sight(viewing, place_of(eye), ray, track) <= _BESIDE:
                gains[camera] += gain * needs[need, 2] * (_BOX_WORTH if layer.surface else 1.0)


@rule
def _cost(mesh: Mesh, layer: Record, boxes: Array, eye: Record, move: Array) -> float:
    """An object looks much the same from nearer or farther, but not from another side."""
    shift = seen_from(eye, move, place_of(mesh.eyes[layer.window]))
    apart = math.sqrt(dot(shift, shift))
    if not layer.surface:
        return apart + _LEAST_M
    theirs = seen_from(eye, move, place_of(boxes[layer.surface - 1]))
    ours = along(theirs, shift, -1.0)
    turn = along(ours, theirs, -math.sqrt(dot(ours, ours) / dot(theirs, theirs)))
    return math.sqrt(dot(turn, turn)) + 0.2 * apart + _LEAST_M


@rule
def _harm(mesh: Mesh, layer: Record, boxes: Array, cost: float) -> float:
    """0 for a pixel that is right, and 1 for drawn scenery."""
    if cost >= GUESS:
        drawn, guessed = (3.0, 0.5) if layer.surface else (1.0, 0.3)
        return drawn if cost >= NO_COST else guessed
    if not layer.surface:
        return min(cost / 200, 0.1)
    return 0.5 * min(cost / range_to(boxes[layer.surface - 1], place_of(mesh.eyes[layer.window])) / _USELESS_RAD, 1.0)


@inline_rule
def _locate(eye: Record, ray: Vector) -> tuple[float, float, float]:
    """Column, row, and how far inside the photograph that is."""
    column, row, is_inside = project(eye, ray)
    return column, row, min(column, row, IMAGE_WIDTH - 1 - column, IMAGE_HEIGHT - 1 - row) if is_inside else -np.inf


@rule
def _sight(viewing: Viewing, start: Vector, ray: Vector, track: int) -> int:
    """How the station's boxes stand in the way to the end of a ray, on the object `track` or on the scenery."""
    sight, length = _CLEAR, norm(ray[0], ray[1])
    for index, box in enumerate(viewing.boxes):
        margin = _MARGIN_M + _MARGIN_RAD * (abs(box.x - start[0]) + abs(box.y - start[1]))
        if passes_by(box, start, ray, margin):
            continue
        reach, hits = crossing(box, start, ray, 0.0)
        if hits and (1.0 - reach) * length > (_SAME_FACE_M if track >= 0 else 0.0):
            if box.track != track:
                return _COVERED
            sight = _WRONG_FACE
        elif box.track != track:
            reach, hits = crossing(box, start, ray, margin)
            if hits and reach < (1.0 if track >= 0 else _FOOT):
                if track < 0 and not viewing.stayed[index]:
                    return _COVERED  # its outline would stay behind as a ghost
                sight = max(sight, _BESIDE)
    return sight


@rule
def _borders_cover(nodes: Array, layer: Record, at: int, eye: Record, viewing: Viewing, track: int) -> bool:
    """Whether a shown neighbour is covered. The cell between the two would show a piece of what covers it."""
    for other in at - 1, at + 1, at - layer.columns, at + layer.columns:
        if (
            0 <= other < len(nodes)
            and abs(other % layer.columns - at % layer.columns) < 2
            and nodes[other].probe == other
        ):
            ray = seen_from(eye, viewing.moves[layer.surface], place_of(nodes[other]))
            if _sight(viewing, place_of(eye), ray, track) == _COVERED:
                return True
    return False


@inline_rule
def _is_behind_scenery(cells: Array, top: int, left: int, nearness: float) -> bool:
    above = min(cells[top, left].nearness, cells[top, left + 1].nearness)
    below = min(cells[top + 1, left].nearness, cells[top + 1, left + 1].nearness)
    return min(above, below) > _BEHIND * nearness + _BEHIND_NEARNESS
