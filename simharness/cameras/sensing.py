"""Adds to an observation what a policy's sensors ask for."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Protocol

import numpy as np

from simharness.agents.policy import Observation, Sensors, View, views_of
from simharness.episode import Episode
from simharness.scenarios.clock import STEPS_PER_FRAME
from simharness.scenarios.errors import DataError, SettingError
from simharness.scenarios.geometry import to_local
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import Scene, Shot
from simharness.scenarios.strip import FRONT_PANELS, REAR_PANELS, Panel
from simharness.scenarios.vehicle import ego_poses

SOURCES = ("recorded", "rendered", "none")
USE_RENDERED = 'To draw the frames instead, use --cameras rendered (in Python, cameras="rendered").'


class Frame(Protocol):
    """One moment as the cameras see it. It can be sent to another process, and does no work until asked."""

    def strip(self, panels: Sequence[Panel], size: tuple[int, int]) -> Array: ...

    def image(self, camera: str) -> Array: ...


def choose_source(asked: str | None, sensors: Sensors, generated: bool, closed_loop: bool) -> str:
    """Drawn frames are the default only for generated scenes: they never stand in for photographs unasked."""
    if asked is not None and asked not in SOURCES:
        raise SettingError(f"There is no camera source {asked!r}. Choose from: {', '.join(SOURCES)}.")
    source = (asked or ("rendered" if generated else "recorded")) if sensors.has_images else "none"
    if source == "recorded" and closed_loop:
        raise SettingError(
            "There are no images for a closed loop: recordings show only the logged poses. "
            'Use --cameras rendered to draw the frames, or --cameras none (in Python, cameras="rendered" or "none").'
        )
    return source


def strips_of(sensors: Sensors) -> dict[str, Sequence[Panel]]:
    """By their key in the observation."""
    strips = ("camera", FRONT_PANELS, sensors.front), ("rear_camera", REAR_PANELS, sensors.rear)
    return {key: panels for key, panels, is_wanted in strips if is_wanted}


def cameras_of(sensors: Sensors) -> list[str]:
    in_strips = [panel.camera for panels in strips_of(sensors).values() for panel in panels]
    return list(dict.fromkeys([*in_strips, *sensors.cameras]))


class Sensing:
    """For one scene. `episode` is called only when the simulation is needed, which it is not for a logged start."""

    def __init__(self, sensors: Sensors, source: str, scene: Scene, episode: Callable[[], Episode]) -> None:
        self._sensors, self._source, self._scene, self._episode = sensors, source, scene, episode
        self._past_strips: dict[tuple[str, int], Array] = {}

    def sense(self, obs: Observation, step: int, prepared: Collection[tuple[str, int]] = ()) -> Observation:
        """The views in `prepared` get their images now; the others when they are read."""
        sensors = self._sensors
        if sensors.statuses:
            obs = obs | self._statuses(obs, step)
        if self._source == "none":
            return obs
        steps = range(step - (sensors.history - 1) * STEPS_PER_FRAME, step + 1, STEPS_PER_FRAME)
        frames = {moment: self._frame(moment) for moment in steps}
        obs = {key: self._strips(key, panels, frames) for key, panels in strips_of(sensors).items()} | obs
        if sensors.cameras:
            obs["cameras"] = {
                name: [_view(self._shot(name, moment), frame, name) for moment, frame in frames.items()]
                for name in sensors.cameras
            }
            for key, view in views_of(obs).items():
                if key in prepared and view.load:
                    view.loaded = view.load()
        return obs

    def _statuses(self, obs: Observation, step: int) -> Observation:
        scene = self._scene
        if step > 0:
            return {"poses": obs["ego"][:, :3].copy(), "commands": self._episode().commands()}
        # The devkit gives a logged scene's poses in single precision, and a synthetic one's in double.
        poses = to_local(ego_poses(scene.log.ego[scene.history]), scene.pose)
        precision = np.float64 if scene.synthetic and scene.future_steps else np.float32
        return {"poses": poses.astype(precision), "commands": np.array(scene.log.commands[scene.history])}

    def _strips(self, key: str, panels: Sequence[Panel], frames: dict[int, Frame]) -> Array:
        if len(frames) == 1:
            return next(iter(frames.values())).strip(panels, self._sensors.strip_size)
        self._past_strips = {(k, step): strip for (k, step), strip in self._past_strips.items() if step >= min(frames)}
        for step, frame in frames.items():
            if (key, step) not in self._past_strips:
                self._past_strips[key, step] = frame.strip(panels, self._sensors.strip_size)
        return np.stack([self._past_strips[key, step] for step in frames])

    def _shot(self, camera: str, step: int) -> Shot:
        if self._source == "recorded":
            return self._scene.shot(camera, -step // STEPS_PER_FRAME)
        return Shot(self._scene.shot(camera).camera)

    def _frame(self, step: int) -> Frame:
        # Imported here, so that a policy without a camera does not even load OpenCV.
        from simharness.cameras.recorded import RecordedFrame
        from simharness.cameras.rendered import RenderedFrame
        from simharness.cameras.snapshot import snapshot

        names = cameras_of(self._sensors)
        if self._source == "rendered":
            return RenderedFrame(
                snapshot(self._episode(), step), {name: self._shot(name, step).camera for name in names}
            )
        try:
            return RecordedFrame({name: self._scene.image(name, -step // STEPS_PER_FRAME) for name in names})
        except DataError as error:
            raise DataError(f"{error} {USE_RENDERED}") from error


def _view(shot: Shot, frame: Frame, camera: str) -> View:
    rotation, translation, intrinsics, distortion = map(np.array, shot.camera)
    load = functools.partial(frame.image, camera)
    return View(rotation.reshape(3, 3), translation, intrinsics.reshape(3, 3), distortion, shot.file, load)
