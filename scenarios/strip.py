"""The 2048x512 strip: three cameras, cropped, side by side, at half size. And the lens that they look through."""

from typing import NamedTuple

import numpy as np

from simharness.scenarios.kernels import Array, Number, inline_rule
from simharness.scenarios.rig import IMAGE_HEIGHT, IMAGE_WIDTH, Camera

STRIP_WIDTH, STRIP_HEIGHT = 2048, 512
SHRINK = 2
TOP_CROP = (IMAGE_HEIGHT - SHRINK * STRIP_HEIGHT) // 2


class Panel(NamedTuple):
    """One camera's part of a strip."""

    camera: str
    column: int
    width: int

    @property
    def side_crop(self) -> int:
        return (IMAGE_WIDTH - SHRINK * self.width) // 2


FRONT_PANELS = (Panel("CAM_L0", 0, 544), Panel("CAM_F0", 544, 960), Panel("CAM_R0", 1504, 544))
REAR_PANELS = tuple(panel._replace(camera=name) for panel, name in zip(FRONT_PANELS, ("CAM_L2", "CAM_B0", "CAM_R2")))


class Lens(NamedTuple):
    """OpenCV's camera model, in the pixels of one picture."""

    fx: float
    fy: float
    cx: float
    cy: float
    k1: float
    k2: float
    p1: float
    p2: float
    k3: float


def whole_lens(camera: Camera) -> Lens:
    fx, _, cx, _, fy, cy, *_ = camera.intrinsics
    return Lens(fx, fy, cx, cy, *camera.distortion)


def panel_lens(camera: Camera, panel: Panel) -> Lens:
    fx, fy, cx, cy, *_ = whole_lens(camera)
    centre_x, centre_y = (cx - panel.side_crop + 0.5) / SHRINK - 0.5, (cy - TOP_CROP + 0.5) / SHRINK - 0.5
    return Lens(fx / SHRINK, fy / SHRINK, centre_x, centre_y, *camera.distortion)


@inline_rule
def to_pixel(lens: Lens, right: Number, down: Number) -> tuple[Number, Number]:
    """Column and row of a ray's slopes. It holds only for rays near the picture."""
    # Without literals, so that single precision stays single.
    squared, mixed = right * right + down * down, (right + right) * down
    bulge = squared * (lens.k1 + squared * (lens.k2 + squared * lens.k3))
    x = right + right * bulge + lens.p1 * mixed + lens.p2 * (squared + (right + right) * right)
    y = down + down * bulge + lens.p2 * mixed + lens.p1 * (squared + (down + down) * down)
    return lens.fx * x + lens.cx, lens.fy * y + lens.cy


def to_slopes(lens: Lens, column: Array, row: Array) -> tuple[Array, Array]:
    """The inverse of `to_pixel`."""
    right, down = (column - lens.cx) / lens.fx, (row - lens.cy) / lens.fy
    for _ in range(20):
        reached_column, reached_row = to_pixel(lens, right, down)
        right, down = right + (column - reached_column) / lens.fx, down + (row - reached_row) / lens.fy
    return right, down


def field_of_view(lens: Lens, width: int, height: int) -> tuple[float, float, float, float]:
    """The least and most slope to the right, then down, of any ray in a picture with a margin of a few pixels."""
    columns, rows = np.meshgrid([-4.0, lens.cx, width + 4.0], [-4.0, lens.cy, height + 4.0])
    right, down = to_slopes(lens, columns, rows)
    return float(right.min()), float(right.max()), float(down.min()), float(down.max())
