"""A folder of saved two-stage scenes: an index, one file for each group, and the maps."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from simharness.scenarios.clock import HISTORY_FRAMES
from simharness.scenarios.errors import DataError, expecting
from simharness.scenarios.files import read_versioned_json, write_json
from simharness.scenarios.road_map import RoadMap
from simharness.scenarios.saved.archives import (
    pack_logs,
    pack_map,
    read_archive,
    unpack_logs,
    unpack_map,
    write_archive,
)
from simharness.scenarios.saved.scene_file import SceneFile
from simharness.scenarios.scene import Log, Scene
from simharness.scenarios.scene_set import Content, Source, file_stamp
from simharness.scenarios.split import Group, Split

INDEX_FILE = "scenes.json"
FORMAT_VERSION = 1
_NOW, _BEFORE = HISTORY_FRAMES, HISTORY_FRAMES - 1  # the frames of each saved log that are scenes


def _map_path(folder: Path, name: str) -> Path:
    return folder / "maps" / f"{quote(name, safe='')}.npz"


def _group_path(folder: Path, number: int) -> Path:
    return folder / "groups" / f"{number:06}.npz"


@dataclass(frozen=True)
class _GroupFile:
    folder: Path
    path: Path

    def read(self) -> Content:
        logs = unpack_logs(self.path, *read_archive(self.path), self._open_map)
        scenes = [Scene(log, frame) for log in logs for frame in (_BEFORE, _NOW)]
        return Content({scene.token: scene for scene in scenes})

    def check_map(self, name: str) -> None:
        if not _map_path(self.folder, name).is_file():
            raise DataError(f"{_map_path(self.folder, name)} is missing.")

    def _open_map(self, name: str) -> RoadMap:
        return _read_map(_map_path(self.folder, name), file_stamp(_map_path(self.folder, name)))


@functools.lru_cache(maxsize=8)
def _read_map(path: Path, _stamp: object) -> RoadMap:
    return unpack_map(path, *read_archive(path))


def saved_sources(folder: Path) -> tuple[list[Source], Split]:
    """Of a folder of saved scenes, or of a single saved scene."""
    if folder.is_file():
        return [SceneFile(folder)], Split()
    index = read_versioned_json(folder / INDEX_FILE, "a folder of saved scenes", FORMAT_VERSION)
    with expecting(folder / INDEX_FILE, "an index of saved scenes"):
        groups = tuple(Group((a, b), tuple((c, d) for c, d in second)) for (a, b), second in index["groups"])
    sources: list[Source] = [_GroupFile(folder, _group_path(folder, number)) for number in range(len(groups))]
    return sources, Split(name="follow-ups", groups=groups)


class FolderWriter:
    """The index is written last, so an unfinished folder does not open as a data set."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.groups = folder, list[Group]()

    def add_group(self, first_stage: Log, second_stage: Sequence[Log]) -> None:
        """Each log holds a pair of scenes, at its fourth and fifth frames."""
        if not (path := _map_path(self.folder, first_stage.map_name)).exists():
            write_archive(path, *pack_map(first_stage.map))
        write_archive(_group_path(self.folder, len(self.groups)), *pack_logs([first_stage, *second_stage]))
        first, *second = ((log.tokens[_NOW], log.tokens[_BEFORE]) for log in (first_stage, *second_stage))
        self.groups.append(Group(first, tuple(second)))

    def finish(self, made_from: dict[str, Any]) -> None:
        content = {"format_version": FORMAT_VERSION, "made_from": made_from, "groups": self.groups}
        write_json(self.folder / INDEX_FILE, content)
