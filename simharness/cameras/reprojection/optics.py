"""Rays, cameras and upright boxes, in a vehicle's frame."""

import functools
import math

import numpy as np

from simharness.cameras.windows import Window, slopes_of
from simharness.scenarios.geometry import clamp, norm, to_frame
from simharness.scenarios.kernels import Array, Record, frozen, inline_rule, kernel, rule
from simharness.scenarios.strip import Lens, to_pixel, to_slopes

Vector = tuple[float, float, float]

_PLACE = [(name, "f8") for name in "xyz"]
_LIMITS = ("least_right", "most_right", "least_down", "most_down")
# The rows of `axes` are the camera's right, down and forward.
EYE = np.dtype([*_PLACE, ("axes", "f8", (3, 3)), *((name, "f8") for name in (*Lens._fields, *_LIMITS))])
_SHAPE = [(name, "f8") for name in ("cos", "sin", "half_length", "half_width", "half_height", "radius")]
BOX = np.dtype([*_PLACE, *_SHAPE, ("track", "i8")])
FARTHEST_M = 2000.0


@functools.lru_cache(maxsize=256)
def eye_of(window: Window) -> Record:
    axes = np.reshape(window.camera.rotation, (3, 3)).T
    return np.array([(*window.camera.translation, axes, *window.lens, *slopes_of(window))], EYE)[0]


@functools.lru_cache(maxsize=64)
def rays_of(window: Window, spacing: int, shape: tuple[int, int], first: float = 0.0) -> Array:
    """[row, column, xyz] through a grid of pixels. Each is 1 m long as seen from above, so a wall has one range."""
    right, down = _grid_slopes(window.lens, spacing, shape, first)
    rays = np.dstack([right, down, np.ones(shape)]) @ eye_of(window)["axes"]
    return frozen((rays / np.maximum(np.hypot(rays[..., :1], rays[..., 1:2]), 1e-3)).astype(np.float32))


@functools.lru_cache(maxsize=16)
def _grid_slopes(lens: Lens, spacing: int, shape: tuple[int, int], first: float) -> tuple[Array, Array]:
    rows, columns = np.indices(shape) * spacing + first
    return to_slopes(lens, columns, rows)


def boxes_of(things: Array, poses: Array, heights: Array) -> Array:
    """From records with a size and a track, their x, y and heading, and the heights of their centres."""
    boxes = np.empty(len(things), BOX)
    boxes["x"], boxes["y"], boxes["z"], boxes["track"] = poses[:, 0], poses[:, 1], heights, things["track"]
    boxes["cos"], boxes["sin"] = np.cos(poses[:, 2]), np.sin(poses[:, 2])
    for name in "length", "width", "height":
        boxes[f"half_{name}"] = things[name] / 2
    boxes["radius"] = np.hypot(boxes["half_length"], boxes["half_width"])
    return boxes


def in_view(boxes: Array, eye: Record) -> Array:
    """The indices of the boxes that may reach into a camera's picture."""
    found = np.empty(len(boxes), np.int64)
    return found[: _find_in_view(boxes, eye, found)]


@kernel
def _find_in_view(boxes: Array, eye: Record, found: Array) -> int:
    count = 0
    for index, box in enumerate(boxes):
        right, _, forward = turned(eye.axes, along(place_of(box), place_of(eye), -1.0))
        reach = 1.5 * (box.radius + box.half_height) + 0.5
        if right - eye.least_right * forward > -reach and right - eye.most_right * forward < reach:
            found[count], count = index, count + 1
    return count


@inline_rule
def place_of(thing: Record) -> Vector:
    return thing.x, thing.y, thing.z


@inline_rule
def ray_at(rays: Array, row: int, column: int) -> Vector:
    return np.float64(rays[row, column, 0]), np.float64(rays[row, column, 1]), np.float64(rays[row, column, 2])


@inline_rule
def along(start: Vector, ray: Vector, times: float) -> Vector:
    return start[0] + times * ray[0], start[1] + times * ray[1], start[2] + times * ray[2]


@inline_rule
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline_rule
def turned(matrix: Array, vector: Vector) -> Vector:
    x, y, z = vector
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )


@inline_rule
def seen_from(eye: Record, move: Array, point: Vector) -> Vector:
    """The ray to a point of another frame. `move` is the matrix (3, 4) from that frame to the eye's vehicle's."""
    x, y, z = turned(move, point)
    return x + move[0, 3] - eye.x, y + move[1, 3] - eye.y, z + move[2, 3] - eye.z


@inline_rule
def project(eye: Record, ray: Vector) -> tuple[float, float, bool]:
    """Column, row and whether the ray is in the field of view. If not, it is taken to the view's edge."""
    right, down, forward = turned(eye.axes, ray)
    scale = 1 / max(forward, 1e-6)
    kept_right = clamp(right * scale, eye.least_right, eye.most_right)
    kept_down = clamp(down * scale, eye.least_down, eye.most_down)
    column, row = to_pixel(eye, kept_right, kept_down)
    return column, row, forward > 0.0 and kept_right == right * scale and kept_down == down * scale


@inline_rule
def ground_nearness(eye: Record, ray: Vector, ground_z: float) -> float:
    """Nearness is the inverse of the range as seen from above."""
    return max(ray[2] / (ground_z - eye.z), 1 / FARTHEST_M)


@inline_rule
def passes_by(box: Record, start: Vector, ray: Vector, margin: float) -> bool:
    """A quick test that the ray misses."""
    across, reach = (box.x - start[0]) * ray[1] - (box.y - start[1]) * ray[0], box.radius + 1.5 * margin
    return across * across > reach * reach * (ray[0] * ray[0] + ray[1] * ray[1])


@rule
def crossing(box: Record, start: Vector, ray: Vector, margin: float) -> tuple[float, bool]:
    """The multiple of the ray at which it has passed each face that looks at it, and whether that is in the box."""
    x, y = to_frame(start[0] - box.x, start[1] - box.y, box.cos, box.sin)
    dx, dy = to_frame(ray[0], ray[1], box.cos, box.sin)
    enter_x, leave_x = _between_faces(x, dx, box.half_length + margin)
    enter_y, leave_y = _between_faces(y, dy, box.half_width + margin)
    enter_z, leave_z = _between_faces(start[2] - box.z, ray[2], box.half_height + margin)
    enter = max(enter_x, enter_y, enter_z)
    return enter, 0.0 < enter <= min(leave_x, leave_y, leave_z)


@inline_rule
def _between_faces(start: float, step: float, half: float) -> tuple[float, float]:
    scale = 1 / (step + math.copysign(1e-12, step))
    return -start * scale - half * abs(scale), -start * scale + half * abs(scale)


@inline_rule
def range_to(box: Record, start: Vector) -> float:
    return norm(box.x - start[0], box.y - start[1])


@rule
def skyline_of(boxes: Array, start: Vector, margin: float) -> float:
    """A ray that rises more than this for each metre passes over all the boxes."""
    skyline = 0.0
    for box in boxes:
        rise = box.z + box.half_height + margin - start[2]
        skyline = max(skyline, rise / max(range_to(box, start) - box.radius - 1.5 * margin, 1e-3))
    return skyline
