"""What stands on the road or hangs above it: objects as shaded boxes, and traffic lights."""

import math
from typing import NamedTuple

import numpy as np

from simharness.cameras.shapes import Shapes, pack_faces
from simharness.cameras.snapshot import Snapshot
from simharness.scenarios import appearance
from simharness.scenarios.geometry import to_frame
from simharness.scenarios.kernels import Array
from simharness.scenarios.tracks import Kind

_SEEN_M = 120.0
_SUN = np.array([0.45, 0.3, 0.84])
_FACING_RAD = 0.7

# The sides and the top of a box from -1 to 1 across and 0 to 1 up, each from its lower left as seen from outside.
_BOX_CORNERS = np.array([[1, -1], [1, 1], [-1, 1], [-1, -1]], np.float64)
_BOX_NORMALS = np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0], [0, 0, 1]], np.float64)
_TOP = 4


class _Patch(NamedTuple):
    side: int
    corners: Array  # (4, 3) on the unit box
    colour: appearance.Colour | None  # None for the object's own


def _patch(side: int, left: float, right: float, low: float, high: float, colour: appearance.Colour | None) -> _Patch:
    start, end = _BOX_CORNERS[side], _BOX_CORNERS[(side + 1) % 4]
    places = (left, low), (right, low), (right, high), (left, high)
    return _Patch(side, np.array([[*(start + share * (end - start)), up] for share, up in places]), colour)


_BOX_PATCHES = [
    *(_patch(side, 0, 1, 0, 1, None) for side in range(4)),
    _Patch(_TOP, np.column_stack([_BOX_CORNERS, np.ones(4)]), None),
]
_PATCHES = [
    *_BOX_PATCHES,
    *(_patch(side, 0.1, 0.9, 0.6, 0.92, appearance.GLASS) for side in (0, 2)),
    *(_patch(side, 0.2, 0.8, 0.6, 0.92, appearance.GLASS) for side in (1, 3)),
    *(_patch(side, left, left + 0.15, 0, 0.3, appearance.TYRE) for side in (1, 3) for left in (0.12, 0.73)),
    *(_patch(side, 0, 1, 0, 0.16, appearance.TYRE) for side in (0, 2)),
    *(_patch(0, left, left + 0.18, 0.36, 0.46, (250, 226, 110)) for left in (0.06, 0.76)),
    *(_patch(2, left, left + 0.18, 0.4, 0.5, (214, 60, 60)) for left in (0.06, 0.76)),
]
_CORNERS = np.array([patch.corners for patch in _PATCHES])
_NORMALS = _BOX_NORMALS[[patch.side for patch in _PATCHES]]
_IS_DETAIL = np.arange(len(_PATCHES)) >= len(_BOX_PATCHES)  # only vehicles have these
_DETAIL_COLOURS = np.array([patch.colour or (0, 0, 0) for patch in _PATCHES])


class _Faces(NamedTuple):
    corners: Array  # (n, 4, 3) in the world
    colours: Array
    distances: Array  # of the thing that each belongs to


def solids(world: Snapshot, eye: Array) -> Shapes:
    """The faces that turn toward a point, far to near."""
    corners, colours, distances = map(np.concatenate, zip(_boxes(world, eye), _lights(world, eye)))
    order = np.argsort(-distances, kind="stable")
    return pack_faces(corners[order], colours[order])


def _boxes(world: Snapshot, eye: Array) -> _Faces:
    states = world.states
    seen = np.hypot(states["x"] - eye[0], states["y"] - eye[1]) < _SEEN_M
    states, objects = states[seen], world.objects[seen]
    sizes = np.column_stack([objects["length"] / 2, objects["width"] / 2, objects["height"]])
    local_eye = np.column_stack(
        [
            *to_frame(eye[0] - states["x"], eye[1] - states["y"], states["cos"], states["sin"]),
            np.full(len(sizes), eye[2]),
        ]
    )
    faces_eye = ((local_eye[:, None] - sizes[:, None] * _CORNERS[:, 0]) * _NORMALS).sum(axis=2) > 0
    thing, patch = np.nonzero(faces_eye & (~_IS_DETAIL | (objects["kind"] == Kind.VEHICLE)[:, None]))

    cos, sin = states["cos"][thing, None], states["sin"][thing, None]
    corners = _CORNERS[patch] * sizes[thing, None]
    dx, dy = to_frame(corners[..., 0], corners[..., 1], cos, -sin)
    corners[..., 0], corners[..., 1] = states["x"][thing, None] + dx, states["y"][thing, None] + dy

    own = [appearance.object_colour(*pair) for pair in zip(objects["kind"].tolist(), objects["track"].tolist())]
    colours = np.where(_IS_DETAIL[patch, None], _DETAIL_COLOURS[patch], np.reshape(own, (-1, 3))[thing])
    sun_along, sun_across = to_frame(_SUN[0], _SUN[1], cos, sin)
    normals = _NORMALS[patch]
    light = 0.78 + 0.26 * (sun_along * normals[:, :1] + sun_across * normals[:, 1:2] + _SUN[2] * normals[:, 2:])
    # By the nearest point, since a small object beside a bus is nearer than the bus's centre may suggest.
    distances = np.hypot(*np.maximum(np.abs(local_eye[:, :2]) - sizes[:, :2], 0.0).T)
    return _Faces(corners, (colours * light).astype(np.int64), distances[thing])


# A light's parts as left, right, low and high about its red lamp: the gantry, the housing and three lamps.
_LIGHT_PARTS = [(1.9, -1.9, 0.3, 0.4), (0.26, -0.26, -1.1, 0.3)]
_LIGHT_PARTS += [(0.17, -0.17, up - 0.17, up + 0.17) for up in (0.0, -0.42, -0.84)]
_LIGHT_CORNERS = np.array([[(a, low), (b, low), (b, high), (a, high)] for a, b, low, high in _LIGHT_PARTS])
_LIGHT_COLOURS = np.array(
    [
        [appearance.HOUSING, appearance.HOUSING, appearance.DARK_LAMP, appearance.DARK_LAMP, appearance.GREEN_LAMP],
        [appearance.HOUSING, appearance.HOUSING, appearance.RED_LAMP, appearance.DARK_LAMP, appearance.DARK_LAMP],
    ]
)


def _lights(world: Snapshot, eye: Array) -> _Faces:
    """Drawn only from the front."""
    heads = world.lights
    dx, dy = heads[:, 0] - eye[0], heads[:, 1] - eye[1]
    distances = np.hypot(dx, dy)
    seen = (distances < _SEEN_M) & (dx * heads[:, 2] + dy * heads[:, 3] > distances * math.cos(_FACING_RAD))
    x, y, cos, sin = heads[seen, :4].T[:, :, None, None]
    left, up = _LIGHT_CORNERS[..., 0], _LIGHT_CORNERS[..., 1]
    corners = np.stack(np.broadcast_arrays(x - left * sin, y + left * cos, appearance.RED_LAMP_HEIGHT_M + up), axis=-1)
    colours = _LIGHT_COLOURS[heads[seen, 4].astype(np.int64)]
    return _Faces(corners.reshape(-1, 4, 3), colours.reshape(-1, 3), distances[seen].repeat(len(_LIGHT_PARTS)))
