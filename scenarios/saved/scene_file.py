"""One scene in one file: its frames, the map around it, any photographs, and the drive that it was saved for."""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from simharness.scenarios.clock import HISTORY_FRAMES
from simharness.scenarios.errors import expecting
from simharness.scenarios.files import refuse_newer, replacing
from simharness.scenarios.kernels import Array, cache_folder
from simharness.scenarios.saved.archives import (
    Packed,
    pack_logs,
    pack_map,
    read_archive,
    unpack_logs,
    unpack_map,
    write_archive,
)
from simharness.scenarios.scene import Log, Scene, Shot
from simharness.scenarios.scene_set import Content

SUFFIX = ".scene"
FORMAT_VERSION = 1
_WHAT = "a saved scene"


def write_scene_file(
    path: Path, log: Log, frames: Sequence[int], images: Mapping[tuple[int, str], bytes], drive: Any
) -> None:
    """`frames` are those of the log that open as scenes. `images` are image files by frame and camera."""
    (logs, log_arrays), (road_map, map_arrays) = pack_logs([log]), pack_map(log.map)
    about = {"format_version": FORMAT_VERSION, "logs": logs, "map": road_map, "scenes": list(frames), "drive": drive}
    files = {f"image_{index}": np.frombuffer(content, np.uint8) for index, content in enumerate(images.values())}
    write_archive(path, about | {"images": list(images)}, log_arrays | map_arrays | files)


def read_drive(path: Path) -> Any:
    with expecting(path, _WHAT):
        return _read(path)[0]["drive"]


def holds_images(path: Path) -> bool:
    with expecting(path, _WHAT):
        return bool(_read(path)[0]["images"])


@dataclass(frozen=True)
class SceneFile:
    path: Path

    def read(self) -> Content:
        about, arrays = _read(self.path)
        with expecting(self.path, _WHAT):
            road_map = unpack_map(self.path, about["map"], arrays)
            (log,) = unpack_logs(self.path, about["logs"], arrays, lambda name: road_map)
            if not all(frame in range(HISTORY_FRAMES - 1, len(log.tokens)) for frame in about["scenes"]):
                raise ValueError("a scene lies outside its frames")
            images = {(frame, camera): arrays[f"image_{i}"] for i, (frame, camera) in enumerate(about["images"])}
            log = replace(log, shots=functools.cache(functools.partial(_shots, log.shots(0), images)))
            return Content({log.tokens[frame]: Scene(log, frame) for frame in about["scenes"]})

    def check_map(self, name: str) -> None:
        pass


def _read(path: Path) -> Packed:
    about, arrays = read_archive(path)
    with expecting(path, _WHAT):
        refuse_newer(path, about["format_version"], FORMAT_VERSION)
    return about, arrays


def _shots(rig: Mapping[str, Shot], images: Mapping[tuple[int, str], Array], frame: int) -> dict[str, Shot]:
    """Cameras read files, so images are unpacked into the cache, named by their content."""
    shots, folder = dict(rig), cache_folder() / "images"
    for camera in rig:
        if (content := images.get((frame, camera))) is not None:
            name = f"{hashlib.sha256(content.tobytes()).hexdigest()}.jpg"
            if not (folder / name).is_file():
                with replacing(folder / name) as temporary:
                    temporary.write_bytes(content.tobytes())
            shots[camera] = Shot(rig[camera].camera, folder, name)
    return shots
