"""Turns OpenScene's log pickles and NAVSIM's synthetic scene pickles into logs."""

import collections
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simharness.scenarios.errors import DataError, expecting
from simharness.scenarios.geometry import to_frame, wrap_angle
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.lazy_list import LazyList
from simharness.scenarios.navsim.maps import open_map
from simharness.scenarios.navsim.pickles import fields_of
from simharness.scenarios.rig import Camera, Relief
from simharness.scenarios.scene import UNKNOWN, Detections, Log, Shot
from simharness.scenarios.tracks import DETECTION, Kind
from simharness.scenarios.vehicle import ego_states

A_LOG, A_SYNTHETIC_SCENE = "an OpenScene log", "a NAVSIM synthetic scene"
_KINDS = {kind.name.lower(): kind.value for kind in Kind}
_LONGEST_GAP_US = 3600 * 10**6
_AT_REST = {"_x": 0.0, "_y": 0.0}
_RED = 2  # nuPlan's TrafficLightStatusType
_CALIBRATION_KEYS = ("sensor2lidar_rotation", "sensor2lidar_translation", "cam_intrinsic", "distortion")
_CALIBRATION_SIZES = (9, 3, 9, 5)


class Folders(NamedTuple):
    maps: Path
    images: Path


class _Annotations(NamedTuple):
    """One frame's objects, in the frame of `origin`."""

    origin: Sequence[float]  # x, y, heading
    boxes: Array  # x, y, z, length, width, height, heading
    velocities: Array  # x, y, z
    names: Sequence[str]
    track_ids: Sequence[str]


def log_from_frames(frames: Sequence[Any], path: Path, folders: Folders, synthetic: bool = False) -> Log:
    """`frames` are OpenScene's dictionaries."""
    quaternions = np.array([frame["ego2global_rotation"] for frame in frames], np.float64)
    places = np.array([frame["ego2global_translation"] for frame in frames], np.float64)
    w, x, y, z = quaternions.T
    # pyquaternion's yaw, which NAVSIM uses. Its x * y has the unusual sign, which shows on a tilted vehicle.
    heading = np.arctan2(2 * (w * z - x * y), w * w + x * x - y * y - z * z)
    poses = np.column_stack([places[:, :2], heading])
    keys = ("gt_boxes", "gt_velocity_3d", "gt_names", "track_tokens")
    annotations = [
        _Annotations(pose, *(frame["anns"][key] for key in keys))
        for frame, pose in zip(frames, poses.tolist())
        if frames[0].get("anns")
    ]
    return _log(
        frames,
        path,
        folders,
        name=frames[0]["log_name"],
        map_name=frames[0]["map_location"],
        ego=np.hstack([poses, np.array([frame["ego_dynamic_state"] for frame in frames], np.float32)]),
        commands=[frame["driving_command"] for frame in frames],
        cameras=[frame["cams"] for frame in frames],
        annotations=annotations,
        later_lights=[],
        synthetic=synthetic,
        read_relief=functools.partial(_relief, places[:, 2], quaternions, annotations),
    )


def _relief(heights: Array, quaternions: Array, frames: list[_Annotations]) -> Relief:
    centres = [np.reshape(frame.boxes, (-1, 7))[:, 2] for frame in frames]
    return Relief(heights, quaternions, np.concatenate([np.zeros(0), *centres]))


def log_from_synthetic_scene(content: Any, path: Path, folders: Folders) -> Log:
    frames = content["frames"]
    statuses = [frame["ego_status"] for frame in frames]
    keys = ("boxes", "velocity_3d", "names", "track_tokens")
    annotations = [
        _Annotations(status["ego_pose"], *(frame["annotations"][key] for key in keys))
        for frame, status in zip(frames, statuses)
    ]
    later = content["extended_detections_tracks"] or []
    return _log(
        frames,
        path,
        folders,
        name=content["scene_metadata"]["log_name"],
        map_name=content["scene_metadata"]["map_name"],
        ego=np.array([[*s["ego_pose"], *s["ego_velocity"], *s["ego_acceleration"]] for s in statuses], np.float64),
        commands=[status["driving_command"] for status in statuses],
        cameras=[frame["camera_dict"] for frame in frames],
        annotations=annotations + [_world_annotations(frame.tracked_objects.tracked_objects) for frame in later],
        later_lights=[
            [(light["lane_connector_id"], light["status"] == _RED) for (light,) in frame.traffic_lights]
            for frame in content["extended_traffic_light_data"] or []
        ],
        synthetic=True,
    )


