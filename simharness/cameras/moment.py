"""What a renderer is asked to show."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from simharness.episode import Episode
from simharness.scenarios.clock import STEP_S, STEPS_PER_FRAME
from simharness.scenarios.geometry import wrap_angle
from simharness.scenarios.kernels import Array
from simharness.scenarios.rig import Camera, camera_in_world
from simharness.scenarios.scene import Scene, Shot
from simharness.scenarios.tracks import Tracks
from simharness.scenarios.vehicle import ego_poses

_SAME_M, _SAME_RAD = 1e-3, 1e-4  # a fraction of a pixel


class Moment:
    """The simulated world at one step. Before the episode's start, it is the nearest logged frame.

    Positions are in the map's frame. Nothing is computed until it is read.
    """

    def __init__(
        self, scene: Scene, step: int, cameras: Sequence[str], episode: Callable[[], Episode], memory: dict[str, Any]
    ) -> None:
        self.scene, self._episode = scene, episode
        self.cameras = cameras  # the names of those that the policy may ask for
        self.step = step if step >= 0 else round(step / STEPS_PER_FRAME) * STEPS_PER_FRAME
        self.memory = memory  # the renderer's own, from one moment of an episode to the next

    @property
    def time(self) -> float:
        """Seconds since the scene's frame."""
        return round(self.step * STEP_S, 1)

    @property
    def frame(self) -> int:
        """The log's latest frame at this time."""
        return self.scene.frame + self.step // STEPS_PER_FRAME

    @property
    def episode(self) -> Episode:
        return self._episode()

    @cached_property
    def pose(self) -> Array:
        """x, y and heading of the ego's rear axle."""
        if self.step <= 0:
            return ego_poses(self.scene.log.ego)[self.frame]
        return ego_poses(self.episode.rollout)[0, self.step].copy()

    @property
    def objects(self) -> Array:
        """The road users that are present, as records with `length`, `width`, `height`, `kind` and `track`."""
        return self._present[0]

    @property
    def states(self) -> Array:
        """For each of `objects`, a record with the `x`, `y` and `heading` of its centre, and `vx` and `vy`."""
        return self._present[1]

    @property
    def track_ids(self) -> list[str]:
        """For each of `objects`, its name in the data set."""
        return [self.scene.log.detections.track_ids[track] for track in self.objects["track"]]

    @property
    def lights(self) -> Mapping[int, bool]:
        """Whether each signalled lane of `scene.map` is red."""
        return self.scene.lights(self.step)

    def camera(self, name: str) -> Camera:
        """The calibration: `rotation`, `translation`, `intrinsics` and `distortion`."""
        return self.shot(name).camera

    def camera_pose(self, name: str) -> Array:
        """(4, 4) from the camera (x right, y down, z forward) to the map, whose ground is flat at height 0."""
        return camera_in_world(self.camera(name), self.pose)

    def shot(self, name: str) -> Shot:
        """From the scene's frame on, that frame's."""
        return self.scene.shot(name, max(self.scene.frame - self.frame, 0))

    @cached_property
    def distance_m(self) -> float:
        """From the nearest logged pose."""
        ego = self.scene.log.ego
        return math.sqrt(np.min((ego["x"] - self.pose[0]) ** 2 + (ego["y"] - self.pose[1]) ** 2))

    @cached_property
    def is_logged(self) -> bool:
        """Whether the ego and all others are where the log's `frame` has them, at its time."""
        if self.step <= 0:
            return True
        ego = self.scene.log.ego
        if self.step % STEPS_PER_FRAME or self.frame >= len(ego):
            return False
        if not _coincide(self.episode.rollout[0, self.step], ego[self.frame]):
            return False
        logged, (detections, starts, _) = self.episode.course.logged, self.scene.log.detections
        row_of = {track: row for row, track in enumerate(logged.objects["track"].tolist())}
        present, cast = self.objects["track"].tolist(), self.episode.traffic.tracks.objects["track"]
        if not set(present) <= row_of.keys():
            return False
        # What overlaps the ego at the start is left out of the traffic, and is not missed.
        left_out = set(logged.objects["track"][logged.objects["first_step"] == 0].tolist()) - set(cast.tolist())
        detected = set(detections["track"][starts[self.frame] : starts[self.frame + 1]].tolist())
        states = logged.states[0, :, self.step].take([row_of[track] for track in present])
        return detected <= {*present, *left_out} and bool(states["valid"].all()) and _coincide(self.states, states)

    @cached_property
    def _present(self) -> tuple[Array, Array]:
        if self.step < 0:
            return _present(Scene(self.scene.log, self.frame).tracks(0), 0)
        return _present(self.episode.traffic.tracks, self.step)


def _present(tracks: Tracks, step: int) -> tuple[Array, Array]:
    states = tracks.states[0, :, step]
    rows = np.flatnonzero(states["valid"])
    return tracks.objects.take(rows), states.take(rows)


def _coincide(a: Array, b: Array) -> bool:
    is_near = np.hypot(a["x"] - b["x"], a["y"] - b["y"]) < _SAME_M
    return bool(np.all(is_near & (np.abs(wrap_angle(a["heading"] - b["heading"])) < _SAME_RAD)))
