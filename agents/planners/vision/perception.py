"""Finds the road, its lines, objects and traffic lights in a strip, by colour."""

from typing import NamedTuple

import cv2
import numpy as np

from simharness.agents.planners.vision.calibration import (
    COLUMN_STEP,
    MAP_SHAPE,
    Calibration,
)
from simharness.scenarios.appearance import RED_LAMP_HEIGHT_M
from simharness.scenarios.kernels import Array
from simharness.scenarios.strip import FRONT_PANELS

UNSEEN, ROAD, LINE, OFF_ROAD = range(4)  # the cells of a ground map
VEHICLE, PERSON, OBSTACLE = range(3)
_GREEN_LAMP_HEIGHT_M = RED_LAMP_HEIGHT_M - 0.84
_SKY_ROWS = 250
_FARTHEST_M = 70.0
_BLIND_M = 1.5  # an object that reaches the picture's lower edge stands nearer than it seems


class Sighting(NamedTuple):
    """In the frame of the rear axle."""

    ground: Array  # uint8, of MAP_SHAPE
    feet: Array  # (n, 2): points where objects meet the ground
    kinds: Array  # for each of those: VEHICLE, PERSON or OBSTACLE
    lights: Array  # (n, 3): x, y and whether it is red


def perceive(strip: Array, calibration: Calibration) -> Sighting:
    return Sighting(_ground(strip, calibration), *_feet(strip, calibration), _lights(strip, calibration))


def off_road(ground: Array) -> Array:
    """uint8, without the specks that blended colours leave."""
    return cv2.morphologyEx((ground == OFF_ROAD).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))


def _channels(picture: Array) -> list[Array]:
    return [channel.astype(np.int16) for channel in cv2.split(picture)]


def _is_object(red: Array, green: Array, blue: Array) -> Array:
    """Dark, or of a strong colour other than green."""
    most, least = np.maximum(red, blue), np.minimum(np.minimum(red, green), blue)
    return ((red < 48) & (green < 48)) | ((most > green) & (10 * least < 6 * most))


def _ground(strip: Array, calibration: Calibration) -> Array:
    red, green, blue = _channels(cv2.remap(strip, calibration.map_pixels, None, cv2.INTER_NEAREST))
    ground = np.full(MAP_SHAPE, ROAD, np.uint8)
    ground[blue < red - 6] = OFF_ROAD
    ground[(blue > 205) & (red > 205)] = LINE
    ground[cv2.dilate(_is_object(red, green, blue).view(np.uint8), np.ones((3, 3), np.uint8)) > 0] = UNSEEN
    return ground


def _feet(strip: Array, calibration: Calibration) -> tuple[Array, Array]:
    colours = _channels(np.ascontiguousarray(strip[_SKY_ROWS:, ::COLUMN_STEP]))
    solid = np.pad(_is_object(*colours), ((0, 3), (0, 0)))
    is_foot = solid[:-3] & ~solid[1:-2] & ~solid[2:-1] & ~solid[3:]
    rows, columns = np.nonzero(is_foot[1:] & solid[:-4])
    rays, origins = calibration.rays[rows + 1 + _SKY_ROWS, columns], calibration.origins[columns]
    reach = origins[:, 2] / np.maximum(-rays[:, 2], 1e-6) - _BLIND_M * (rows + 2 == len(is_foot))
    red, green, blue = (colour[rows, columns] for colour in colours)
    is_orange, is_pink = (red > 2 * blue) & (10 * green > 13 * blue), (red > 2 * green) & (10 * blue > 17 * green)
    near = reach < _FARTHEST_M
    kinds = np.select([is_orange, is_pink & (red > blue)], [OBSTACLE, PERSON], VEHICLE)
    return (origins + reach[:, None] * rays)[near, :2], kinds[near]


def _lights(strip: Array, calibration: Calibration) -> Array:
    """A lamp's height is known, so its elevation gives its distance."""
    front, found = FRONT_PANELS[1], []
    sky = strip[:_SKY_ROWS, front.column : front.column + front.width]
    for is_red, low, high in (True, (200, 0, 0), (255, 44, 40)), (False, (0, 200, 60), (60, 255, 140)):
        outlines, _ = cv2.findContours(cv2.inRange(sky, low, high), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        for left, top, width, height in map(cv2.boundingRect, outlines):
            column = round((front.column + left + (width - 1) / 2) / COLUMN_STEP)
            ray, origin = calibration.rays[top + height // 2, column], calibration.origins[column]
            if ray[2] > 0:
                reach = ((RED_LAMP_HEIGHT_M if is_red else _GREEN_LAMP_HEIGHT_M) - origin[2]) / ray[2]
                found.append((*(origin + reach * ray)[:2], is_red))
    return np.reshape(found, (-1, 3))
