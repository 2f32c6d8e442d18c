"""The arrays of a label folder, one for each score. A kill at any moment leaves files that resume.

An array has its name only while every row has been written, so that nobody trains on a row that was never scored.
"""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from simharness.scenarios.errors import RunError
from simharness.scenarios.files import replacing
from simharness.scenarios.kernels import Array

_STAMPS = ".stamps.npy"
_SAVE_EVERY_S = 2.0
NOT_DONE = 0


def save_array(path: Path, array: Array) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.save(file, array)


class LabelArrays:
    """`stamps` say, for each scene, from which version of its file the stored rows come."""

    def __init__(self, folder: Path, shape: tuple[int, int], dtypes: Mapping[str, Any]) -> None:
        self._folder, self._shape, self._dtypes = folder, shape, dtypes
        self._offsets: dict[str, int] = {}
        self._saved_at = time.monotonic()
        self.stamps = np.full(shape[0], NOT_DONE, np.uint64)
        with contextlib.suppress(OSError, ValueError, EOFError):  # whatever is missing or damaged is scored again
            if all(map(self._is_whole, dtypes)):
                self.stamps[:] = np.load(folder / _STAMPS)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        with self._blamed_on_disk():
            self._refuse_small_disk()
            save_array(self._folder / _STAMPS, self.stamps)
            for name, dtype in self._dtypes.items():
                if self._finished(name).exists():
                    self._finished(name).replace(self._unfinished(name))
                mode = "r+" if self.stamps.any() else "w+"
                self._offsets[name] = np.lib.format.open_memmap(self._unfinished(name), mode, dtype, self._shape).offset
        try:
            yield
        finally:
            self._save()
        with self._blamed_on_disk():
            for name in self._dtypes:
                self._unfinished(name).replace(self._finished(name))

    def write(self, scene: int, rows: Mapping[str, Array] | None, stamp: int) -> None:
        """Without rows, the scene has failed: it gets NaN, and is tried again next time."""
        self.stamps[scene] = NOT_DONE
        for name, dtype in self._dtypes.items():
            row = np.full(self._shape[1], np.nan, dtype) if rows is None else rows[name].astype(dtype)
            # Not through a memory map, where a full disk would kill the process.
            with self._blamed_on_disk(), self._unfinished(name).open("rb+") as file:
                file.seek(self._offsets[name] + scene * row.nbytes)
                file.write(row.tobytes())
        self.stamps[scene] = NOT_DONE if rows is None else stamp
        if time.monotonic() - self._saved_at > _SAVE_EVERY_S:
            self._save()

    @property
    def are_named(self) -> bool:
        return all(self._finished(name).exists() for name in self._dtypes)

    def _save(self) -> None:
        for name in self._dtypes:
            with self._blamed_on_disk(), self._unfinished(name).open("rb+") as file:
                os.fsync(file.fileno())
        save_array(self._folder / _STAMPS, self.stamps)
        self._saved_at = time.monotonic()

    def _is_whole(self, name: str) -> bool:
        path = self._finished(name) if self._finished(name).exists() else self._unfinished(name)
        stored = np.load(path, mmap_mode="r")
        return (stored.shape, stored.dtype) == (self._shape, self._dtypes[name])

    def _refuse_small_disk(self) -> None:
        row_bytes = self._shape[1] * sum(np.dtype(dtype).itemsize for dtype in self._dtypes.values())
        needed, free = int((self.stamps == NOT_DONE).sum()) * row_bytes, shutil.disk_usage(self._folder).free
        if needed > free:
            raise RunError(f"The labels need {needed / 1e9:.1f} GB more, and {self._folder} has {free / 1e9:.1f} GB.")

    def _finished(self, name: str) -> Path:
        return self._folder / f"{name}.npy"

    def _unfinished(self, name: str) -> Path:
        return self._folder / f"{name}.unfinished"

    @contextlib.contextmanager
    def _blamed_on_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(f"Cannot write to {self._folder}: {error.strerror}. The same command resumes.") from error
