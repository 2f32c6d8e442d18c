"""The front strip at a moment of a replay, with the plan drawn in."""

from functools import cached_property

import cv2
import numpy as np

from simharness.agents.policy import Sensors
from simharness.cameras.sensing import Sensing
from simharness.cameras.sources import BUILT_IN
from simharness.debugging.intentions import planned_poses
from simharness.debugging.replay import Replay
from simharness.scenarios.errors import SimharnessError
from simharness.scenarios.geometry import to_local
from simharness.scenarios.kernels import Array
from simharness.scenarios.rig import GROUND_Z_M, Camera
from simharness.scenarios.strip import (
    FRONT_PANELS,
    STRIP_HEIGHT,
    STRIP_WIDTH,
    Panel,
    field_of_view,
    panel_lens,
    to_pixel,
)
from simharness.scenarios.vehicle import AXLE_TO_CENTRE_M, LENGTH_M, WIDTH_M, ego_poses

SIZE = (1024, 256)
_SCALE = SIZE[0] / STRIP_WIDTH
_PLAN_COLOUR, _OPACITY = (255, 196, 0), 0.45
_BUMPER_M = AXLE_TO_CENTRE_M + LENGTH_M / 2
_NEAREST_M, _BEYOND_PANEL = 0.5, 0.15  # the lens model holds only for rays near the picture
_PIECES_PER_STEP, _SUBPIXEL_BITS = 4, 3


class Film:
    """From the run's own camera source if that can still be had, or else drawn. A user's renderer is never run."""

    def __init__(self, replay: Replay, cameras: str) -> None:
        self._replay = replay
        self._choices = [cameras if cameras in BUILT_IN else "rendered", "rendered"]
        if cameras == "none":
            self._choices[0] = "rendered" if replay.course.rules.closed_loop else "recorded"

    @cached_property
    def source(self) -> str | None:
        """None for a scene without calibration."""
        for source in self._choices:
            try:
                self._first = self._strip(source, 0)
            except SimharnessError:
                continue
            return source
        return None

    def frame(self, step: int) -> Array:
        """uint8 RGB. A recording shows only the start."""
        assert self.source is not None
        step = 0 if self.source == "recorded" else step
        strip, replay = self._strip(self.source, step) if step else self._first.copy(), self._replay
        decision = replay.decision_at(step)
        ahead = planned_poses(replay, decision)[step - replay.decision_steps[decision] :]
        edges = _ribbon(to_local(ahead, ego_poses(replay.rollout)[step]))
        painted = strip.copy()
        for panel in FRONT_PANELS:
            columns = slice(round(panel.column * _SCALE), round((panel.column + panel.width) * _SCALE))
            for piece in _pieces(edges, replay.scene.shot(panel.camera).camera, panel):
                cv2.fillConvexPoly(painted[:, columns], piece, _PLAN_COLOUR, cv2.LINE_AA, _SUBPIXEL_BITS)
        return cv2.addWeighted(painted, _OPACITY, strip, 1 - _OPACITY, 0)

    def _strip(self, source: str, step: int) -> Array:
        sensing = Sensing(Sensors(strip_size=SIZE), source, self._replay.scene, lambda: self._replay.episode)
        return np.array(sensing.sense({}, step)["camera"])


def _ribbon(poses: Array) -> Array:
    """[point, side, xyz]: the ground that the front bumper would sweep, in the vehicle's frame."""
    poses[:, 2] = np.unwrap(poses[:, 2])
    between = np.linspace(0, len(poses) - 1, len(poses) * _PIECES_PER_STEP)
    x, y, heading = (np.interp(between, np.arange(len(poses)), values)[:, None] for values in poses.T)
    cos, sin, left = np.cos(heading), np.sin(heading), np.array([WIDTH_M, -WIDTH_M]) / 2
    x, y = x + _BUMPER_M * cos - left * sin, y + _BUMPER_M * sin + left * cos
    return np.stack([x, y, np.full_like(x, GROUND_Z_M)], axis=-1)


def _pieces(edges: Array, camera: Camera, panel: Panel) -> Array:
    """The ribbon's quadrilaterals in a panel's pixels."""
    lens, seen = panel_lens(camera, panel), (edges - camera.translation) @ np.reshape(camera.rotation, (3, 3))
    depth = np.maximum(seen[..., 2], _NEAREST_M)
    right, down = seen[..., 0] / depth, seen[..., 1] / depth
    least_right, most_right, least_down, most_down = field_of_view(lens, panel.width, STRIP_HEIGHT)
    right = right.clip(least_right - _BEYOND_PANEL, most_right + _BEYOND_PANEL)
    down = down.clip(least_down - _BEYOND_PANEL, most_down + _BEYOND_PANEL)
    pixels = (np.stack(to_pixel(lens, right, down), axis=-1) * _SCALE * 2**_SUBPIXEL_BITS).round().astype(np.int32)
    in_front = (seen[..., 2] > _NEAREST_M).all(axis=1)
    return np.concatenate([pixels[:-1], pixels[1:, ::-1]], axis=1)[in_front[:-1] & in_front[1:]]