def _log(
    frames: Sequence[Any],
    path: Path,
    folders: Folders,
    *,
    name: str,
    map_name: str,
    ego: Array,
    commands: list[Array],
    cameras: list[Any],
    annotations: list[_Annotations],
    later_lights: list[Any],
    synthetic: bool,
    read_relief: Callable[[], Relief] | None = None,
) -> Log:
    tokens = [str(frame["token"]) for frame in frames]
    if not np.isfinite(ego).all():
        raise DataError(f"{path}: the ego's state in frame {tokens[np.isfinite(ego).all(1).argmin()]} is not finite.")
    if not (isinstance(name, str) and isinstance(map_name, str)):
        raise TypeError("the names of its log and its map are not text")
    times = np.array([frame["timestamp"] for frame in frames], np.float64)
    if not (gaps := np.abs(np.diff(times, prepend=times[0])) <= _LONGEST_GAP_US).all() or not 0 <= times[0] < 2**53:
        raise DataError(
            f"{path}: frame {tokens[gaps.argmin()]} has no valid timestamp within an hour of the one before."
        )
    return Log(
        name=name,
        source=str(path),
        map_name=map_name,
        tokens=tokens,
        times_us=frozen(times.astype(np.int64)),
        ego=frozen(ego_states(ego)),
        commands=np.where(np.any(commands, axis=1), np.argmax(commands, axis=1), UNKNOWN).tolist(),
        routes=_per_frame([frame["roadblock_ids"] for frame in frames], _route, path, "routes"),
        lights=_per_frame([frame["traffic_lights"] for frame in frames] + later_lights, _lights, path, "lights"),
        traffic_frames=len(annotations),
        read_map=functools.partial(open_map, folders.maps, map_name),
        read_detections=functools.partial(_detections, annotations, path),
        shots=_per_frame(cameras, functools.partial(_shots, folders.images), path, "cameras").__getitem__,
        synthetic=synthetic,
        read_relief=read_relief,
    )


def _world_annotations(objects: Sequence[Any]) -> _Annotations:
    """From nuPlan's Agent and StaticObject records, through their dictionaries, as there are thousands."""
    numbers: list[float] = []
    things, names = [fields for (fields,) in objects], list(_KINDS)
    for thing in things:
        box, velocity = thing["_box"][0], fields_of(thing["_velocity"]) if "_velocity" in thing else _AT_REST
        centre = fields_of(box["_center"])
        numbers += centre["x"], centre["y"], 0.0, box["_length"], box["_width"], box["_height"], centre["heading"]
        numbers += velocity["_x"], velocity["_y"], 0.0
    table = np.fromiter(numbers, np.float64, len(numbers)).reshape(-1, 10)
    return _Annotations(
        (0.0, 0.0, 0.0),
        table[:, :7],
        table[:, 7:],
        [names[thing["_tracked_object_type"]] for thing in things],
        [thing["_metadata"][0]["track_token"] for thing in things],
    )


def _detections(frames: list[_Annotations], path: Path) -> Detections:
    with expecting(path, "a log with well-formed annotations"):
        counts = [len(frame.track_ids) for frame in frames]
        boxes = np.concatenate([np.reshape(frame.boxes, (len(frame.track_ids), 7)) for frame in frames], dtype=float)
        velocities = np.concatenate([np.reshape(f.velocities, (len(f.track_ids), 3)) for f in frames], dtype=float)
        if not np.isfinite(boxes).all():
            raise ValueError("a box is not finite")
        names = list(itertools.chain.from_iterable(np.asarray(frame.names).tolist() for frame in frames))
        track_ids = list(itertools.chain.from_iterable(frame.track_ids for frame in frames))
        if unknown := set(names) - set(_KINDS):
            raise ValueError(f"the object class {min(unknown)!r} is unknown")
        x, y, heading = np.array([frame.origin for frame in frames]).T
        x, y, heading, cos, sin = np.repeat([x, y, heading, np.cos(heading), np.sin(heading)], counts, axis=1)
        rows = np.zeros(len(boxes), DETECTION)
        dx, dy = to_frame(boxes[:, 0], boxes[:, 1], cos, -sin)
        rows["x"], rows["y"], rows["heading"] = x + dx, y + dy, wrap_angle(heading + boxes[:, 6])
        rows["vx"], rows["vy"] = to_frame(velocities[:, 0], velocities[:, 1], cos, -sin)
        rows["length"], rows["width"], rows["height"] = boxes[:, 3:6].T
        rows["kind"] = np.fromiter(map(_KINDS.__getitem__, names), np.int32, len(names))
        numbers: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        rows["track"] = np.fromiter(map(numbers.__getitem__, track_ids), np.int32, len(track_ids))
        return Detections(frozen(rows), frozen(np.cumsum([0, *counts])), list(numbers))


def _per_frame(entries: Sequence[Any], convert: Callable[[Any], Any], path: Path, what: str) -> LazyList:
    def converted(frame: int) -> Any:
        with expecting(path, f"a log with well-formed {what}"):
            return convert(entries[frame])

    return LazyList(converted, range(len(entries)))


@functools.lru_cache(maxsize=2**14)
def _id_text(name: Any) -> str:
    return str(name).removesuffix(".0")  # ids that went through a table are floats


def _route(ids: Sequence[Any]) -> list[str]:
    return list(map(_id_text, ids))


def _lights(lights: Sequence[Any]) -> list[tuple[str, bool]]:
    return [(_id_text(lane), bool(is_red)) for lane, is_red in lights]


def _shots(images: Path, cameras: Mapping[str, Any]) -> dict[str, Shot]:
    """The cameras that have a calibration. OpenScene's lidar frame is the vehicle's."""
    return {
        name.upper(): Shot(_camera(entry), images, entry.get("data_path") and str(entry["data_path"]))
        for name, entry in cameras.items()
        if all(entry.get(key) is not None for key in _CALIBRATION_KEYS)
    }


def _camera(entry: Mapping[str, Any]) -> Camera:
    parts = zip(_CALIBRATION_KEYS, _CALIBRATION_SIZES)
    return Camera(*(tuple(np.asarray(entry[key], np.float64).reshape(size).tolist()) for key, size in parts))
