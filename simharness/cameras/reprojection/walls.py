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


def walls_in(window: Window, views: Sequence[tuple[Station, Array, Sequence[str]]]) -> Array:
    """The nearness at the scenery's nodes, from stations, the moves to them and their cameras. The first prevails."""
    walls = np.full(scenery_shape(window), _UNKNOWN, np.float32)
    for station, move, cameras in views:
        own, back = np.full_like(walls, _UNKNOWN), np.linalg.inv([*move, (0, 0, 0, 1)])[:3]
        for camera in cameras:
            cells, theirs = structure_of(station, camera), station.photos[camera].window
            rays = rays_of(theirs, CELL_PX, cells.shape, FIRST_CELL_PX)
            _carry(cells, eye_of(theirs), rays, station.ground_z, back, eye_of(window), COARSE * cell_px(window), own)
        walls = np.where(walls == _UNKNOWN, own, walls)
    _close_gaps(walls)
    return cv2.medianBlur(walls, 5)


@kernel
def _carry(
    cells: Array, theirs: Record, rays: Array, ground_z: float, move: Array, eye: Record, spacing: int, walls: Array
) -> None:
    """Each cell covers the nodes around the place where it lands, unless something nearer does."""
    half_cell = 0.6 * CELL_PX / theirs.fx * eye.fx / spacing
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            cell, ray = cells[row, column], ray_at(rays, row, column)
            if not cell.is_seen:
                continue
            reach = 1 / max(cell.nearness, ground_nearness(theirs, ray, ground_z))
            ours = seen_from(eye, move, along(place_of(theirs), ray, reach))
            x, y, is_inside = project(eye, ours)
            if not is_inside:
                continue
            nearness = 1 / norm(ours[0], ours[1])
            half, x, y = half_cell * clamp(reach * nearness, 1.0, 3.0), x / spacing, y / spacing
            value = nearness if cell.nearness else 0.0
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
