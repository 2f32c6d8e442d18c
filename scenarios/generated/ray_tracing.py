"""Traces a textured world of blocks on a straight road. It shares only the lens's formula with the cameras."""

import functools
import math

import cv2
import numpy as np

from simharness.scenarios.generated.town import LANE_M
from simharness.scenarios.geometry import clamp, norm, to_frame, wrap_angle
from simharness.scenarios.kernels import Array, Record, inline_rule, kernel, rule
from simharness.scenarios.rig import IMAGE_HEIGHT, IMAGE_WIDTH, Camera
from simharness.scenarios.strip import Lens, to_slopes, whole_lens

PLAIN, HOUSE, VEHICLE = range(3)
_SHAPE = [(name, "f8") for name in ("x", "y", "heading", "length", "width", "height")]
BLOCK = np.dtype([*_SHAPE, ("colour", "f8", 3), ("style", "i8"), ("track", "i8")])
_TILE_PX = 24
_Colour = tuple[float, float, float]


def trace(camera: Camera, place: Array, axes: Array, blocks: Array, road: Array) -> tuple[Array, Array]:
    """The image and each pixel's track. The columns of `axes` are the camera's, and `road` is a pose on its middle."""
    image, tracks = np.empty((IMAGE_HEIGHT, IMAGE_WIDTH, 3), np.uint8), np.empty((IMAGE_HEIGHT, IMAGE_WIDTH), np.int16)
    cos, sin = np.cos(blocks["heading"]), np.sin(blocks["heading"])
    x, y = to_frame(place[0] - blocks["x"], place[1] - blocks["y"], cos, sin)
    ahead, left = np.array([[1, 1, -1, -1], [1, -1, 1, -1]])[..., None] * [[blocks["length"]], [blocks["width"]]] / 2
    middle = np.arctan2(-y, -x)
    spread = wrap_angle(np.arctan2(left - y, ahead - x) - middle)
    bearings = middle + blocks["heading"] + (spread.max(axis=0) + spread.min(axis=0)) / 2
    nearest = np.hypot(np.maximum(abs(x) - blocks["length"] / 2, 0), np.maximum(abs(y) - blocks["width"] / 2, 0))
    order = np.argsort(nearest)
    views = np.column_stack([x, y, cos, sin, bearings, np.ptp(spread, axis=0) / 2, nearest])[order]
    lens = whole_lens(camera)
    room = np.empty(len(blocks), np.int64)
    _trace(*_slopes(lens), 1 / lens.fx, place, axes, blocks[order], views, road, _noise(), room, image, tracks)
    return image, tracks


