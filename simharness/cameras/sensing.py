"""Adds to an observation what a policy's sensors ask for."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from simharness.agents.policy import Observation, Sensors, View, views_of
from simharness.cameras.moment import Moment
from simharness.cameras.renderer import Picture
from simharness.cameras.sources import Source, combined
from simharness.episode import Episode
from simharness.scenarios.clock import STEPS_PER_FRAME
from simharness.scenarios.geometry import to_local
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import Scene
from simharness.scenarios.strip import FRONT_PANELS, REAR_PANELS, Panel
from simharness.scenarios.vehicle import ego_poses


class FrameReport(NamedTuple):
    """About all that a policy saw of one moment. The fields are those of a Picture."""

    time: float
    source: str
    distance_m: float
    filled: float
    doubt: str


def strips_of(sensors: Sensors) -> dict[str, Sequence[Panel]]:
    """By their key in the observation."""
    strips = ("camera", FRONT_PANELS, sensors.front), ("rear_camera", REAR_PANELS, sensors.rear)
    return {key: panels for key, panels, is_wanted in strips if is_wanted}


def cameras_of(sensors: Sensors) -> list[str]:
    in_strips = [panel.camera for panels in strips_of(sensors).values() for panel in panels]
    return list(dict.fromkeys([*in_strips, *sensors.cameras]))


class _Exposure:
    """One camera's picture, made when it is first asked for."""

    def __init__(self, source: Source, prepared: Any, camera: str) -> None:
        self._what = source, prepared, camera
        self._picture: Picture | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Exposure, self._what

    def picture(self) -> Picture:
        source, prepared, camera = self._what
        self._picture = self._picture or source.image(prepared, camera)
        return self._picture

    def image(self) -> Array:
        return self.picture().image

    def copy(self) -> Array:
        return self.image().copy()


class _Frame(NamedTuple):
    moment: Moment
    strips: dict[str, Picture]
    exposures: dict[str, _Exposure]


class Sensing:
    """For one scene. `episode` is called only when the simulation is needed, which it is not for a logged start."""

    def __init__(self, sensors: Sensors, source: Source | str, scene: Scene, episode: Callable[[], Episode]) -> None:
        self._sensors, self._scene, self._episode = sensors, scene, episode
        self._source = Source(source) if isinstance(source, str) else source
        self._frames: dict[int, _Frame] = {}  # by step, oldest first
        self._memory: dict[str, Any] = {}

    def sense(self, obs: Observation, step: int, prepared: Collection[tuple[str, int]] = ()) -> Observation:
        """The views in `prepared` get their images now; the others when they are read."""
        sensors = self._sensors
        if sensors.statuses:
            obs = obs | self._statuses(obs, step)
        if self._source.is_none:
            return obs
        steps = range(step - (sensors.history - 1) * STEPS_PER_FRAME, step + 1, STEPS_PER_FRAME)
        kept = {at: frame for at, frame in self._frames.items() if steps[0] <= at < step}
        frames = [kept.get(at) or self._frame(at) for at in steps]
        self._frames = kept | dict(zip(steps, frames))
        strips = {key: [frame.strips[key].image for frame in frames] for key in strips_of(sensors)}
        obs = {key: np.stack(images) if len(images) > 1 else images[0] for key, images in strips.items()} | obs
        if sensors.cameras:
            obs["cameras"] = {name: [self._view(frame, name) for frame in frames] for name in sensors.cameras}
            for key, view in views_of(obs).items():
                if view.load and (key in prepared or not self._source.is_lazy):
                    view.loaded, view.load = view.load(), None
        return obs

    def report(self, views_read: Collection[tuple[str, int]] = ()) -> FrameReport | None:
        """On the present frame of the last observation: its strips, and those of its views that were read."""
        if not self._frames:
            return None
        moment, strips, exposures = self._frames[max(self._frames)]
        read = [exposure for name, exposure in exposures.items() if (name, self._sensors.history - 1) in views_read]
        if not (pictures := [*strips.values(), *(exposure.picture() for exposure in read)]):
            return None
        _, filled, doubt, distance, source = combined(pictures)
        return FrameReport(moment.time, str(source), moment.distance_m if distance is None else distance, filled, doubt)

    def _statuses(self, obs: Observation, step: int) -> Observation:
        scene = self._scene
        if step > 0:
            return {"poses": obs["ego"][:, :3].copy(), "commands": self._episode().commands()}
        # The devkit gives a logged scene's poses in single precision, and a synthetic one's in double.
        poses = to_local(ego_poses(scene.log.ego[scene.history]), scene.pose)
        precision = np.float64 if scene.synthetic and scene.future_steps else np.float32
        return {"poses": poses.astype(precision), "commands": np.array(scene.log.commands[scene.history])}

    def _frame(self, step: int) -> _Frame:
        sensors, source = self._sensors, self._source
        moment = Moment(self._scene, step, cameras_of(sensors), self._episode, self._memory)
        prepared = source.prepare(moment)
        return _Frame(
            moment,
            {key: source.strip(prepared, panels, sensors.strip_size) for key, panels in strips_of(sensors).items()},
            {name: _Exposure(source, prepared, name) for name in sensors.cameras},
        )

    def _view(self, frame: _Frame, camera: str) -> View:
        moment, exposure = frame.moment, frame.exposures[camera]
        rotation, translation, intrinsics, distortion = map(np.array, moment.camera(camera))
        path = moment.shot(camera).file if self._source.needs_images and moment.step <= 0 else None
        # A policy may write on its image, and with history the same one comes again.
        load = exposure.copy if self._sensors.history > 1 else exposure.image
        return View(rotation.reshape(3, 3), translation, intrinsics.reshape(3, 3), distortion, path, load)
