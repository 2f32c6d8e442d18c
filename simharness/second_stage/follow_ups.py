"""`simharness follow-ups`: picks first-stage scenes, builds their second stage and saves both."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from simharness.metrics.extended_comfort import steps_between
from simharness.metrics.totals import SAFETY
from simharness.runs import store
from simharness.runs.progress import Progress, no_progress
from simharness.runs.tables import numbers
from simharness.scenarios.clock import HISTORY_FRAMES, PLAN_STEPS, STEPS_PER_FRAME
from simharness.scenarios.errors import DataError, RunError, SettingError
from simharness.scenarios.geometry import to_local
from simharness.scenarios.kernels import Array
from simharness.scenarios.opening import PathLike, open_scenes
from simharness.scenarios.saved.excerpts import excerpt
from simharness.scenarios.saved.folder import FolderWriter
from simharness.scenarios.scene import Scene
from simharness.scenarios.vehicle import EGO_FIELDS
from simharness.second_stage.recording import continuation
from simharness.second_stage.starts import varied_drives

_STEPS = np.arange(PLAN_STEPS + 1)


def write_follow_ups(
    out: Path,
    data: PathLike | None = None,
    split: PathLike | None = None,
    maps: PathLike | None = None,
    run: Path | None = None,
    count: int = 12,
    seed: int = 0,
    progress: Progress = no_progress,
) -> str:
    """Returns an account of what was built. With `run`, only its failures are followed up, around its own paths."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise RunError(f"{out} is not empty. Choose a new folder.")
    failures = None
    if run is not None:
        settings, failures = _failures(run)
        data, split, maps = data or settings["data"], split or settings["split"], maps or settings["maps"]
    scenes = open_scenes(data, split, maps)
    tokens = [e.token for e in scenes.entries() if not e.synthetic and (failures is None or e.token in failures)]
    writer, pairs = FolderWriter(out), 0
    with progress("Building follow-ups", len(tokens)) as advance:
        for chosen, now in _pairs((scenes[token] for token in tokens), advance):
            pairs += 1
            random = np.random.default_rng([seed, zlib.crc32(now.token.encode())])
            path = chosen.human_poses(_STEPS + (now.frame - chosen.frame) * STEPS_PER_FRAME)
            if failures is not None:
                path = _continued(failures[chosen.token], (now.frame - chosen.frame) * STEPS_PER_FRAME)
            if drives := varied_drives(now, to_local(path, now.pose), count, random):
                writer.add_group(excerpt(now, now.frame - HISTORY_FRAMES), [continuation(drive) for drive in drives])
    if not writer.groups:
        raise DataError(f"No follow-ups: {len(tokens)} scenes made {pairs} pairs, and none has a valid start.")
    writer.finish({**scenes.origin, "run": run and str(run.resolve()), "count": count, "seed": seed})
    return (
        f"{len(tokens)} scenes made {pairs} pairs with a neighbour, of which {pairs - len(writer.groups)} have no "
        f"valid start.\nWrote {2 * len(writer.groups)} first-stage and "
        f"{2 * sum(len(group.second_stage) for group in writer.groups)} second-stage scenes to {out}"
    )


def _failures(run: Path) -> tuple[dict[str, str | None], dict[str, Array]]:
    """The run's settings, and the poses driven in each logged scene where a multiplier or TTC was lost."""
    summary, table = store.read_finished(run)
    is_lost = (numbers(table, *SAFETY) < 1).any(axis=1)
    failures = table.filter(is_lost & (numbers(table, "failed", "synthetic") == 0).all(axis=1))
    if len(failures) == 0:
        raise SettingError(f"{run} has no failures to follow up: no logged scene lost NC, DAC, DDC, TLC or TTC.")
    rollouts = zip(failures["token"].to_pylist(), failures["rollout"].to_numpy())
    return summary["settings"], {token: values.reshape(-1, len(EGO_FIELDS))[:, :3] for token, values in rollouts}


def _continued(poses: Array, first: int) -> Array:
    """4 s of a path from a step on, at its last velocity beyond its end."""
    steps = _STEPS + first
    beyond = np.maximum(steps - (len(poses) - 1), 0)[:, None]
    return poses[np.minimum(steps, len(poses) - 1)] + beyond * (poses[-1] - poses[-2]) * (1, 1, 0)


def _pairs(scenes: Iterable[Scene], advance: Callable[[], None]) -> Iterator[tuple[Scene, Scene]]:
    """Each scene with the later one of its pair. EC needs pairs, and no scene is in two of them."""
    used: set[str] = set()
    for scene in scenes:
        for now in Scene(scene.log, scene.frame + 1), scene:
            if now.frame >= HISTORY_FRAMES and now.future_steps >= PLAN_STEPS:
                before = Scene(now.log, now.frame - 1)
                has_routes = all(len(one.log.routes[one.frame]) for one in (before, now))
                if has_routes and steps_between(before.time_us, now.time_us) and not used & {before.token, now.token}:
                    used |= {before.token, now.token}
                    yield scene, now
                    break
        advance()
