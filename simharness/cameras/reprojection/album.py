"""A log's photographs, and which of them may serve a moment."""

import functools
import math
import os
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from simharness.cameras.reprojection.lanes import lanes_around
from simharness.cameras.reprojection.optics import BOX, EYE, boxes_of, eye_of
from simharness.cameras.windows import Window, whole_window
from simharness.scenarios.geometry import to_local
from simharness.scenarios.kernels import Array
from simharness.scenarios.records import joined
from simharness.scenarios.rig import GROUND_Z_M
from simharness.scenarios.scene import Log, Shot
from simharness.scenarios.tracks import Kind
from simharness.scenarios.vehicle import ego_poses

_BASELINE_M = (1.5, 16.0)  # between two frames that give depth
_PARTNER_FRAMES = 60
# Each side camera's neighbour toward the long axis.
INWARD = {
    "CAM_L0": "CAM_F0",
    "CAM_R0": "CAM_F0",
    "CAM_L1": "CAM_L2",
    "CAM_R1": "CAM_R2",
    "CAM_L2": "CAM_B0",
    "CAM_R2": "CAM_B0",
}
_ROAD_SAMPLES, _ROAD_WITHIN_M, _ROAD_Z_M = 20, 20.0, (-0.5, 0.1)


class Photo(NamedTuple):
    path: str
    stamp: tuple[int, int]  # the file's size and time of change, since what is derived from it is kept
    window: Window


@dataclass(frozen=True, eq=False)
class Station:
    """A logged frame that has photographs."""

    frame: int
    pose: Array  # (4, 4), from the vehicle to the world
    ground_z: float  # in the vehicle's frame
    boxes: Array  # BOX
    lanes: Array
    photos: Mapping[str, Photo]
    partners: Sequence[tuple[Mapping[str, Photo], Array]]  # an earlier and a later frame's, with the move to each

    @functools.cached_property
    def fingerprint(self) -> int:
        """Of what is known beside the photographs."""
        return hash((self.ground_z, self.boxes.tobytes(), self.lanes.tobytes()))

    @functools.cached_property
    def eyes(self) -> Array:
        """EYE for each of `photos`."""
        return joined((eye_of(photo.window)[None] for photo in self.photos.values()), EYE)


class Album:
    """Files are looked for once, so an album lasts no longer than an episode."""

    def __init__(self, log: Log) -> None:
        self._log, self.poses = log, ego_poses(log.ego)
        self._relief = _reliefs.get(log) or _reliefs.setdefault(log, _relief(log))
        self._photos: dict[int, dict[str, Photo]] = {}
        self._stations: dict[int, Station] = {}

    def photos(self, frame: int) -> Mapping[str, Photo]:
        """Those that exist."""
        if frame not in self._photos:
            shots = self._log.shots(frame) if 0 <= frame < len(self.poses) else {}
            self._photos[frame] = {name: photo for name, shot in shots.items() if (photo := _photo(shot))}
        return self._photos[frame]

    def vehicle_at(self, pose: Array) -> Array:
        """(4, 4) for any x, y and heading. The vehicle stands on the plane of the nearest logged pose."""
        frame = np.argmin(np.sum((self.poses[:, :2] - pose[:2]) ** 2, axis=1))
        x, y, turn = to_local(pose, self.poses[frame])
        step = np.eye(4)
        step[:2] = (math.cos(turn), -math.sin(turn), 0, x), (math.sin(turn), math.cos(turn), 0, y)
        vehicle = self._relief.vehicles[frame] @ step
        vehicle[:2, 3] = pose[:2]
        return vehicle

    def station(self, frame: int) -> Station:
        if frame not in self._stations:
            vehicles, others = self._relief.vehicles, (self._partner(frame, way) for way in (-1, 1))
            partners = [
                (self.photos(at), np.linalg.solve(vehicles[at], vehicles[frame])[:3]) for at in others if at is not None
            ]
            known = self._relief.ground_z, self._boxes(frame), lanes_around(self._log.map, self.poses[frame])
            self._stations[frame] = Station(frame, vehicles[frame], *known, self.photos(frame), partners)
        return self._stations[frame]

    def _partner(self, frame: int, way: int) -> int | None:
        for other in range(frame + way, min(max(frame + way * _PARTNER_FRAMES, -1), len(self.poses)), way):
            apart = math.dist(self.poses[other, :2], self.poses[frame, :2])
            if apart > _BASELINE_M[1]:
                break
            if apart >= _BASELINE_M[0] and self.photos(other):
                return other
        return None

    def _boxes(self, frame: int) -> Array:
        if frame >= self._log.traffic_frames:
            return np.empty(0, BOX)
        rows, starts, _ = self._log.detections
        span = slice(starts[frame], starts[frame + 1])
        return boxes_of(rows[span], local_poses(rows[span], self.poses[frame]), self._relief.box_heights[span])


def local_poses(states: Array, origin: Array) -> Array:
    return to_local(np.column_stack([states["x"], states["y"], states["heading"]]), origin)


def _photo(shot: Shot) -> Photo | None:
    if not (shot.folder and shot.file):
        return None
    path = os.path.join(shot.folder, shot.file)  # a Path takes ten times as long
    try:
        status = os.stat(path)
    except OSError:
        return None
    return Photo(path, (status.st_size, status.st_mtime_ns), whole_window(shot.camera))


class _Relief(NamedTuple):
    vehicles: Array  # [frame, 4, 4]
    box_heights: Array
    ground_z: float


_reliefs = weakref.WeakKeyDictionary[Log, _Relief]()


def _relief(log: Log) -> _Relief:
    """Flat where the log has no heights, or none that are finite."""
    ego, (rows, starts, _) = log.ego, log.detections
    vehicles = np.tile(np.eye(4), (len(ego), 1, 1))
    vehicles[:, :2, :2] = np.transpose([[ego["cos"], ego["sin"]], [-ego["sin"], ego["cos"]]])
    vehicles[:, :2, 3] = ego_poses(ego)[:, :2]
    given = log.read_relief() if log.read_relief else None
    if given is None or not all(np.isfinite(part).all() for part in given):
        return _Relief(vehicles, GROUND_Z_M + rows["height"] / 2, GROUND_Z_M)
    sines = np.linalg.norm(given.quaternions[:, 1:], axis=1, keepdims=True)
    turns = given.quaternions[:, 1:] / np.maximum(sines, 1e-300) * 2 * np.arctan2(sines, given.quaternions[:, :1])
    vehicles[:, :3, :3], vehicles[:, 2, 3] = [cv2.Rodrigues(turn)[0] for turn in turns], given.heights
    # The road is where the vehicles around stand.
    seen_from = ego.take(np.repeat(np.arange(len(starts) - 1), np.diff(starts)))
    is_near = np.hypot(rows["x"] - seen_from["x"], rows["y"] - seen_from["y"]) < _ROAD_WITHIN_M
    undersides = (given.box_heights - rows["height"] / 2)[is_near & (rows["kind"] == Kind.VEHICLE)]
    road = float(np.median(undersides)) if len(undersides) >= _ROAD_SAMPLES else math.nan
    return _Relief(vehicles, given.box_heights, road if _ROAD_Z_M[0] <= road <= _ROAD_Z_M[1] else GROUND_Z_M)
