"""What a policy is given and what it returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simharness.scenarios.errors import PolicyError
from simharness.scenarios.rig import CAMERA_NAMES, IMAGE_HEIGHT, IMAGE_WIDTH

Observation = dict[str, Any]
"""
camera: uint8 (512, 2048, 3), the left, front and right views in RGB.
ego: float32 (4, 7), the last four frames at 2 Hz, oldest first. Each is x, y and heading as seen from the present
    rear axle, then vx, vy, ax and ay in the vehicle's frame at that time.
command: 0 left, 1 straight, 2 right, 3 unknown.
`Sensors` says what else there can be.
"""
_MOST_HISTORY = 4
_LARGEST_STRIP = (4096, 1024)


@dataclass(frozen=True)
class Sensors:
    """What a policy reads. Nothing else is prepared for it."""

    front: bool = True  # obs["camera"]
    rear: bool = False  # obs["rear_camera"]: the rear left, rear and rear right views
    cameras: tuple[str, ...] = ()  # obs["cameras"][name]: a list of `history` Views, oldest first
    history: int = 1  # frames, the present included. With more than one, a strip gains a first axis, oldest first.
    strip_size: tuple[int, int] = (2048, 512)  # width and height
    statuses: bool = False  # obs["commands"], (4,), and obs["poses"], (4, 3) as precise as the devkit gives them

    def __post_init__(self) -> None:
        names = [self.cameras] if isinstance(self.cameras, str) else self.cameras
        object.__setattr__(self, "cameras", tuple(str(name).upper() for name in names))
        object.__setattr__(self, "strip_size", tuple(self.strip_size))
        if unknown := set(self.cameras) - set(CAMERA_NAMES):
            raise PolicyError(f"There is no camera {min(unknown)}. Choose from: {', '.join(CAMERA_NAMES)}.")
        if self.history not in range(1, _MOST_HISTORY + 1):
            raise PolicyError(f"`history` must be from 1 to {_MOST_HISTORY} frames, not {self.history!r}.")
        sides = zip(self.strip_size, _LARGEST_STRIP)
        if len(self.strip_size) != 2 or not all(side in range(1, most + 1) for side, most in sides):
            raise PolicyError(f"`strip_size` must be (width, height) up to {_LARGEST_STRIP}, not {self.strip_size}.")

    @classmethod
    def of(cls, declared: Sensors | Mapping[str, Any]) -> Sensors:
        """A policy may declare its sensors as a dictionary."""
        try:
            return declared if isinstance(declared, cls) else cls(**declared)  # type: ignore[arg-type]
        except TypeError as error:
            raise PolicyError(f"`sensors` must be a simharness.Sensors or a dict of its fields: {error}") from error

    @property
    def has_images(self) -> bool:
        return self.front or self.rear or bool(self.cameras)


NO_SENSORS = Sensors(front=False)


@dataclass(eq=False)
class View:
    """One camera at one frame. Its image is decoded or drawn when it is first read."""

    rotation: np.ndarray  # (3, 3), from the camera (x right, y down, z forward) to the vehicle
    translation: np.ndarray  # the camera's place on the vehicle
    intrinsics: np.ndarray  # (3, 3)
    distortion: np.ndarray  # OpenCV's k1, k2, p1, p2, k3
    path: str | None  # of the recording, as the log gives it
    load: Callable[[], np.ndarray] | None = field(repr=False)
    loaded: np.ndarray | None = field(default=None, repr=False)
    was_read: bool = False

    shape = (IMAGE_HEIGHT, IMAGE_WIDTH, 3)

    @property
    def image(self) -> np.ndarray:
        """uint8 RGB."""
        if self.loaded is None:
            assert self.load is not None
            self.loaded = self.load()
        self.was_read = True
        return self.loaded


def views_of(obs: Observation) -> dict[tuple[str, int], View]:
    """By camera and position in the history."""
    return {(name, index): view for name, views in obs.get("cameras", {}).items() for index, view in enumerate(views)}


class Policy:
    """A planner. A plain function of the observation will do; a class needs only the members that it changes."""

    sensors: Sensors | Mapping[str, Any] = Sensors()
    privileged = False  # whether it is called with the World as a second argument
    needs_human = False  # whether it reads the logged ego's future, which synthetic scenes lack

    __call__: Callable[..., Any]
    """(obs) -> plan: (8, 3) at 0.5 s or (40, 3) at 0.1 s; x forward, y left and heading, from the rear axle."""

    batch: Callable[[list[Observation]], Any] | None = None
    """(observations) -> plans. If a policy has it, it is given several scenes at once and may keep no state."""
    batch_size = 16

    def reset(self) -> None:
        """Called before each scene."""
