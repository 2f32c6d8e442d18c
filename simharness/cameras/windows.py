"""A camera's part of a picture."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from simharness.scenarios.errors import DataError
from simharness.scenarios.rig import IMAGE_HEIGHT, IMAGE_WIDTH, Camera
from simharness.scenarios.strip import STRIP_HEIGHT, Lens, Panel, field_of_view, panel_lens, whole_lens


class Window(NamedTuple):
    camera: Camera
    lens: Lens
    column: int
    width: int
    height: int

    @property
    def columns(self) -> range:
        return range(self.column, self.column + self.width)


def whole_window(camera: Camera) -> Window:
    return Window(camera, whole_lens(camera), 0, IMAGE_WIDTH, IMAGE_HEIGHT)


def strip_windows(rig: Mapping[str, Camera], panels: Sequence[Panel]) -> tuple[Window, ...]:
    return tuple(
        Window(rig[panel.camera], panel_lens(rig[panel.camera], panel), panel.column, panel.width, STRIP_HEIGHT)
        for panel in panels
    )


@functools.lru_cache(maxsize=256)
def slopes_of(window: Window) -> tuple[float, float, float, float]:
    """Its field of view."""
    with np.errstate(all="ignore"):
        slopes = field_of_view(window.lens, window.width, window.height)
    if not np.isfinite([*slopes, *window.camera.rotation, *window.camera.translation]).all():
        raise DataError(f"Nothing can be drawn through this calibration: {window.camera}.")
    return slopes
