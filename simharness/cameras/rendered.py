"""`rendered` cameras: the strip drawn from the simulated pose, through the scene's own calibration."""

import functools
import math

import numpy as np

from simharness.agents.policy import World
from simharness.cameras.ground import ground_near
from simharness.cameras.projection import Viewpoint, paint_shapes
from simharness.cameras.shapes import pack_fills
from simharness.cameras.solids import solids
from simharness.scenarios import appearance
from simharness.scenarios.errors import DataError
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.rig import GROUND_Z_M, Camera
from simharness.scenarios.strip import FRONT_PANELS, STRIP_HEIGHT, STRIP_SHAPE, Panel, field_of_view, panel_lens

_HAZE_RADII_M = (20_000, 400, 200, 130, 90, 65, 48, 36, 27, 20)


def rendered_strip(world: World) -> Array:
    cameras = tuple(world.scene.shot(panel.camera).camera for panel in FRONT_PANELS)
    try:
        strip = _backdrop(cameras).copy()
    except ValueError as error:
        raise DataError(
            f"{world.scene.log.source}: scene {world.scene.token}: a camera is unusable: {error}."
        ) from error
    views = [_viewpoint(camera, panel, world.pose) for camera, panel in zip(cameras, FRONT_PANELS)]
    layers = ground_near(world.scene.map, *world.pose[:2]), solids(world, views[1].position)
    for panel, view in zip(FRONT_PANELS, views):
        for shapes in layers:
            paint_shapes(strip[:, panel.column : panel.column + panel.width], shapes, view)
    return strip


def _viewpoint(camera: Camera, panel: Panel, pose: Array) -> Viewpoint:
    """The world's ground is flat, at height 0."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    to_world = np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])
    position = to_world @ camera.translation + (pose[0], pose[1], -GROUND_Z_M)
    axes = (to_world @ np.reshape(camera.rotation, (3, 3))).T.copy()
    return Viewpoint(position, axes, panel_lens(camera, panel), _slopes(camera, panel))


@functools.lru_cache(maxsize=64)
def _slopes(camera: Camera, panel: Panel) -> tuple[float, float, float, float]:
    return field_of_view(panel_lens(camera, panel), panel.width, STRIP_HEIGHT)


@functools.lru_cache(maxsize=8)
def _backdrop(cameras: tuple[Camera, ...]) -> Array:
    """The sky, and grass that pales with distance."""
    strip = np.empty(STRIP_SHAPE, np.uint8)
    share = np.minimum(np.arange(STRIP_HEIGHT) / (STRIP_HEIGHT / 2), 1.0)[:, None, None]
    strip[:] = (1 - share) * appearance.ZENITH + share * appearance.HORIZON
    angles = np.linspace(0, math.tau, 90, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    colours = np.linspace(appearance.FAR_GRASS, appearance.GRASS, len(_HAZE_RADII_M)).round().tolist()
    discs = pack_fills(
        [(colour, circle * radius, np.array([len(circle)])) for colour, radius in zip(colours, _HAZE_RADII_M)]
    )
    for camera, panel in zip(cameras, FRONT_PANELS):
        paint_shapes(strip[:, panel.column : panel.column + panel.width], discs, _viewpoint(camera, panel, np.zeros(3)))
    return frozen(strip)
