"""`simharness check-data`."""

import contextlib
from collections.abc import Iterator

from simharness.agents.policy import Sensors
from simharness.runs.pools import Workers
from simharness.runs.presentation import counted
from simharness.runs.progress import Progress
from simharness.runs.survey import Located, survey
from simharness.scenarios.errors import DataError
from simharness.scenarios.scene_set import SceneSet, read_source

_MAPS_AT_ONCE, _FEW_MAPS = 8, 60  # each Argoverse 2 or Waymo scene has its own


def check_data(
    scenes: SceneSet, images: bool, list_all: bool, workers: int | None, progress: Progress
) -> tuple[str, bool]:
    """A report, and whether nothing is missing. Unlike the check before a run, it also reads each map."""
    with contextlib.closing(Workers(workers)) as pools:
        found = survey(scenes, pools, Sensors(front=images and not scenes.generated), progress)
        examples = {located.entry.map: located for located in found.scenes.values() if located.entry.future_steps}
        listed = list(examples.values())
        parts = [listed[first : first + _MAPS_AT_ONCE] for first in range(0, len(listed), _MAPS_AT_ONCE)]
        with progress("Checking the maps", len(listed)) as advance:
            errors = []
            for error in pools.pool(len(listed) < _FEW_MAPS).stream(_read_maps, parts):
                errors += [error] if error else []
                advance()
    found.report("Unreadable maps", sorted(errors))
    entries = [located.entry for located in found.scenes.values()]
    lines = [
        f"{scenes.where}: {counted(len(entries), 'scene')}, {sum(entry.synthetic for entry in entries)} synthetic, "
        f"in {counted(len({entry.log for entry in entries}), 'log')} on {counted(len(examples), 'map')}."
    ]
    if example := found.lack_of_images():
        # A data set without images is whole enough for submissions, and for rendered or no cameras.
        lines.append(f"It has no images, so a camera policy needs --cameras rendered. For example: {example}")
    else:
        found.require_images()
    lines.append(found.describe(None) if list_all else found.describe())
    return "\n".join(lines).rstrip() + "\nNo problems found." * (not found.problems), not found.problems


def _read_maps(examples: list[Located], _: object) -> Iterator[str | None]:
    for located in examples:
        try:
            _ = read_source(located.source).scenes[located.entry.token].map
            yield None
        except DataError as error:
            yield str(error)
