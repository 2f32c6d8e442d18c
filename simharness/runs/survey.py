"""Goes through a data set before a run: which scenes it has, and what is missing or damaged."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from simharness.agents.policy import Sensors
from simharness.cameras.sensing import cameras_of
from simharness.runs.pools import Workers
from simharness.runs.progress import Progress
from simharness.scenarios.errors import DataError
from simharness.scenarios.scene_set import Entry, SceneSet, Source, file_stamp, read_source

_BATCH_BYTES = 4 * 2**20
_QUICK_BYTES, _FEW_SOURCES = 32 * 2**20, 16
_LISTED = 10
_OF_DATA = ("Unreadable files", "Missing logs", "Missing scenes", "Missing synthetic scenes", "Missing images")


class Located(NamedTuple):
    entry: Entry
    source: Source
    stamp: str  # changes with the source's file


class Enough(NamedTuple):
    """What `--limit` asks for, so that a quick try does not wait for a large data set to be read."""

    scenes: int
    future_steps: int

    def is_among(self, entries: Sequence[Entry]) -> bool:
        if not any(entry.future_steps for entry in entries):  # a test split, or the first scenes lack a future
            return len(entries) > 2 * self.scenes
        return sum(entry.future_steps >= self.future_steps and not entry.synthetic for entry in entries) >= self.scenes


@dataclass
class Survey:
    sensors: Sensors  # whose images were looked for
    scenes: dict[str, Located] = field(default_factory=dict)  # those with all that they need, images aside
    problems: dict[str, list[str]] = field(default_factory=dict)  # by heading
    missing_images: dict[str, list[str]] = field(default_factory=dict)  # by token
    unread: int = 0  # sources that were not needed

    def report(self, heading: str, items: Sequence[str]) -> None:
        if items:
            self.problems.setdefault(heading, []).extend(items)

    def counts(self) -> dict[str, int]:
        return {heading: len(items) for heading, items in self.problems.items()}

    def lack_of_images(self) -> str | None:
        """An example, if no scene at all has its images."""
        has_none = self.scenes and self.scenes.keys() <= self.missing_images.keys()
        return next(iter(self.missing_images.values()))[0] if has_none else None

    def require_images(self) -> None:
        """Count missing images as problems, and drop their scenes."""
        self.report("Missing images", [image for images in self.missing_images.values() for image in images])
        self.scenes = {token: found for token, found in self.scenes.items() if token not in self.missing_images}
        self.missing_images = {}

    def describe(self, limit: int | None = _LISTED) -> str:
        lines = []
        for heading, items in self.problems.items():
            lines += [f"{heading} ({len(items)}):", *(f"  {item}" for item in items[:limit])]
            if limit and len(items) > limit:
                hint = "; `simharness check-data --all` on this data and split lists all" * (heading in _OF_DATA)
                lines.append(f"  and {len(items) - limit} more{hint}")
        return "\n".join(lines)

    def refuse_problems(self, may_skip: bool) -> None:
        if self.problems and not (may_skip and self.scenes):
            advice = " With --skip-missing the rest is run, and marked as incomplete." * bool(self.scenes)
            raise DataError(f"{self.describe()}\nNothing was run.{advice}")


class _Report(NamedTuple):
    position: int
    entries: Sequence[Entry] = ()
    passed_over: Sequence[str] = ()
    missing_images: Sequence[tuple[str, str]] = ()
    error: str | None = None


def survey(
    scenes: SceneSet, workers: Workers, sensors: Sensors, progress: Progress, enough: Enough | None = None
) -> Survey:
    with progress("Checking the data", len(scenes.sources)) as advance:
        reports = []
        for report in _reports(scenes.sources, workers, sensors, None if _is_quick(scenes.sources) else enough):
            reports.append(report)
            advance()
    result, split, seen = Survey(sensors, unread=len(scenes.sources) - len(reports)), scenes.split, set[str]()
    for report in sorted(reports):
        source = scenes.sources[report.position]
        result.report("Unreadable files", [report.error] if report.error else [])
        seen.update(report.passed_over, (entry.token for entry in report.entries))
        stamp = str(file_stamp(source.path))
        for entry in report.entries:
            if len(result.scenes) != split.max_scenes:
                result.scenes.setdefault(entry.token, Located(entry, source, stamp))
        for token, image in report.missing_images:
            if token in result.scenes:
                result.missing_images.setdefault(token, []).append(image)
    if not result.unread:
        _check_listed(result, scenes, seen)
    _check_maps(result)
    if not (result.scenes or result.problems):
        raise scenes.nothing_found()
    return result


def _is_quick(sources: Iterable[Source]) -> bool:
    """Quicker to read than to start workers."""
    return all(total < _QUICK_BYTES for total in itertools.accumulate(file_stamp(one.path)[0] for one in sources))


def _reports(sources: Sequence[Source], workers: Workers, sensors: Sensors, enough: Enough | None) -> Iterator[_Report]:
    """In rounds that double in size, if they may stop early."""
    first, entries = 0, list[Entry]()
    while first < len(sources) and not (enough and enough.is_among(entries)):
        part = sources[first : 2 * first + 1] if enough else sources
        pool = workers.pool(len(part) <= _FEW_SOURCES or _is_quick(part))
        for report in pool.stream(functools.partial(_inspect, sensors), _batches(part, first)):
            entries += report.entries
            yield report
        first += len(part)


def _batches(sources: Sequence[Source], first: int) -> list[list[tuple[int, Source]]]:
    batches: list[list[tuple[int, Source]]] = []
    size = _BATCH_BYTES
    for position, source in enumerate(sources, first):
        if size >= _BATCH_BYTES:
            batches.append([])
            size = 0
        batches[-1].append((position, source))
        size += file_stamp(source.path)[0]
    return batches


def _inspect(sensors: Sensors, batch: list[tuple[int, Source]], _: object) -> Iterator[_Report]:
    for position, source in batch:
        try:
            content = read_source(source)
        except DataError as error:
            yield _Report(position, error=str(error))
            continue
        missing = []
        for scene in content.scenes.values():
            for frames_ago, camera in itertools.product(range(sensors.history), cameras_of(sensors)):
                try:
                    scene.image(camera, frames_ago)
                except DataError as error:
                    missing.append((scene.token, str(error)))
        yield _Report(position, [Entry.of(scene) for scene in content.scenes.values()], content.passed_over, missing)


def _check_listed(result: Survey, scenes: SceneSet, seen: set[str]) -> None:
    split = scenes.split
    first_stage = {*(split.tokens or ()), *(token for group in split.groups for token in group.first_stage)} - seen
    grouped = (token for group in split.groups for pair in group.second_stage for token in pair)
    if first_stage or split.tokens is None:  # a listed log that holds none of the listed scenes is not needed
        found_logs = {source.path.stem for source in scenes.sources if source.path}
        result.report("Missing logs", sorted((split.log_names or set()) - found_logs))
    result.report("Missing scenes", sorted(first_stage))
    result.report("Missing synthetic scenes", sorted({*(split.synthetic_tokens or ()), *grouped} - seen))


def _check_maps(result: Survey) -> None:
    # Scenes without a future are only planned for, which takes no map.
    needed = {found.entry.map: found.source for found in result.scenes.values() if found.entry.future_steps}
    for name, source in needed.items():
        try:
            source.check_map(name)
        except DataError as error:
            result.report("Missing maps", [f"{name}: {error}"])
            result.scenes = {token: found for token, found in result.scenes.items() if found.entry.map != name}
