"""Which files a policy is made of, so that a run is never resumed with another policy of the same name."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import site
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

_CACHE_FILES = (".pyc", ".nbi", ".nbc")  # Python's and Numba's
_watchers: list[tuple[set[str], set[str]]] = []  # the paths opened for reading, and for writing


def file_digest(path: str | Path) -> str | None:
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    except OSError:
        return None
    return digest.hexdigest()


def digests(paths: Iterable[str]) -> dict[str, str | None]:
    return {path: file_digest(path) for path in sorted(paths)}


@contextlib.contextmanager
def noting_files(found: set[str]) -> Iterator[None]:
    """Add to `found` the user's files that are imported or read meanwhile: code, configuration and checkpoints."""
    _install_hook()
    modules, (read, written) = set(sys.modules), (set[str](), set[str]())
    _watchers.append((read, written))
    try:
        yield
    finally:
        _watchers.pop()
    imported = [sys.modules[name] for name in set(sys.modules) - modules if not name.startswith("simharness.")]
    read.update(path for module in imported if (path := getattr(module, "__dict__", {}).get("__file__")))
    libraries = [sys.prefix, sys.base_prefix, site.getusersitepackages()]
    system = tuple(
        os.path.join(folder, "") for folder in [*libraries, "/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share"]
    )
    for path in map(os.path.abspath, read - written):
        if os.path.isfile(path) and not path.startswith(system) and not path.endswith(_CACHE_FILES):
            found.add(path)


@functools.cache
def _install_hook() -> None:
    def note(event: str, details: tuple[Any, ...]) -> None:
        if _watchers and event == "open" and not isinstance(details[0], int):
            _watchers[-1][bool(details[2] & (os.O_WRONLY | os.O_RDWR))].add(os.fsdecode(details[0]))

    sys.addaudithook(note)
