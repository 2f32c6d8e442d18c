"""Finds the files of Argoverse 2 or Waymo in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from simharness.scenarios.clips.argoverse import argoverse_sources, is_scenario_file
from simharness.scenarios.clips.id_lists import open_id_list
from simharness.scenarios.clips.waymo import is_record_file, waymo_sources
from simharness.scenarios.errors import DataError
from simharness.scenarios.scene_set import SceneSet
from simharness.scenarios.split import Split

_DEEPEST = 3  # such as motion-forecasting/val/ID/


def open_clips(root: Path, split: Path | None) -> SceneSet | None:
    """None if `root`, a folder or a file, holds neither data set."""
    files = [root] if root.is_file() else sorted(_files_under(root, _DEEPEST))
    records, scenarios = [*filter(is_record_file, files)], [*filter(is_scenario_file, files)]
    if not (records or scenarios):
        return None
    if records and scenarios:
        raise DataError(
            f"{root} holds both Waymo ({records[0]}) and Argoverse 2 ({scenarios[0]}). Choose one's folder."
        )
    wanted = open_id_list(split) if split else None
    selection = Split(name=wanted.path.stem, tokens=wanted.ids) if wanted else Split()
    origin = {"data": str(root), "split": str(wanted.path) if wanted else None, "maps": None}
    named = argoverse_sources(scenarios, wanted)
    return SceneSet([*named.values(), *waymo_sources(records, wanted)], selection, origin, generated=True, named=named)


def _files_under(folder: Path, depth: int) -> Iterator[Path]:
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise DataError(f"{folder} cannot be listed: {error.strerror}.") from error
    for entry in entries:
        if not entry.is_dir():
            yield Path(entry.path)
        elif depth and not entry.name.startswith(".") and entry.name != "lost+found":
            yield from _files_under(Path(entry.path), depth - 1)
