"""`rendered` cameras: frames drawn from the simulated pose, through the scene's own calibration."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from simharness.cameras.projection import Viewpoint, paint_shapes
from simharness.cameras.shapes import pack_fills
from simharness.cameras.snapshot import Snapshot
from simharness.cameras.solids import solids
from simharness.scenarios import appearance
from simharness.scenarios.errors import DataError
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.rig import GROUND_Z_M, IMAGE_HEIGHT, IMAGE_WIDTH, Camera
from simharness.scenarios.strip import STRIP_HEIGHT, Lens, Panel, field_of_view, panel_lens, whole_lens

_HAZE_RADII_M = (20_000, 400, 200, 130, 90, 65, 48, 36, 27, 20)


class _Window(NamedTuple):
    """A camera's part of a picture."""

    camera: Camera
    lens: Lens
    column: int
    width: int
    height: int


class RenderedFrame(NamedTuple):
    snapshot: Snapshot
    rig: Mapping[str, Camera]

    def strip(self, panels: Sequence[Panel], size: tuple[int, int]) -> Array:
        cameras = [self.rig[panel.camera] for panel in panels]
        strip = self._draw(
            *(_Window(c, panel_lens(c, p), p.column, p.width, STRIP_HEIGHT) for c, p in zip(cameras, panels))
        )
        return strip if size == strip.shape[1::-1] else cv2.resize(strip, size, interpolation=cv2.INTER_AREA)

    def image(self, camera: str) -> Array:
        return self._draw(_Window(self.rig[camera], whole_lens(self.rig[camera]), 0, IMAGE_WIDTH, IMAGE_HEIGHT))

    def _draw(self, *windows: _Window) -> Array:
        picture = _backdrop(windows).copy()
        views = [_viewpoint(window, self.snapshot.pose) for window in windows]
        standing = solids(self.snapshot, views[len(views) // 2].position)
        for window, view in zip(windows, views):
            for shapes in self.snapshot.ground, standing:
                paint_shapes(picture[:, window.column : window.column + window.width], shapes, view)
        return picture


def _viewpoint(window: _Window, pose: Array) -> Viewpoint:
    """The world's ground is flat, at height 0."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    to_world = np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])
    position = to_world @ window.camera.translation + (pose[0], pose[1], -GROUND_Z_M)
    axes = (to_world @ np.reshape(window.camera.rotation, (3, 3))).T.copy()
    return Viewpoint(position, axes, window.lens, _slopes(window))


@functools.lru_cache(maxsize=64)
def _slopes(window: _Window) -> tuple[float, float, float, float]:
    with np.errstate(all="ignore"):
        slopes = field_of_view(window.lens, window.width, window.height)
    if not np.isfinite([*slopes, *window.camera.rotation, *window.camera.translation]).all():
        raise DataError(f"Nothing can be drawn through this calibration: {window.camera}.")
    return slopes


@functools.lru_cache(maxsize=16)
def _backdrop(windows: tuple[_Window, ...]) -> Array:
    """The sky, and grass that pales with distance."""
    picture = np.empty((windows[0].height, sum(window.width for window in windows), 3), np.uint8)
    share = np.minimum(np.linspace(0, 2, len(picture)), 1.0)[:, None, None]
    picture[:] = ((1 - share) * appearance.ZENITH + share * appearance.HORIZON).astype(np.uint8)
    angles = np.linspace(0, math.tau, 90, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    colours = np.linspace(appearance.FAR_GRASS, appearance.GRASS, len(_HAZE_RADII_M)).round().tolist()
    discs = pack_fills(
        [(colour, circle * radius, np.array([len(circle)])) for colour, radius in zip(colours, _HAZE_RADII_M)]
    )
    for window in windows:
        paint_shapes(picture[:, window.column : window.column + window.width], discs, _viewpoint(window, np.zeros(3)))
    return frozen(picture)
