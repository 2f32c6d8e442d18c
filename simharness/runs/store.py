"""The run folder. Results are written as they come, and a kill at any moment leaves a folder that resumes."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import pyarrow as pa
import pyarrow.parquet as pq

from simharness.runs.rows import Row
from simharness.runs.tables import MOTION_COLUMNS, ROW_SCHEMA, with_columns
from simharness.scenarios.errors import DataError, RunError
from simharness.scenarios.files import read_versioned_json, replacing, write_json

FORMAT_VERSION = 1
SUMMARY, SCENES, ROLLOUTS, GROUPS, DEVKIT_CSV = (
    "summary.json", "scenes.parquet", "rollouts.parquet", "groups.parquet", "navsim.csv"
)  # fmt: skip
CONTINUATION = "continuation"  # the `kind` in the summary of such a run
REPORT, SAMPLES = "report.html", "rollouts"
_PARTS, _LOCK = "parts", ".lock"
_WRITE_EVERY_S = 0.5
_UNFINISHED = {"finished": False, "complete": False}


def read_summary(folder: Path) -> dict[str, Any]:
    return read_versioned_json(folder / SUMMARY, "a simharness run", FORMAT_VERSION)


def read_finished(folder: Path) -> tuple[dict[str, Any], pa.Table]:
    """The summary, and the scenes with their plans and rollouts."""
    summary = read_finished_summary(folder)
    if summary.get("kind") == CONTINUATION:
        raise RunError(f"{folder} is a run of `simharness continue`, and this needs one of `simharness eval`.")
    return summary, _read_joined(folder)


def read_finished_summary(folder: Path) -> dict[str, Any]:
    summary = read_summary(folder)
    if not summary.get("finished"):
        command = "continue" if summary.get("kind") == CONTINUATION else "eval"
        raise RunError(f"{folder}: the run has not finished. Its `simharness {command}` command resumes it.")
    return summary


def read_table(path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            return file.read()
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"{path} cannot be read: {error}") from error


def write_table(path: Path, table: pa.Table) -> None:
    with replacing(path) as temporary:
        pq.write_table(table, temporary, use_dictionary=False, write_statistics=False)


def _read_joined(folder: Path) -> pa.Table:
    scenes, motions = read_table(folder / SCENES), read_table(folder / ROLLOUTS)
    if scenes["token"] != motions["token"]:
        raise DataError(f"{folder}: {SCENES} and {ROLLOUTS} hold different scenes.")
    return with_columns(scenes, {name: motions[name] for name in MOTION_COLUMNS})


@contextlib.contextmanager
def open_for_writing(folder: Path, schema: pa.Schema = ROW_SCHEMA) -> Iterator["RunWriter"]:
    if folder.is_dir() and not (folder / SUMMARY).exists() and any(folder.glob("[!.]*")):
        raise RunError(f"{folder} holds other files and is not a simharness run. Choose a new or empty folder.")
    lock = filelock.FileLock(folder / _LOCK, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise RunError(f"Another process is writing to {folder}.") from error
    except OSError as error:
        raise RunError(f"Cannot write to {folder}: {error.strerror}.") from error
    writer = RunWriter(folder, schema)
    try:
        yield writer
    finally:
        try:
            writer.flush()
        finally:
            lock.release()


class RunWriter:
    """While a run is unfinished, its rows are in `parts/`. Of several rows for one scene, the last counts."""

    def __init__(self, folder: Path, schema: pa.Schema) -> None:
        self.folder, self._schema = folder, schema
        self._motions = [name for name in MOTION_COLUMNS if name in schema.names]  # they get a file of their own
        self._tables: list[pa.Table] = []
        self._unwritten: list[Row] = []
        self._written_at = 0.0
        self.about: dict[str, Any] = {}

    def earlier_summary(self) -> dict[str, Any] | None:
        return read_summary(self.folder) if (self.folder / SUMMARY).exists() else None

    def holds_results(self) -> bool:
        return any(False in table["failed"].to_pylist() for table in self._stored_tables())

    def clear(self) -> None:
        """Until `begin`, what is left is still the earlier run, unfinished."""
        earlier = read_summary(self.folder)
        write_json(self.folder / SUMMARY, earlier | _UNFINISHED)
        for name in (_PARTS, SAMPLES) if earlier.get("kind") == CONTINUATION else (_PARTS,):
            if (self.folder / name).exists():
                shutil.rmtree(self.folder / name)
        (self.folder / REPORT).unlink(missing_ok=True)

    def begin(self, about: dict[str, Any]) -> None:
        """Take up the rows that are already here, and mark the run as unfinished."""
        self._tables = [self._conformed(table) for table in self._stored_tables()]
        if (self.earlier_summary() or {}).get("finished"):
            shutil.rmtree(self.folder / _PARTS, ignore_errors=True)
            write_table(self._part(1), self._tables[0])
        self.describe(about)
        for name in SCENES, ROLLOUTS, GROUPS, DEVKIT_CSV:
            (self.folder / name).unlink(missing_ok=True)

    def describe(self, about: dict[str, Any]) -> None:
        """Add to the part of the summary that says which run this is."""
        self.about |= about
        write_json(self.folder / SUMMARY, _UNFINISHED | self.about)

    def add(self, row: Row) -> None:
        self._unwritten.append(row)
        if time.monotonic() - self._written_at >= _WRITE_EVERY_S:
            self.flush()

    def flush(self) -> None:
        if self._unwritten:
            rows, self._unwritten = self._unwritten, []
            self._tables.append(pa.Table.from_pylist(rows, self._schema))
            write_table(self._part(len(self._tables)), self._tables[-1])
            self._written_at = time.monotonic()

    def rows(self, tokens: list[str]) -> pa.Table:
        """The rows that exist for these scenes, in that order."""
        self.flush()
        table = pa.concat_tables([self._schema.empty_table(), *self._tables])
        position = {token: index for index, token in enumerate(table["token"].to_pylist())}
        return table.take(pa.array([position[token] for token in tokens if token in position], pa.int64()))

    def finish(self, scenes: pa.Table, summary: dict[str, Any]) -> None:
        if self._motions:
            write_table(self.folder / ROLLOUTS, scenes.select(["token", *self._motions]))
        write_table(self.folder / SCENES, scenes.drop_columns(self._motions))
        write_json(self.folder / SUMMARY, summary | self.about)
        shutil.rmtree(self.folder / _PARTS, ignore_errors=True)

    def _stored_tables(self) -> list[pa.Table]:
        if (self.earlier_summary() or {}).get("finished"):
            return [_read_joined(self.folder) if self._motions else read_table(self.folder / SCENES)]
        return [read_table(path) for path in sorted(self.folder.glob(f"{_PARTS}/[!.]*"))]

    def _conformed(self, table: pa.Table) -> pa.Table:
        """Stored rows with today's columns. Those that were added since are null."""
        added = {new.name: pa.nulls(len(table), new.type) for new in self._schema if new.name not in table.column_names}
        return with_columns(table, added).select(self._schema.names).cast(self._schema)

    def _part(self, number: int) -> Path:
        return self.folder / _PARTS / f"{number:08}.parquet"
