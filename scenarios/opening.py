"""Opens a data set, whatever its layout."""

import os
from pathlib import Path

from simharness.scenarios.errors import DataError
from simharness.scenarios.navsim.data_set import navsim_sources
from simharness.scenarios.navsim.split_files import find_split, read_split
from simharness.scenarios.scene_set import SceneSet
from simharness.scenarios.split import Split

PathLike = str | os.PathLike[str]


def open_scenes(data: PathLike | None = None, split: PathLike | None = None, maps: PathLike | None = None) -> SceneSet:
    """The scenes of a data set, as a lazy mapping from token to Scene.

    Args:
        data: The data set's folder. By default OPENSCENE_DATA_ROOT if a split is named, else the demo scenes.
        split: A name such as "navtest", or a split or scene-filter YAML file. By default every scene found.
        maps: The folder of nuPlan's maps. By default `maps` in `data`, or NUPLAN_MAPS_ROOT.
    """
    if data is None:
        if split is None:
            from simharness.scenarios.generated.demo import DemoScenes

            return SceneSet([DemoScenes()], Split(), "the demo scenes", generated=True)
        data, maps = os.environ.get("OPENSCENE_DATA_ROOT"), maps or os.environ.get("NUPLAN_MAPS_ROOT")
        if not data:
            raise DataError(f"The split {split} needs a data folder: give --data or set OPENSCENE_DATA_ROOT.")
    root = _absolute(data)
    if not root.is_dir():
        raise DataError(f"{root}: no such data folder.")
    if not maps:
        maps = root / "maps" if (root / "maps").is_dir() else os.environ.get("NUPLAN_MAPS_ROOT") or root / "maps"
    selection = Split() if split is None else read_split(find_split(split, root))
    where = str(root) if split is None else f"{root} (split {selection.name})"
    return SceneSet(navsim_sources(root, _absolute(maps), selection), selection, where)


def _absolute(path: PathLike) -> Path:
    return Path(path).expanduser().resolve()
