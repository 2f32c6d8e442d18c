"""A log of driving, and a scene: one moment of a log, from which the ego is handed to a policy."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simharness.scenarios.clip import Clip
from simharness.scenarios.clock import HISTORY_FRAMES, STEP_S, STEPS_PER_FRAME
from simharness.scenarios.errors import DataError, SettingError
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.rig import Camera, Relief
from simharness.scenarios.road_map import RoadMap
from simharness.scenarios.tracks import Tracks, interpolate_tracks
from simharness.scenarios.vehicle import ego_poses, states_between

LEFT, STRAIGHT, RIGHT, UNKNOWN = range(4)  # driving commands


class Detections(NamedTuple):
    rows: Array  # DETECTION; frame i is rows[frame_starts[i]:frame_starts[i + 1]]
    frame_starts: Array
    track_ids: Sequence[str]


class Shot(NamedTuple):
    """One camera at one frame."""

    camera: Camera
    folder: Path | None = None
    file: str | None = None  # within the folder, as the log names it; it may be absent

    @property
    def image(self) -> Path | None:
        return self.folder / self.file if self.folder and self.file else None


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Frames at 2 Hz. A synthetic log ends at its scene for the ego, and goes on for the traffic and the lights."""

    name: str
    source: str  # the file, for messages
    map_name: str
    tokens: Sequence[str]
    times_us: Array
    ego: Array  # EGO_STATE
    commands: Sequence[int]
    routes: Sequence[Sequence[str]]  # block ids
    lights: Sequence[Sequence[tuple[str, bool]]]  # lane id and whether it is red
    traffic_frames: int  # how many frames have detections; 0 in a split without annotations
    read_map: Callable[[], RoadMap]
    read_detections: Callable[[], Detections]
    shots: Callable[[int], Mapping[str, Shot]]  # a frame's cameras by name, such as "CAM_F0"
    synthetic: bool = False
    read_relief: Callable[[], Relief] | None = None  # without it, the world is flat
    clip: Clip | None = None  # the same drive at 10 Hz, where the data set has that
    ways_to_read: list[Callable[[], "Log"]] = field(default_factory=list, init=False)  # set by `read_source`
    _signals: dict[int, dict[int, bool]] = field(default_factory=dict, init=False)
    _red: dict[int, frozenset[int]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        frozen(self.ego)  # kernels are compiled for the read-only array

    def __reduce__(self) -> tuple[Callable[[], "Log"], tuple[()]]:
        """A data loader's worker reads the log for itself."""
        if not self.ways_to_read:
            raise TypeError(f"The log {self.name} cannot be pickled, as it does not come from `open_scenes`.")
        return self.ways_to_read[0], ()

    @cached_property
    def map(self) -> RoadMap:
        return self.read_map()

    @cached_property
    def detections(self) -> Detections:
        return self.read_detections()

    def lights_at(self, frame: int) -> Mapping[int, bool]:
        if frame not in self._signals:
            index, red = self.map.lane_index, self.red_lanes_at(frame)
            self._signals[frame] = {index[name]: index[name] in red for name, _ in self._listed(frame) if name in index}
        return self._signals[frame]

    def red_lanes_at(self, frame: int) -> frozenset[int]:
        """A lane that is listed twice is red if either entry is."""
        if frame not in self._red:
            index = self.map.lane_index
            self._red[frame] = frozenset([index[name] for name, red in self._listed(frame) if red and name in index])
        return self._red[frame]

    def _listed(self, frame: int) -> Sequence[tuple[str, bool]]:
        return self.lights[frame] if frame < len(self.lights) else ()


@dataclass(frozen=True, repr=False)
class Scene:
    """Immutable. Steps count from the scene's frame, at 10 Hz."""

    log: Log
    frame: int

    def __repr__(self) -> str:
        return f"Scene({self.token}, log={self.log.name})"

    @property
    def token(self) -> str:
        return self.log.tokens[self.frame]

    @property
    def map(self) -> RoadMap:
        return self.log.map

    @property
    def synthetic(self) -> bool:
        """Whether this is a second-stage scene, which no human drove."""
        return self.log.synthetic

    @property
    def time_us(self) -> int:
        return int(self.log.times_us[self.frame])

    @property
    def command(self) -> int:
        return self.log.commands[self.frame]

    @property
    def start(self) -> Array:
        """The ego's state, as an array of one."""
        return self.log.ego[self.frame : self.frame + 1]

    @property
    def pose(self) -> Array:
        """x, y and heading of the rear axle."""
        return ego_poses(self.start)[0]

    @property
    def history(self) -> slice:
        """The frames that a policy sees, the present last."""
        return slice(self.frame - HISTORY_FRAMES + 1, self.frame + 1)

    @property
    def future_steps(self) -> int:
        """How many steps of traffic the log holds after the scene."""
        return max(self.log.traffic_frames - 1 - self.frame, 0) * STEPS_PER_FRAME

    @cached_property
    def logged_route(self) -> tuple[int, ...]:
        """The route's blocks as the log gives them, before any repair."""
        ids = dict.fromkeys(map(str, self.log.routes[self.frame]))
        unknown = [name for name in ids if name not in self.map.block_index]
        if unknown or not ids:
            cause = f"its route's roadblock {unknown[0]!r} is not in the map {self.map.name}" if ids else "no route"
            raise DataError(f"{self.log.source}: scene {self.token}: {cause}.")
        return tuple(self.map.block_index[name] for name in ids)

    def tracks(self, steps: int) -> Tracks:
        """The logged objects at steps 0 to `steps`, rounded up to a whole frame."""
        if steps > self.future_steps:
            raise SettingError(
                f"Scene {self.token} has {self.future_steps * STEP_S:g} s of log ahead, "
                f"too short for a horizon of {steps * STEP_S:g} s."
            )
        rows, frame_starts, track_ids = self.log.detections
        last = self.frame + math.ceil(steps / STEPS_PER_FRAME)
        return interpolate_tracks(rows, frame_starts[self.frame : last + 2], len(track_ids))

    def lights(self, step: int) -> Mapping[int, bool]:
        """Whether each signalled lane is red. A frame's lights hold until the next frame."""
        return self.log.lights_at(self.frame + step // STEPS_PER_FRAME)

    def red_lanes(self, step: int) -> frozenset[int]:
        return self.log.red_lanes_at(self.frame + step // STEPS_PER_FRAME)

    def shot(self, camera: str, frames_ago: int = 0) -> Shot:
        frame = self.frame - frames_ago
        if camera not in (shots := self.log.shots(frame)):
            raise DataError(f"{self.log.source}: scene {self.token} has no calibration for {camera} in frame {frame}.")
        return shots[camera]

    def image(self, camera: str, frames_ago: int = 0) -> Path:
        """The recorded image's file, which exists."""
        path = self.shot(camera, frames_ago).image
        if path is None or not path.is_file():
            raise DataError(f"Scene {self.token} has no image from {camera}{f': {path} is missing' if path else ''}.")
        return path

    def past_states(self, at: Array, frame_times: Array) -> Array:
        """EGO_STATE at times within the history, whose frames are taken to lie at `frame_times`."""
        return states_between(self.log.ego[self.history], frame_times, at)

    def human_poses(self, steps: Array) -> Array:
        """Where the human drove, (len(steps), 3) in the world. Past the log's end it keeps its last velocity."""
        if self.synthetic:
            raise SettingError(f"Scene {self.token} is synthetic: no human drove it.")
        ego = self.log.ego
        return ego_poses(states_between(ego, (np.arange(len(ego)) - self.frame) * STEPS_PER_FRAME, steps))
