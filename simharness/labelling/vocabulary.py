"""Reads a vocabulary of plans."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simharness.agents.plugins.fingerprints import file_digest
from simharness.agents.plugins.plan_checks import checked_plans
from simharness.scenarios.errors import DataError, PlanError
from simharness.scenarios.kernels import Array

MOST_PLANS = 65_536  # the largest published vocabulary has 16,384


class Vocabulary(NamedTuple):
    """A small value that travels to workers, which read the file themselves."""

    path: Path
    digest: str | None

    @classmethod
    def at(cls, path: Path) -> "Vocabulary":
        return cls(path, file_digest(path))

    @property
    def plans(self) -> Array:
        return _read(self)


@functools.lru_cache(maxsize=1)
def _read(vocabulary: Vocabulary) -> Array:
    path = vocabulary.path
    try:
        stored = np.lib.format.open_memmap(path, "r")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}.") from error
    except Exception as error:  # NumPy parses the header as Python, which raises almost anything
        raise DataError(f"{path}: not an array of plans as `numpy.save` writes it: {error}") from error
    if stored.ndim == 3 and not 0 < len(stored) <= MOST_PLANS:
        raise DataError(f"{path} holds {len(stored)} plans. A vocabulary has from 1 to {MOST_PLANS}.")
    try:
        plans = checked_plans(stored)
    except PlanError as error:
        raise DataError(f"{path}: {error}") from error
    if file_digest(path) != vocabulary.digest:
        raise DataError(f"{path} has changed since the labelling began.")
    return plans
