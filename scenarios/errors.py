"""Every error that simharness raises on purpose."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path


class SimharnessError(Exception):
    """A problem that the user can fix. The command line shows these without a traceback."""


class DataError(SimharnessError):
    """A file or folder is missing, damaged or not what it should be."""


class UnknownSceneError(SimharnessError, KeyError):
    """No scene has this token."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote the message


class PlanError(SimharnessError, ValueError):
    """A plan has the wrong shape or values."""


class SettingError(SimharnessError, ValueError):
    """An option is invalid, or does not fit the scene."""


class PolicyError(SimharnessError):
    """A policy cannot be loaded."""


class RunError(SimharnessError):
    """A run folder cannot be read or written."""


@contextlib.contextmanager
def expecting(path: Path | str, what: str) -> Iterator[None]:
    """Blame the file when its content turns out to have another structure."""
    try:
        yield
    except KeyError as error:
        raise DataError(f"{path}: not {what}: it has no {error}.") from error
    except (AttributeError, IndexError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise DataError(f"{path}: not {what}: {error}.") from error
