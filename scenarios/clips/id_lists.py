"""A split of Argoverse 2 or Waymo: a text file with one scenario id on each line."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from simharness.scenarios.errors import DataError
from simharness.scenarios.scene_set import file_stamp

_LARGEST_FILE_BYTES = 64 * 2**20  # Waymo's training set would take 8 MB
_ID = re.compile(r"[\w-]+", re.ASCII)


class IdList(NamedTuple):
    """Small, so that it can travel with every source."""

    path: Path
    stamp: tuple[int, int]

    @property
    def ids(self) -> frozenset[str]:
        return _read(self)


def open_id_list(path: Path) -> IdList:
    if not path.is_file():
        raise DataError(
            f"{path}: no such file. For this data set, a split is a file with one scenario id on each line."
        )
    return IdList(path.absolute(), file_stamp(path))


@functools.lru_cache(maxsize=4)
def _read(id_list: IdList) -> frozenset[str]:
    path, (size, _) = id_list
    if size > _LARGEST_FILE_BYTES:
        raise DataError(f"{path} has {size} bytes, above the limit of {_LARGEST_FILE_BYTES} for a list of ids.")
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8, with one scenario id on each line.") from error
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error
    ids = {number: line.partition("#")[0].strip() for number, line in enumerate(lines, 1)}
    for number, name in ids.items():
        if name and not _ID.fullmatch(name):
            raise DataError(
                f"{path}, line {number}: {name[:60]!r} is not a scenario id. Give one id on each line, as UTF-8 text; "
                "a spreadsheet may have turned it into a number."
            )
    if not any(ids.values()):
        raise DataError(f"{path} lists no scenario ids.")
    return frozenset(filter(None, ids.values()))
