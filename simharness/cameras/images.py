"""Reads a data set's images, and joins images into strips."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from simharness.scenarios.errors import DataError
from simharness.scenarios.kernels import Array
from simharness.scenarios.rig import IMAGE_HEIGHT, IMAGE_WIDTH
from simharness.scenarios.strip import TOP_CROP, Panel


def decode(path: Path, halved: bool = False) -> Array:
    """RGB. A JPEG decodes quicker at half its size."""
    # From memory, a file that is cut short is refused. Read by name, its missing part would come back grey.
    try:
        content = np.fromfile(path, np.uint8)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}.") from error
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION | (cv2.IMREAD_REDUCED_GRAYSCALE_2 if halved else 0)
    image, shrink = cv2.imdecode(content, flags) if len(content) else None, 1 + halved
    if image is None:
        raise DataError(f"{path}: not a whole image.")
    height, width = image.shape[0] * shrink, image.shape[1] * shrink
    if (height, width) != (IMAGE_HEIGHT, IMAGE_WIDTH):
        raise DataError(f"{path}: {width}x{height} pixels, not {IMAGE_WIDTH}x{IMAGE_HEIGHT}.")
    return image


def strip_of(images: Sequence[Array], panels: Sequence[Panel], size: tuple[int, int]) -> Array:
    """Crop, join and resize, as NAVSIM's agents do."""
    parts = [
        image[TOP_CROP:-TOP_CROP, panel.side_crop : IMAGE_WIDTH - panel.side_crop]
        for image, panel in zip(images, panels)
    ]
    return cv2.resize(np.hstack(parts), size)


def resized(strip: Array, size: tuple[int, int]) -> Array:
    return strip if size == strip.shape[1::-1] else cv2.resize(strip, size, interpolation=cv2.INTER_AREA)
