"""What a source of camera frames is given and what it returns."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from simharness.cameras.moment import Moment
from simharness.scenarios.kernels import Array
from simharness.scenarios.strip import Panel


class Picture(NamedTuple):
    """An image, and how far it can be trusted. A renderer that has nothing to add may return the bare image."""

    image: Array  # uint8 RGB
    filled: float = 0.0  # the share of its pixels that no recording shows
    doubt: str = ""  # why it is outside the range in which the renderer can be trusted
    distance_m: float | None = None  # from the nearest recording; by default, from the nearest logged pose
    source: str | None = None  # by default, the renderer's name


class Renderer:
    """A source of frames. A plain function like `image` will do; a class needs only the members that it changes."""

    needs_images = False  # whether it reads the data set's images, which are then looked for before a run

    image: Callable[[Any, str], Picture | Array]
    """(moment, camera) -> the whole picture of a camera such as "CAM_F0": (1080, 1920, 3), distortion included."""

    strip: Callable[[Any, Sequence[Panel], tuple[int, int]], Picture | Array] | None = None
    """(moment, panels, size) -> a strip of that width and height. Without it, three images are cropped and joined."""

    prepare: Callable[[Moment], Any] | None = None
    """(moment) -> what `image` and `strip` get in its place, which must pickle. With it, a single camera's image is
    made only if the policy reads it, perhaps in the policy's process."""
