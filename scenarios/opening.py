"""Opens a data set, whatever its layout."""

import os
from pathlib import Path

from simharness.scenarios.errors import DataError
from simharness.scenarios.generated.demo import DemoScenes
from simharness.scenarios.navsim.data_set import navsim_sources
from simharness.scenarios.navsim.split_files import find_split, read_split
from simharness.scenarios.saved.folder import INDEX_FILE, saved_sources
from simharness.scenarios.saved.scene_file import holds_images
from simharness.scenarios.scene_set import SceneSet
from simharness.scenarios.split import Split

PathLike = str | os.PathLike[str]


def open_scenes(data: PathLike | None = None, split: PathLike | None = None, maps: PathLike | None = None) -> SceneSet:
    """The scenes of a data set, as a lazy mapping from token to Scene.

    Args:
        data: The data set's folder, or one Waymo shard or saved scene. By default OPENSCENE_DATA_ROOT if a split is
            named, else the demo scenes.
        split: A name such as "navtest", or a split or scene-filter YAML file. For Argoverse 2 and Waymo, a file
            of scenario ids. By default every scene found.
        maps: The folder of nuPlan's maps. By default `maps` in `data`, or NUPLAN_MAPS_ROOT.
    """
    if data is None:
        if split is None:
            return SceneSet([DemoScenes()], Split(), _origin(), generated=True)
        data, maps = os.environ.get("OPENSCENE_DATA_ROOT"), maps or os.environ.get("NUPLAN_MAPS_ROOT")
        if not data:
            raise DataError(f"The split {split} needs a data folder: give --data or set OPENSCENE_DATA_ROOT.")
    root = _absolute(data)
    if not root.exists():
        raise DataError(f"{root}: no such data folder.")
    if (root / INDEX_FILE).is_file() or (root.is_file() and root.suffix == ".scene"):
        if split is not None:
            raise DataError(f"{root} holds saved scenes, which bring their own split. Leave out --split.")
        return SceneSet(*saved_sources(root), _origin(root), generated=root.is_dir() or not holds_images(root))
    if not (any(root.glob("*navsim_logs")) or any(root.glob("*/synthetic_scene_pickles"))):
        # Imported here, so that NAVSIM's users do not wait for protobuf.
        from simharness.scenarios.clips.data_set import open_clips

        if (scenes := open_clips(root, None if split is None else Path(split).expanduser())) is not None:
            return scenes
        raise DataError(
            f"No data set in {root}. Expected NAVSIM's navsim_logs/test/*.pkl or test_navsim_logs/test/*.pkl, "
            "Argoverse 2's ID/scenario_ID.parquet, or Waymo's *.tfrecord* there."
        )
    if not maps:
        maps = root / "maps" if (root / "maps").is_dir() else os.environ.get("NUPLAN_MAPS_ROOT") or root / "maps"
    split_file = None if split is None else find_split(split, root).absolute()
    selection = read_split(split_file) if split_file else Split()
    return SceneSet(
        navsim_sources(root, _absolute(maps), selection), selection, _origin(root, split_file, _absolute(maps))
    )


def _origin(data: Path | None = None, split: Path | None = None, maps: Path | None = None) -> dict[str, str | None]:
    return {name: str(path) if path else None for name, path in {"data": data, "split": split, "maps": maps}.items()}


def _absolute(path: PathLike) -> Path:
    return Path(path).expanduser().resolve()
