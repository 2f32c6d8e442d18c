"""Writing files so that a reader, or a crash, never finds half of one."""

import contextlib
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from simharness.scenarios.errors import DataError, RunError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which takes the place of `path` once it is written."""
    temporary = path.with_name(f".{path.name}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def to_json(content: Any) -> str:
    """Strict JSON: NaN becomes null."""
    return json.dumps(_without_nan(content), indent=2, allow_nan=False)


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as temporary:
        temporary.write_text(to_json(content) + "\n", "utf-8")


def read_versioned_json(path: Path, what: str, newest: int) -> dict[str, Any]:
    """A stored object with a `format_version`."""
    try:
        content = json.loads(path.read_bytes())
        refuse_newer(path, content["format_version"], newest)
    except OSError as error:
        raise DataError(f"{path.parent} is not {what}: {path.name}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(f"{path} is damaged, or not from {what}: {error!r}.") from error
    return dict(content)


def refuse_newer(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise DataError(f"{path} has format version {version}; this simharness reads up to {newest}. Upgrade it.")


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise RunError(f"{path} exists. Choose another --out.")


def _without_nan(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: _without_nan(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_without_nan(value) for value in content]
    return None if isinstance(content, float) and not math.isfinite(content) else content
