"""`recorded` cameras: the data set's own images."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from simharness.scenarios.errors import DataError
from simharness.scenarios.kernels import Array
from simharness.scenarios.rig import IMAGE_HEIGHT, IMAGE_WIDTH
from simharness.scenarios.strip import TOP_CROP, Panel


class RecordedFrame(NamedTuple):
    paths: Mapping[str, Path]  # by camera

    def strip(self, panels: Sequence[Panel], size: tuple[int, int]) -> Array:
        """Crop, join and resize, as NAVSIM's agents do."""
        parts = [
            _decode(self.paths[panel.camera])[TOP_CROP:-TOP_CROP, panel.side_crop : IMAGE_WIDTH - panel.side_crop]
            for panel in panels
        ]
        return cv2.resize(np.hstack(parts), size)

    def image(self, camera: str) -> Array:
        return _decode(self.paths[camera])


def _decode(path: Path) -> Array:
    # From memory, a file that is cut short is refused. Read by name, its missing part would come back grey.
    content = np.fromfile(path, np.uint8)
    image = cv2.imdecode(content, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION) if len(content) else None
    if image is None:
        raise DataError(f"{path}: not a whole image.")
    if image.shape[:2] != (IMAGE_HEIGHT, IMAGE_WIDTH):
        raise DataError(f"{path}: {image.shape[1]}x{image.shape[0]} pixels, not {IMAGE_WIDTH}x{IMAGE_HEIGHT}.")
    return image
