"""One scene's samples as a NumPy archive."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from simharness.continuation.futures import Futures
from simharness.runs.store import SAMPLES
from simharness.scenarios.clip import POSE_FIELDS
from simharness.scenarios.errors import DataError, expecting
from simharness.scenarios.files import replacing
from simharness.scenarios.kernels import Array

_LARGEST_BYTES = 2**31  # unpacked; 32 samples of 128 agents take 5 MB


def path_in_run(run: Path, token: str) -> Path:
    return run / SAMPLES / f"{quote(token, safe='')}.npz"


def write_npz(path: Path, token: str, ids: Array, futures: Futures) -> None:
    poses: dict[str, Any] = dict(zip(POSE_FIELDS, np.moveaxis(futures.states, -1, 0).copy()))
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, scenario_id=token, object_id=ids, probability=futures.probability, **poses)


def scenario_in_npz(path: Path) -> str:
    """Its entry `scenario_id`, or else its name up to the first dot."""
    with _opened(path) as archive:
        if "scenario_id" not in archive:
            return path.name.partition(".")[0]
        return str(archive["scenario_id"].astype(str).item())


def read_npz(path: Path) -> tuple[Array, Array, Array | None]:
    """Ids, states and probabilities, unchecked."""
    with _opened(path) as archive:
        if missing := [name for name in ("object_id", *POSE_FIELDS) if name not in archive]:
            raise ValueError(f"it has no {', '.join(missing)}, only {', '.join(archive) or 'nothing'}")
        parts = {name: archive[name] for name in POSE_FIELDS}
        if len({part.shape for part in parts.values()}) > 1:
            raise ValueError(", ".join(f"{name} has shape {part.shape}" for name, part in parts.items()))
        return archive["object_id"], np.stack(list(parts.values()), axis=-1), archive.get("probability")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with expecting(path, "an archive of rollouts"), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            assert archive.zip is not None
            if sum(member.file_size for member in archive.zip.infolist()) > _LARGEST_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {_LARGEST_BYTES} bytes")
            yield archive
    except (OSError, EOFError, MemoryError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{path} cannot be read as an npz file: {error}.") from error
