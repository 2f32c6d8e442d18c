"""Before a run of continuations: which scenes it takes, and the saved rollouts of each."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from simharness.continuation.options import ContinuationOptions
from simharness.continuation.saved import Saved, find_saved
from simharness.continuation.work import Item
from simharness.runs.selection import Selection
from simharness.runs.survey import Survey
from simharness.scenarios.clock import PLAN_STEPS
from simharness.scenarios.scene_set import Entry


def _has_future(entry: Entry) -> bool:
    return entry.future_steps >= PLAN_STEPS and not entry.synthetic


def choose(options: ContinuationOptions, found: Survey, scratch: Path) -> tuple[Selection, list[Item]]:
    """Scenes without a logged future are left out, unless none has one, as in a test split."""
    paths = options.rollout_paths
    members = [_matched(found, path, find_saved(path, scratch / str(number))) for number, path in enumerate(paths)]
    selection = Selection(found.scenes, ())
    if members and options.split is None:  # then the rollouts say which scenes are meant
        for path, member in zip(paths, members):
            found.report(f"Scenarios of {path} that are not in the data", [t for t in member if t not in found.scenes])
        selection.keep(lambda scene: any(scene.entry.token in member for member in members), "without rollouts")
    if any(_has_future(scene.entry) for scene in selection.scenes.values()):
        selection.keep(lambda scene: _has_future(scene.entry), "no logged future")
    if options.limit:
        selection.keep_first(options.limit)
    for path, member in zip(paths, members):
        found.report(f"Scenarios missing from {path}", [token for token in selection.scenes if token not in member])
    items = _items(selection, members)
    found.scenes = {item.scene.entry.token: item.scene for item in items}
    found.refuse_problems(options.skip_missing)
    return selection, items


def _matched(found: Survey, path: Path, member: dict[str, Saved]) -> dict[str, Saved]:
    """One npz file for one scene need not be named after it: its ids must fit anyway."""
    is_lone = len(found.scenes) == 1 and path.suffix == ".npz" and path.is_file()
    return dict(zip(found.scenes, member.values())) if is_lone else member


def _items(selection: Selection, members: Sequence[Mapping[str, Saved]]) -> list[Item]:
    return [
        Item(scene, [member[token] for member in members])
        for token, scene in selection.scenes.items()
        if all(token in member for member in members)
    ]