@functools.lru_cache(maxsize=1)
def _slopes(lens: Lens) -> tuple[Array, Array]:
    rows, columns = np.mgrid[-1 : IMAGE_HEIGHT // 4 + 1, -1 : IMAGE_WIDTH // 4 + 1] * 4 + 1.5
    right, down = (cv2.resize(part, None, fx=4, fy=4)[4:-4, 4:-4].copy() for part in to_slopes(lens, columns, rows))
    return right, down


@functools.cache
def _noise() -> Array:
    return np.random.default_rng(0).uniform(-1, 1, (256, 256))


@kernel
def _trace(
    rights: Array,
    downs: Array,
    pixel_rad: float,
    place: Array,
    axes: Array,
    blocks: Array,
    views: Array,
    road: Array,
    noise: Array,
    near: Array,
    image: Array,
    tracks: Array,
) -> None:
    """Tile by tile, with only the blocks in the tile's direction."""
    road_cos, road_sin = math.cos(road[2]), math.sin(road[2])
    for top in range(0, IMAGE_HEIGHT, _TILE_PX):
        for left in range(0, IMAGE_WIDTH, _TILE_PX):
            dx, dy, _ = _ray(axes, rights, downs, top + _TILE_PX // 2, left + _TILE_PX // 2)
            bearing, count = math.atan2(dy, dx), 0
            for index in range(len(blocks)):
                if abs(wrap_angle(bearing - views[index, 4])) < views[index, 5] + 1.5 * _TILE_PX * pixel_rad:
                    near[count], count = index, count + 1
            for row in range(top, top + _TILE_PX):
                for column in range(left, left + _TILE_PX):
                    dx, dy, dz = _ray(axes, rights, downs, row, column)
                    reach, hit, axis = place[2] / -dz if dz < -1e-4 else 1e9, -1, 0
                    for index in near[:count]:
                        if views[index, 6] > reach:
                            break
                        enter, face = _enter(blocks[index], views[index], place[2], dx, dy, dz)
                        if enter < reach:
                            reach, hit, axis = enter, index, face
                    blur = reach * pixel_rad
                    if hit >= 0:
                        ahead, aside = to_frame(dx, dy, views[hit, 2], views[hit, 3])
                        x, y, z = views[hit, 0] + reach * ahead, views[hit, 1] + reach * aside, place[2] + reach * dz
                        blur /= max(abs((ahead, aside, dz)[axis]), 0.05) ** 0.5
                        colour = _block_colour(blocks[hit], axis, x, y, z, blur, noise)
                    elif reach < 1e9:
                        x, y = place[0] + reach * dx - road[0], place[1] + reach * dy - road[1]
                        x, y = to_frame(x, y, road_cos, road_sin)
                        colour = _ground_colour(x, y, blur, blur / -dz, noise)
                    else:
                        cloud = 22 * _grain(noise, 3 * dx / (dz + 0.3), 3 * dy / (dz + 0.3), 1.0, 0.0)
                        colour = 200 - 130 * dz + cloud, 215 - 90 * dz + cloud, 232 + 0.4 * cloud
                    for channel in range(3):
                        image[row, column, channel] = clamp(colour[channel] + 0.5, 0.0, 255.0)
                    tracks[row, column] = blocks[hit].track if hit >= 0 else -1


@inline_rule
def _ray(axes: Array, rights: Array, downs: Array, row: int, column: int) -> tuple[float, float, float]:
    right, down = rights[row, column], downs[row, column]
    x, y = axes[0, 0] * right + axes[0, 1] * down + axes[0, 2], axes[1, 0] * right + axes[1, 1] * down + axes[1, 2]
    scale = 1 / norm(x, y)
    return x * scale, y * scale, (axes[2, 0] * right + axes[2, 1] * down + axes[2, 2]) * scale


@inline_rule
def _enter(block: Record, view: Array, height: float, dx: float, dy: float, dz: float) -> tuple[float, int]:
    """The range to the face that a ray hits, and that face's axis."""
    ahead, aside = to_frame(dx, dy, view[2], view[3])
    reach = (math.copysign(block.length / 2, view[0]) - view[0]) / ahead
    is_before = reach > 0 and abs(view[0]) > block.length / 2
    if is_before and abs(view[1] + reach * aside) <= block.width / 2 and height + reach * dz <= block.height:
        return reach, 0
    reach = (math.copysign(block.width / 2, view[1]) - view[1]) / aside
    is_before = reach > 0 and abs(view[1]) > block.width / 2
    if is_before and abs(view[0] + reach * ahead) <= block.length / 2 and height + reach * dz <= block.height:
        return reach, 1
    reach = (block.height - height) / dz
    is_on_top = abs(view[0] + reach * ahead) <= block.length / 2 and abs(view[1] + reach * aside) <= block.width / 2
    return (reach, 2) if reach > 0 and dz < 0 and is_on_top else (math.inf, 0)


@rule
def _block_colour(block: Record, axis: int, x: float, y: float, z: float, blur: float, noise: Array) -> _Colour:
    u, v = (y, z) if axis == 0 else (x, z) if axis == 1 else (x, y)
    light = (0.8, 0.95, 1.1)[axis] + 0.1 * _grain(noise, u + block.x * (block.track < 0), v, 0.9, blur)
    light += 0.1 * _grain(noise, u, 2 * v + 7 * block.track, 0.2, blur)
    dark = 0.0
    if block.style == HOUSE:
        dark = 0.75 * _bands(u, 1.9 + block.length / 15, 1.1, blur) * _bands(v - 1.9, 3.0, 1.4, blur)
    elif block.style == VEHICLE and axis < 2:
        dark = 0.8 * _bands(u - 0.75 * axis, 1.5 + 3 * (1 - axis), 1.3, blur) * _bands(v - 1.2, 9.0, 0.45, blur)
        dark += (
            0.9
            * _bands(u - 1.4 + 0.7 * (1 - axis), 1.4 + 1.4 * axis, 0.3 + 0.4 * axis, blur)
            * _bands(v, 9.0, 1.0, blur)
        )
    own = block.colour[0] * light, block.colour[1] * light, block.colour[2] * light
    return _mixed(own, (20.0, 26.0, 38.0), dark)


@rule
def _ground_colour(x: float, y: float, blur: float, lengthwise_blur: float, noise: Array) -> _Colour:
    pavement = 1 - 0.3 * _bands(x, 1.5, 0.08, lengthwise_blur)
    colour = _mixed(
        (92.0, 122.0, 70.0), (170 * pavement, 165 * pavement, 155 * pavement), _within(y, 2 * LANE_M + 2.5, blur)
    )
    colour = _mixed(colour, (88.0, 88.0, 92.0), _within(y, 2 * LANE_M, blur))
    dashes = _within(abs(y) - LANE_M, 0.07, blur) * _bands(x, 7.5, 3.0, lengthwise_blur)
    colour = _mixed(
        _mixed(colour, (230.0, 230.0, 230.0), dashes), (215.0, 180.0, 70.0), _within(abs(y) - 0.13, 0.06, blur)
    )
    light = 1 + 0.12 * _grain(noise, x, y, 1.3, lengthwise_blur) + 0.1 * _grain(noise, x, y, 0.15, lengthwise_blur)
    return colour[0] * light, colour[1] * light, colour[2] * light


@inline_rule
def _mixed(a: _Colour, b: _Colour, share: float) -> _Colour:
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]), a[2] + share * (b[2] - a[2])


@inline_rule
def _within(value: float, half: float, blur: float) -> float:
    """The share of a pixel, `blur` wide, that lies between -half and half."""
    return max(min(value + blur / 2, half) - max(value - blur / 2, -half), 0.0) / blur


@inline_rule
def _bands(value: float, period: float, width: float, blur: float) -> float:
    if blur > period - width:
        return width / period
    return _within(value - period * math.floor(value / period + 0.5), width / 2, blur)


@inline_rule
def _grain(noise: Array, u: float, v: float, size: float, blur: float) -> float:
    """Smooth noise from -1 to 1, which fades out where pixels are too large for it."""
    if blur >= size:
        return 0.0
    column, row = math.floor(u / size), math.floor(v / size)
    across, down = u / size - column, v / size - row
    upper = noise[row & 255, column & 255] * (1 - across) + noise[row & 255, (column + 1) & 255] * across
    lower = noise[(row + 1) & 255, column & 255] * (1 - across) + noise[(row + 1) & 255, (column + 1) & 255] * across
    return (upper + down * (lower - upper)) * (1 - blur / size)
