"""Writes a generated data set in NAVSIM's file formats, by default as large as navtest and navhard.

python benchmarks/navsim_sets.py FOLDER [--logs 136] [--frames 400] [--objects 100 300] [--side 16] [--groups 225]

Its splits are `large_one_stage` and `large_two_stage`. The default takes about 4 GB.
"""

import argparse
import json
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from city import city_log, grid_city

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from navsim_files import (
    detections_of,
    detections_tracks,
    devkit_classes,
    dump,
    frames_of,
    synthetic_scene,
    write_map,
    write_split,
)

from simharness.scenarios.scene import Log
from simharness.scenarios.tracks import Kind

ONE_STAGE, TWO_STAGE = "large_one_stage", "large_two_stage"
_CITIES = ("us-nv-las-vegas-strip", "us-ma-boston", "us-pa-pittsburgh-hazelwood", "sg-one-north")
_FILTER = {"_target_": "navsim.common.dataclasses.SceneFilter", "_convert_": "all", "frame_interval": 1}
_RUN_FRAMES = 15  # navtest's scenes come in runs of adjacent frames
_STARTS_PER_GROUP = 12


class Size(NamedTuple):
    logs: int = 136
    frames: int = 400
    scenes_per_log: int = 90
    objects: tuple[int, int] = (100, 300)  # in a frame; each log has its own number
    side: int = 16  # junctions
    groups: int = 225


def write_sets(root: Path, size: Size) -> Path:
    city, random = grid_city(size.side), np.random.default_rng(0)
    write_map(root / "maps" / _CITIES[0] / "1.0/map.gpkg", city)
    for name in _CITIES[1:]:
        shutil.copytree(root / "maps" / _CITIES[0], root / "maps" / name)
    (root / "maps/nuplan-maps-v1.0.json").write_text(json.dumps({name: {"version": "1.0"} for name in _CITIES}))
    (root / "navsim_logs/test").mkdir(parents=True)
    (root / "navhard_two_stage/synthetic_scene_pickles").mkdir(parents=True)
    names, tokens, groups = [f"log-{number:04}" for number in range(size.logs)], [], []
    for number, name in enumerate(names):
        objects = random.integers(*size.objects, endpoint=True)
        log = city_log(city, _CITIES[number % len(_CITIES)], name, size.frames, objects, seed=number)
        dump(root / f"navsim_logs/test/{name}.pkl", frames_of(log))
        runs = np.linspace(3, size.frames - 10 - _RUN_FRAMES, -(-size.scenes_per_log // _RUN_FRAMES), dtype=int)
        frames = np.unique(runs[:, None] + np.arange(_RUN_FRAMES))[: size.scenes_per_log]
        tokens += [log.tokens[frame] for frame in frames]
        for _ in range(number, size.groups, size.logs):
            groups.append(_write_group(root, log, 4 + 10 * (len(groups) % (size.frames // 10 - 2)), random))
    write_split(root, ONE_STAGE, _FILTER | {"log_names": names, "tokens": tokens})
    second = [token for *_, pairs in groups for pair in pairs for token in pair]
    staged = {"include_synthetic_scenes": True, "reactive_synthetic_initial_tokens": second, "num_future_frames": 8}
    first = {"log_names": names, "tokens": [token for group in groups for token in group[:2]]}
    write_split(root, TWO_STAGE, _FILTER | staged | first, reactive_all_mapping=groups)
    return root


def _write_group(root: Path, log: Log, frame: int, random: np.random.Generator) -> list:
    """Two adjacent scenes, and pairs of synthetic scenes that start 4 s later, beside the logged pose."""
    pairs = [[random.bytes(9).hex()[:17] for _ in range(2)] for _ in range(_STARTS_PER_GROUP)]
    with devkit_classes() as make:
        for side, last in enumerate((frame + 8, frame + 7)):
            later = []
            for rows, track_ids in (detections_of(log, last + ahead) for ahead in range(1, 9)):
                kept = rows["kind"] != Kind.VEHICLE  # IDM drives the vehicles
                later.append(detections_tracks(rows[kept], np.array(track_ids)[kept].tolist(), make))
            for pair, north in zip(pairs, np.linspace(-1.5, 1.5, len(pairs))):
                scene = synthetic_scene(log, last, pair[side], north, make, later)
                dump(root / f"navhard_two_stage/synthetic_scene_pickles/{pair[side]}.pkl", scene)
    return [log.tokens[frame], log.tokens[frame - 1], pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="a new folder")
    for name, default in Size._field_defaults.items():
        parser.add_argument(
            f"--{name.replace('_', '-')}", type=int, nargs=2 if name == "objects" else None, default=default
        )
    options = vars(parser.parse_args())
    write_sets(options.pop("folder"), Size(**options))


if __name__ == "__main__":
    main()
