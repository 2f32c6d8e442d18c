"""`recorded` cameras: the strip joined from the data set's own images."""

from pathlib import Path

import cv2
import numpy as np

from simharness.scenarios.errors import DataError
from simharness.scenarios.kernels import Array
from simharness.scenarios.rig import IMAGE_HEIGHT, IMAGE_WIDTH
from simharness.scenarios.scene import Scene
from simharness.scenarios.strip import FRONT_PANELS, STRIP_HEIGHT, STRIP_SHAPE, TOP_CROP


def recorded_strip(scene: Scene) -> Array:
    """Crop, join and halve, as SimScale and GTRS do. Halving each part first gives the same bits."""
    strip = np.empty(STRIP_SHAPE, np.uint8)
    for panel in FRONT_PANELS:
        cropped = _decode(scene.image(panel.camera))[
            TOP_CROP:-TOP_CROP, panel.side_crop : IMAGE_WIDTH - panel.side_crop
        ]
        halved = cv2.resize(cropped, (panel.width, STRIP_HEIGHT))
        strip[:, panel.column : panel.column + panel.width] = cv2.cvtColor(halved, cv2.COLOR_BGR2RGB)
    return strip


def _decode(path: Path) -> Array:
    # From memory, a file that is cut short is refused. Read by name, its missing part would come back grey.
    content = np.fromfile(path, np.uint8)
    image = cv2.imdecode(content, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION) if len(content) else None
    if image is None:
        raise DataError(f"{path}: not a whole image.")
    if image.shape[:2] != (IMAGE_HEIGHT, IMAGE_WIDTH):
        raise DataError(f"{path}: {image.shape[1]}x{image.shape[0]} pixels, not {IMAGE_WIDTH}x{IMAGE_HEIGHT}.")
    return image
