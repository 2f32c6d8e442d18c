"""`rendered` cameras: frames drawn from the simulated pose, through the scene's own calibration."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from simharness.cameras.images import resized
from simharness.cameras.projection import Viewpoint, paint_shapes
from simharness.cameras.renderer import Picture
from simharness.cameras.shapes import pack_fills
from simharness.cameras.snapshot import Snapshot, snapshot
from simharness.cameras.solids import solids
from simharness.cameras.windows import Window, slopes_of, strip_windows, whole_window
from simharness.scenarios import appearance
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.rig import camera_in_world
from simharness.scenarios.strip import Panel

_HAZE_RADII_M = (20_000, 400, 200, 130, 90, 65, 48, 36, 27, 20)


class Rendered:
    prepare = staticmethod(snapshot)

    def strip(self, world: Snapshot, panels: Sequence[Panel], size: tuple[int, int]) -> Picture:
        strip = _draw(world, strip_windows(world.rig, panels))
        return Picture(resized(strip, size), filled=1.0)

    def image(self, world: Snapshot, camera: str) -> Picture:
        return Picture(_draw(world, (whole_window(world.rig[camera]),)), filled=1.0)


def _draw(world: Snapshot, windows: tuple[Window, ...]) -> Array:
    picture = _backdrop(windows).copy()
    views = [_viewpoint(window, world.pose) for window in windows]
    standing = solids(world, views[len(views) // 2].position)
    for window, view in zip(windows, views):
        for shapes in world.ground, standing:
            paint_shapes(picture, window.columns, shapes, view)
    return picture


def _viewpoint(window: Window, pose: Array) -> Viewpoint:
    placed = camera_in_world(window.camera, pose)
    return Viewpoint(placed[:3, 3].copy(), placed[:3, :3].T.copy(), window.lens, slopes_of(window))


@functools.lru_cache(maxsize=16)
def _backdrop(windows: tuple[Window, ...]) -> Array:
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
        paint_shapes(picture, window.columns, discs, _viewpoint(window, np.zeros(3)))
    return frozen(picture)
