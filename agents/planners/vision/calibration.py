"""Relates the strip's pixels to the ground. A policy gets no calibration, so each camera is levelled by the horizon."""

import functools
import math
from typing import NamedTuple

import numpy as np

from simharness.scenarios.kernels import Array
from simharness.scenarios.rig import GROUND_Z_M, NOMINAL_RIG
from simharness.scenarios.strip import FRONT_PANELS, STRIP_HEIGHT, STRIP_WIDTH, Panel, panel_lens, to_pixel, to_slopes

# The map of the ground: rows run forward from behind the rear axle, columns to the left.
CELL_M, BEHIND_M, AHEAD_M, ASIDE_M = 0.125, 2.0, 42.0, 18.0
MAP_SHAPE = (round((BEHIND_M + AHEAD_M) / CELL_M), round(2 * ASIDE_M / CELL_M))
COLUMN_STEP = 4  # of the strip's columns that are searched for objects

_HORIZON_ROWS = slice(200, 360)
_TILT_STEP = 0.0005  # radians; rounding lets scenes of one vehicle share their tables
_WIDEST_SLOPE = 1.0

Tilts = tuple[tuple[float, float], ...]  # for each panel, the horizon's slope downward at the centre, and its gradient


class Calibration(NamedTuple):
    map_pixels: Array  # int16 [row, column, 2]: where each cell of the map is in the strip; negative if nowhere
    rays: Array  # [row, column // COLUMN_STEP, 3]: each pixel's direction from the vehicle
    origins: Array  # [column // COLUMN_STEP, 3]: its camera's place, with the height above the ground


def to_cells(x: Array, y: Array) -> tuple[Array, Array]:
    """The nearest row and column of the map."""
    rows, columns = (x + BEHIND_M) / CELL_M + 0.5, (y + ASIDE_M) / CELL_M + 0.5
    return rows.clip(0, MAP_SHAPE[0] - 1).astype(np.intp), columns.clip(0, MAP_SHAPE[1] - 1).astype(np.intp)


def calibrate(strip: Array) -> Calibration:
    return _tables(tuple(_tilt(strip, panel) for panel in FRONT_PANELS))


def _tilt(strip: Array, panel: Panel) -> tuple[float, float]:
    band = strip[_HORIZON_ROWS, panel.column : panel.column + panel.width : COLUMN_STEP].astype(np.int16)
    red, green, blue = np.moveaxis(band, 2, 0)
    is_sky, is_grass = (red > 150) & (blue > red + 30), (green > red + 15) & (green > blue + 15)
    rows, columns = np.nonzero(is_sky[:-3] & ~is_sky[1:-2] & is_grass[3:])
    if len(rows) < 20:
        return 0.0, 0.0
    lens = panel_lens(NOMINAL_RIG[panel.camera], panel)
    right, down = to_slopes(lens, columns * float(COLUMN_STEP), rows + _HORIZON_ROWS.start + 1.0)
    for _ in range(3):  # the tops of distant vehicles pass for the horizon, so fit again without the outliers
        gradient, centre = np.polyfit(right, down, 1)
        error = np.abs(down - centre - gradient * right)
        right, down = right[error <= 3 * np.median(error)], down[error <= 3 * np.median(error)]
    return round(centre / _TILT_STEP) * _TILT_STEP, round(gradient / _TILT_STEP / 4) * _TILT_STEP * 4


@functools.lru_cache(maxsize=8)
def _tables(tilts: Tilts) -> Calibration:
    map_pixels = np.full((*MAP_SHAPE, 2), -1, np.int16)
    rays, origins = np.empty((STRIP_HEIGHT, STRIP_WIDTH // COLUMN_STEP, 3)), np.empty((STRIP_WIDTH // COLUMN_STEP, 3))
    x, y = np.indices(MAP_SHAPE) * CELL_M - np.reshape([BEHIND_M, ASIDE_M], (2, 1, 1))
    for index in (0, 2, 1):  # the front camera last, where they overlap
        panel = FRONT_PANELS[index]
        camera = NOMINAL_RIG[panel.camera]
        origin, lens = np.subtract(camera.translation, (0, 0, GROUND_Z_M)), panel_lens(camera, panel)
        axes = _levelled(np.reshape(camera.rotation, (3, 3)), *tilts[index])

        right, down, forward = (a * (x - origin[0]) + b * (y - origin[1]) - c * origin[2] for a, b, c in axes.T)
        ahead = np.hypot(right, down) < _WIDEST_SLOPE * forward
        column, row = np.round(to_pixel(lens, right[ahead] / forward[ahead], down[ahead] / forward[ahead]))
        inside = (column >= 0) & (column < panel.width) & (row >= 0) & (row < STRIP_HEIGHT)
        ahead[ahead] = inside
        map_pixels[ahead] = np.column_stack([column[inside] + panel.column, row[inside]])

        part = slice(panel.column // COLUMN_STEP, (panel.column + panel.width) // COLUMN_STEP)
        right, down = _pixel_slopes(panel)
        rays[:, part] = right[..., None] * axes[:, 0] + down[..., None] * axes[:, 1] + axes[:, 2]
        origins[part] = origin
    return Calibration(map_pixels, rays, origins)


@functools.cache
def _pixel_slopes(panel: Panel) -> tuple[Array, Array]:
    columns, rows = np.meshgrid(np.arange(0.0, panel.width, COLUMN_STEP), np.arange(float(STRIP_HEIGHT)))
    return to_slopes(panel_lens(NOMINAL_RIG[panel.camera], panel), columns, rows)


def _levelled(level: Array, centre: float, gradient: float) -> Array:
    """The rotation from camera to vehicle that puts the horizon at down = centre + gradient * right."""
    down = np.array([-gradient, 1.0, -centre]) / math.hypot(gradient, 1.0, centre)
    forward = np.array([0.0, centre, 1.0]) / math.hypot(centre, 1.0)
    return level @ np.array([np.cross(down, forward), down, forward])
