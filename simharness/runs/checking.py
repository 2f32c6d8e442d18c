"""`simharness check-data`."""

import contextlib

from simharness.agents.policy import Sensors
from simharness.runs.pools import local_pool
from simharness.runs.progress import Progress
from simharness.runs.survey import is_quick_to_survey, survey
from simharness.scenarios.errors import DataError
from simharness.scenarios.scene_set import SceneSet, read_source


def check_data(
    scenes: SceneSet, images: bool, list_all: bool, workers: int | None, progress: Progress
) -> tuple[str, bool]:
    """A report, and whether nothing is missing. Unlike the check before a run, it also reads each map."""
    pool = local_pool(workers or (1 if is_quick_to_survey(scenes) else None))
    with contextlib.closing(pool), progress("Checking the data", len(scenes.sources)) as advance:
        found = survey(scenes, pool, Sensors(front=images and not scenes.generated), advance)
    entries = [located.entry for located in found.scenes.values()]
    examples = {located.entry.map: located for located in found.scenes.values() if located.entry.future_steps}
    for located in examples.values():
        try:
            _ = read_source(located.source).scenes[located.entry.token].map
        except DataError as error:
            found.report("Unreadable maps", [str(error)])
    lines = [
        f"{scenes.where}: {len(entries)} scenes, {sum(entry.synthetic for entry in entries)} of them synthetic, "
        f"in {len({entry.log for entry in entries})} logs on {len(examples)} maps."
    ]
    if example := found.lack_of_images():
        # A data set without images is whole enough for submissions, and for rendered or no cameras.
        lines.append(f"It has no images, so a camera policy needs --cameras rendered. For example: {example}")
    else:
        found.require_images()
    lines.append(found.describe(None) if list_all else found.describe())
    return "\n".join(lines).rstrip() + "\nNo problems found." * (not found.problems), not found.problems
