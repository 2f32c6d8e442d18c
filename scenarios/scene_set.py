"""A lazy collection of scenes, read from sources such as log files."""

import functools
import os
import stat
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from simharness.scenarios.errors import DataError, UnknownSceneError
from simharness.scenarios.scene import Log, Scene
from simharness.scenarios.shelf import Shelf
from simharness.scenarios.split import Split

CLIP_BYTES = 4 * 2**20  # what a clip with its map counts for


class Content(NamedTuple):
    scenes: Mapping[str, Scene]
    passed_over: Sequence[str] = ()  # tokens that the split lists but its own rules exclude
    kept_bytes: int | None = None  # what it counts for in memory; by default the size of its file


class Source(Hashable, Protocol):
    """Something that is read as a whole. Sources are small values that travel to workers."""

    @property
    def path(self) -> Path | None: ...

    def read(self) -> Content: ...

    def check_map(self, name: str) -> None:
        """Raise a DataError if that map is missing, without reading it."""


class Entry(NamedTuple):
    """What is known of a scene without its source in memory."""

    token: str
    log: str
    map: str
    time_us: int
    synthetic: bool
    future_steps: int

    @classmethod
    def of(cls, scene: Scene) -> "Entry":
        return cls(scene.token, scene.log.name, scene.log.map_name, scene.time_us, scene.synthetic, scene.future_steps)


def file_stamp(path: Path | None) -> tuple[int, int]:
    """A file's size and time of change; zeros where there is no file."""
    try:
        status = os.stat(path or "")
    except OSError:
        return 0, 0
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else (0, 0)


_recent = Shelf[Content](64)


def read_source(source: Source) -> Content:
    size, changed = file_stamp(source.path)
    return _recent.get((source, size, changed), lambda: _read(source), lambda content: content.kept_bytes or size)


def _read(source: Source) -> Content:
    content = source.read()
    for token, scene in content.scenes.items():
        if not scene.log.ways_to_read:
            scene.log.ways_to_read.append(functools.partial(_log_of, source, token))
    return content


def _log_of(source: Source, token: str) -> Log:
    return read_source(source).scenes[token].log


class SceneSet(Mapping[str, Scene]):
    """Scenes by token. A look-up reads sources until it finds the token; counting or listing reads them all."""

    def __init__(
        self,
        sources: Sequence[Source],
        split: Split,
        origin: Mapping[str, str | None],
        generated: bool = False,
        named: Mapping[str, Source] | None = None,
    ) -> None:
        self.sources, self.split = sources, split
        self.origin = origin  # the arguments with which `open_scenes` gives these scenes again, from any folder
        self.where = (origin["data"] or "the demo scenes") + (f" (split {split.name})" if origin["split"] else "")
        self.generated = generated  # such scenes have no recorded images, so their cameras are rendered
        self._named = named or {}  # the sources whose token is known without reading them
        self._found: dict[str, tuple[Entry, Source]] = {}
        self._scanned = 0

    def __getitem__(self, token: str) -> Scene:
        if token in self._named:
            return read_source(self._named[token]).scenes[token]
        self._scan(until=token)
        if token not in self._found:
            raise UnknownSceneError(f"No scene {token!r} in {self.where}.")
        return read_source(self._found[token][1]).scenes[token]

    def __iter__(self) -> Iterator[str]:
        return (entry.token for entry in self.entries())

    def __len__(self) -> int:
        self._scan()
        return len(self._found)

    def __repr__(self) -> str:
        return f"SceneSet({self.where})"

    def entries(self) -> Iterable[Entry]:
        self._scan()
        return [entry for entry, _ in self._found.values()]

    def nothing_found(self) -> DataError:
        if self.split.tokens and not self.sources:
            return DataError(f"No scenes in {self.where}: it has none of the {len(self.split.tokens)} that are listed.")
        return DataError(
            f"No scenes in {self.where}: none of its {len(self.sources)} files holds a scene that the split selects, "
            f"with a route, {self.split.history_frames} frames of history and {self.split.future_frames} of future."
        )

    def _scan(self, until: str | None = None) -> None:
        while until not in self._found and (position := self._scanned) < len(self.sources):
            source = self.sources[position]
            for token, scene in read_source(source).scenes.items():
                if len(self._found) != self.split.max_scenes:
                    self._found.setdefault(token, (Entry.of(scene), source))
            self._scanned = position + 1
        if not self._found:
            raise self.nothing_found()
