"""Finds the files of a data set in NAVSIM's layout, and picks a split's scenes from them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from simharness.scenarios.clock import HISTORY_FRAMES
from simharness.scenarios.errors import DataError, expecting
from simharness.scenarios.garbage import without_garbage_collection
from simharness.scenarios.navsim.logs import (
    A_LOG,
    A_SYNTHETIC_SCENE,
    Folders,
    log_from_frames,
    log_from_synthetic_scene,
)
from simharness.scenarios.navsim.maps import map_file
from simharness.scenarios.navsim.pickles import load_pickle
from simharness.scenarios.scene import Scene
from simharness.scenarios.scene_set import Content, Source
from simharness.scenarios.split import Split

_PRIVATE = "private_test_hard"  # the leaderboard's hidden split: short clips, no annotations


@dataclass(frozen=True)
class _File:
    path: Path
    folders: Folders
    split: Split

    def check_map(self, name: str) -> None:
        map_file(self.folders.maps, name)


class _LogFile(_File):
    @without_garbage_collection()
    def read(self) -> Content:
        frames, split = load_pickle(self.path), self.split
        with expecting(self.path, A_LOG):
            if not isinstance(frames, list):
                raise TypeError(f"it holds a {type(frames).__name__}, not a list of frames")
            if not frames:
                return Content({})
            log = log_from_frames(frames, self.path, self.folders)
            windows = range(split.history_frames - 1, len(frames) - split.future_frames, split.frame_interval)
            scenes = {
                log.tokens[frame]: Scene(log, frame)
                for frame in windows
                if _listed(log.tokens[frame], split.tokens) and (len(log.routes[frame]) or not split.needs_route)
            }
        return Content(scenes, [token for token in log.tokens if token in (split.tokens or ()) and token not in scenes])


class _SyntheticFile(_File):
    @without_garbage_collection()
    def read(self) -> Content:
        content = load_pickle(self.path)
        with expecting(self.path, A_SYNTHETIC_SCENE):
            about = content["scene_metadata"]
            if self.split.synthetic_tokens is None:
                wanted = _listed(about["corresponding_original_initial_token"], self.split.tokens)
            else:
                wanted = about["initial_token"] in self.split.synthetic_tokens
            if not (wanted and _listed(about["log_name"], self.split.log_names)):
                return Content({})
            if about["num_history_frames"] < HISTORY_FRAMES:
                raise ValueError(f"it has fewer than {HISTORY_FRAMES} frames of history")
            scene = Scene(log_from_synthetic_scene(content, self.path, self.folders), about["num_history_frames"] - 1)
            return Content({scene.token: scene})


@dataclass(frozen=True)
class _ClipsFile(_File):
    """Clips of five frames, each of which holds two scenes."""

    synthetic: bool

    @without_garbage_collection()
    def read(self) -> Content:
        frames, clips = load_pickle(self.path), defaultdict[str, list[Any]](list)
        listed = self.split.synthetic_tokens if self.synthetic else self.split.tokens
        with expecting(self.path, A_LOG):
            for frame in frames if self.synthetic else sorted(frames, key=lambda frame: frame["frame_idx"]):
                clips["" if self.synthetic else frame["scene_token"]].append(frame | {"anns": None})
            logs = [log_from_frames(clip, self.path, self.folders, self.synthetic) for clip in clips.values()]
        scenes = [Scene(log, frame) for log in logs for frame in range(HISTORY_FRAMES - 1, len(log.tokens))]
        return Content({scene.token: scene for scene in scenes if _listed(scene.token, listed)})


def _listed(name: str, names: frozenset[str] | None) -> bool:
    return names is None or name in names


def navsim_sources(data: Path, maps: Path, split: Split) -> list[Source]:
    selection = replace(split, groups=())  # all that a file needs to know, and quick to hash and send
    sources: list[Source] = []
    for name, folder in _log_folders(data):
        if name == split.folder or (split.folder is None and name != _PRIVATE):
            folders = Folders(maps, _images_folder(data, name))
            for path in _pickles(folder):
                if name == _PRIVATE:
                    sources.append(_ClipsFile(path, folders, selection, synthetic=False))
                elif _listed(path.stem, split.log_names):
                    sources.append(_LogFile(path, folders, selection))
    if split.folder == _PRIVATE:
        stage = data / f"{_PRIVATE}_two_stage"
        folders = Folders(maps, stage / "sensor_blobs")
        sources += [_ClipsFile(path, folders, selection, True) for path in _pickles(stage / "openscene_meta_datas")]
    elif split.synthetic_tokens != frozenset():
        found = sorted(data.glob("*/synthetic_scene_pickles"))
        for folder in [folder for folder in found if folder.parent.name == split.name] or found:
            folders = Folders(maps, folder.parent / "sensor_blobs")
            sources += [_SyntheticFile(path, folders, selection) for path in _pickles(folder)]
    if not sources:
        name = split.folder or "test"
        raise DataError(
            f"No NAVSIM logs{f' of the split {split.name}' if split.name else ''} in {data}. "
            f"Expected navsim_logs/{name}/*.pkl or {name}_navsim_logs/{name}/*.pkl there."
        )
    return sources


def _log_folders(data: Path) -> list[tuple[str, Path]]:
    """As the install guide arranges them, then as the download scripts leave them."""
    folders = [(folder.name, folder) for folder in sorted(data.glob("navsim_logs/*"))]
    for folder in sorted(data.glob("*_navsim_logs")):
        name = folder.name.removesuffix("_navsim_logs")
        folders += [(name, folder / name), (name, folder)]
    return folders


def _images_folder(data: Path, name: str) -> Path:
    choices = data / "sensor_blobs" / name, data / f"{name}_sensor_blobs" / name, data / f"{name}_sensor_blobs"
    return next((folder for folder in choices if folder.is_dir()), choices[0])


def _pickles(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.pkl"))  # macOS leaves "._name.pkl" beside copied files
