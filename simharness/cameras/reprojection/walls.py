"""Carries the scenery's depth from photographs into the wanted picture."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from simharness.cameras.reprojection.album import Station
from simharness.cameras.reprojection.darkroom import structure_of
from simharness.cameras.reprojection.mesh import COARSE, cell_px, scenery_shape
from simharness.cameras.reprojection.optics import (
    along,
    eye_of,
    ground_nearness,
    place_of,
    project,
    ray_at,
    rays_of,
    seen_from,
)
from simharness.cameras.reprojection.structure import CELL_PX, FIRST_CELL_PX
from simharness.cameras.windows import Window
from simharness.scenarios.geometry import clamp, norm
from simharness.scenarios.kernels import Array, Record, kernel

_UNKNOWN = -1.0
_SAME_SHARE, _SAME_NEARNESS = 0.15, 0.005


def walls_in(window: Window, views: Sequence[tuple[Station, Array, Sequence[str]]]) -> Array:
    """The nearness at the scenery's nodes, from stations, the moves to them and their cameras."""
    shape = scenery_shape(window)
    seen, guessed = np.full((2, len(views), *shape), _UNKNOWN, np.float32)
    for index, (station, move, cameras) in enumerate(views):
        back, spacing = np.linalg.inv([*move, (0, 0, 0, 1)])[:3], COARSE * cell_px(window)
        for camera in cameras:
            cells, theirs = structure_of(station, camera), station.photos[camera].window
            rays, eye = rays_of(theirs, CELL_PX, cells.shape, FIRST_CELL_PX), eye_of(window)
            _carry(cells, eye_of(theirs), rays, station.ground_z, back, eye, spacing, seen[index], guessed[index])
    walls = _agreed(seen)
    walls = np.where(walls == _UNKNOWN, _agreed(guessed), walls)
    _close_gaps(walls)
    return cv2.medianBlur(walls, 5)


def _agreed(walls: Array) -> Array:
    """Between two stations. A false match floats before the scenery, so in a dispute the farther is right."""
    farther, nearer = np.minimum(walls[0], walls[-1]), np.maximum(walls[0], walls[-1])
    is_same = nearer - farther < _SAME_SHARE * farther + _SAME_NEARNESS
    return np.where(farther == _UNKNOWN, nearer, np.where(is_same, (farther + nearer) / 2, farther))


@kernel
def _carry(
    cells: Array,
    theirs: Record,
    rays: Array,
    ground_z: float,
    move: Array,
    eye: Record,
    spacing: int,
    seen: Array,
    guessed: Array,
) -> None:
    """Each cell covers the nodes around the place where it lands, unless something nearer does."""
    half_cell = 0.6 * CELL_PX / theirs.fx * eye.fx / spacing
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            cell, ray = cells[row, column], ray_at(rays, row, column)
            if cell.is_body:
                continue
            reach = 1 / max(cell.nearness, ground_nearness(theirs, ray, ground_z))
            ours = seen_from(eye, move, along(place_of(theirs), ray, reach))
            x, y, is_inside = project(eye, ours)
            if not is_inside:
                continue
            nearness = 1 / norm(ours[0], ours[1])
            half, x, y = half_cell * clamp(reach * nearness, 1.0, 3.0), x / spacing, y / spacing
            value, walls = nearness if cell.nearness else 0.0, seen if cell.is_seen else guessed
            for down in range(max(math.ceil(y - half), 0), min(math.floor(y + half) + 1, walls.shape[0])):
                for across in range(max(math.ceil(x - half), 0), min(math.floor(x + half) + 1, walls.shape[1])):
                    walls[down, across] = max(walls[down, across], value)


@kernel
def _close_gaps(walls: Array) -> None:
    """What comes into view lies behind, so a gap takes the farther of its two ends. An empty row takes the last."""
    rows, columns = walls.shape
    for row in range(rows - 1, -1, -1):
        start = 0
        for end in range(columns + 1):
            if end == columns or walls[row, end] != _UNKNOWN:
                before = walls[row, start - 1] if start else np.inf
                after = walls[row, end] if end < columns else np.inf
                for column in range(start, end):
                    below = walls[row + 1, column] if row + 1 < rows else 0.0
                    walls[row, column] = below if end - start == columns else min(before, after)
                start = end + 1
