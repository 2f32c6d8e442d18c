"""`simharness save-scene`: a scene of a run as one small file that needs no data set."""

import itertools
import math
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from simharness.course import Course
from simharness.debugging.run import SAVED_SETTINGS, Run, open_run
from simharness.metrics.road import NAVSIM_MAP_RADIUS_M
from simharness.runs.rows import Row
from simharness.scenarios.clock import HISTORY_FRAMES, STEPS_PER_FRAME
from simharness.scenarios.errors import DataError, SettingError
from simharness.scenarios.files import refuse_existing, replacing
from simharness.scenarios.rig import CAMERA_NAMES
from simharness.scenarios.road_map import RoadMap
from simharness.scenarios.saved.excerpts import PDMS_FRAMES, excerpt, map_patch
from simharness.scenarios.saved.scene_file import SUFFIX, write_scene_file
from simharness.scenarios.scene import Scene
from simharness.scenarios.strip import FRONT_PANELS
from simharness.scenarios.vehicle import EGO_FIELDS, ego_poses

IMAGES = ("none", "front", "all")
_MARGIN_M = NAVSIM_MAP_RADIUS_M + 20.0


def save_scene(run: Run, token: str, out: Path, images: str | None = None) -> list[str]:
    """Returns the tokens that the file opens as. The scene before is among them where EC was taken from it."""
    if out.suffix != SUFFIX:
        raise SettingError(f"The name of a saved scene must end in {SUFFIX}, unlike {out}.")
    refuse_existing(out)
    if (
        images := images or ("front" if run.settings["cameras"] in ("recorded", "reprojected") else "none")
    ) not in IMAGES:
        raise SettingError(f"--images is one of {', '.join(IMAGES)}, not {images!r}.")
    row = run.row(token)
    scene = run.scene(token) if row["failed"] else run.replay(token).scene
    scenes = [Scene(scene.log, scene.frame - 1), scene]
    scenes = scenes if scenes[0].token == row.get("previous_token") else [scene]
    first, driven_frames = scenes[0].history.start, math.ceil(run.rules.steps / STEPS_PER_FRAME)
    last_seen = scene.frame + (driven_frames if run.rules.closed_loop and not scene.synthetic else 0)
    photographs = {(frame - first, name): content for frame, name, content in _images(scenes, last_seen, images)}
    settings = {key: run.settings[key] for key in SAVED_SETTINGS}
    settings["cameras"] = Path(settings["cameras"]).name  # a renderer's folder is the user's own business
    drive = {"settings": settings, "row": row | {"source_stamp": None}}

    # The small cut nearly always scores the same. Traffic or a route that reaches further needs more.
    cuts = (driven_frames * run.rules.closed_loop + PDMS_FRAMES, _MARGIN_M), (scene.log.traffic_frames, 5 * _MARGIN_M)
    with tempfile.TemporaryDirectory() as folder:
        for number, (future_frames, margin) in enumerate(cuts):
            patch, draft = _patch(run, scenes, row, margin), Path(folder, f"{number}{SUFFIX}")
            log = replace(excerpt(scene, first, future_frames), read_map=lambda patch=patch: patch)  # type: ignore[misc]
            write_scene_file(draft, log, [one.frame - first for one in scenes], photographs, drive)
            try:
                if not row["failed"]:
                    open_run(draft).replay(token)
            except DataError:
                continue
            with replacing(out) as temporary:
                shutil.copyfile(draft, temporary)
            return [one.token for one in scenes]
    raise DataError(f"Scene {token} scores differently on the {margin:g} m of map around it, so it was not saved.")


def _patch(run: Run, scenes: list[Scene], row: Row, margin: float) -> RoadMap:
    scene = scenes[-1]
    logged = ego_poses(scene.log.ego)[scenes[0].history.start : scene.frame + run.rules.steps // STEPS_PER_FRAME + 1]
    points = np.vstack([logged[:, :2], np.reshape(row["rollout"] or [], (-1, len(EGO_FIELDS)))[:, :2]])
    window = shapely.box(*(points.min(axis=0) - margin), *(points.max(axis=0) + margin))
    routes = [(*one.logged_route, *Course(one, run.rules.for_scene(one)).route.blocks) for one in scenes]
    return map_patch(scene.map, window, itertools.chain(*routes))


def _images(scenes: list[Scene], last: int, which: str) -> Iterator[tuple[int, str, bytes]]:
    """`front` is the front strip from the first scene on. `all` is every image there is, with the history's."""
    cameras = {"none": (), "front": [panel.camera for panel in FRONT_PANELS], "all": CAMERA_NAMES}[which]
    log, first = scenes[0].log, scenes[0].frame - (HISTORY_FRAMES - 1) * (which == "all")
    for frame, camera in itertools.product(range(first, min(last + 1, len(log.tokens))), cameras):
        shot = log.shots(frame).get(camera)
        if shot and shot.image and shot.image.is_file():
            yield frame, camera, shot.image.read_bytes()
