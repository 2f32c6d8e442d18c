"""Finds and parses NAVSIM's split and scene-filter YAML files."""

import difflib
import os
from pathlib import Path
from typing import Any

import yaml

from simharness.scenarios.clock import HISTORY_FRAMES
from simharness.scenarios.errors import DataError
from simharness.scenarios.navsim.split_download import OFFICIAL_SPLITS, SPLITS_IN_DEVKIT, download_split
from simharness.scenarios.split import Group, Split

_SHORT_NAMES = {"navhard": "navhard_two_stage", "warmup": "warmup_two_stage"}
_SPLIT_KEYS = ("defaults", "data_split", "scene_filter", "reactive_all_mapping")
_UNUSED_SPLIT_KEYS = ("two_stage_mapping", "non_reactive_all_mapping")
_FILTER_KEYS = (
    *("num_history_frames", "num_future_frames", "frame_interval", "has_route", "max_scenes", "log_names", "tokens"),
    *("include_synthetic_scenes", "synthetic_scene_tokens", "reactive_synthetic_initial_tokens"),
)
_UNUSED_FILTER_KEYS = ("_target_", "_convert_", "all_mapping", "non_reactive_synthetic_initial_tokens")
_NULLS = ("", "~", "null", "Null", "NULL")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_DEFAULT_FUTURE_FRAMES = 10
_LARGEST_FILE_BYTES = 64 * 2**20  # navtrain's takes 2.4 MB


def find_split(split: str | os.PathLike[str], data: Path) -> Path:
    """A path as it is; a name in `data/splits`, else in the devkit's checkout, else downloaded."""
    if Path(split).is_file():
        return Path(split)
    if Path(split).suffix in (".yaml", ".yml") or len(Path(split).parts) != 1:
        raise DataError(f"{split}: no such split file.")
    name = _SHORT_NAMES.get(str(split), str(split))
    if (local := data / "splits" / f"{name}.yaml").is_file():
        return local
    if devkit := os.environ.get("NAVSIM_DEVKIT_ROOT"):
        if not (path := Path(devkit, SPLITS_IN_DEVKIT, f"{name}.yaml")).is_file():
            raise DataError(f"No split {name!r}: neither {local} nor {path} (from NAVSIM_DEVKIT_ROOT) exists.")
        return path
    if name not in OFFICIAL_SPLITS:
        known = ", ".join(sorted([*_SHORT_NAMES, *OFFICIAL_SPLITS, *(p.stem for p in local.parent.glob("*.yaml"))]))
        raise DataError(f"No split {name!r}: {local} does not exist. Give a YAML file or one of: {known}.")
    return download_split(name)


def read_split(path: Path) -> Split:
    """From a split file, whose scene filter lies in `scene_filter/` beside it, or from a scene filter alone."""
    outer = _Fields(path, _load(path))
    if not any(key in outer.values for key in _SPLIT_KEYS):
        outer, inner = _Fields(path, {}), outer
    else:
        inner = _scene_filter(outer)
    outer.allow_only(_SPLIT_KEYS + _UNUSED_SPLIT_KEYS)
    inner.allow_only(_FILTER_KEYS + _UNUSED_FILTER_KEYS)
    history = inner.number("num_history_frames", HISTORY_FRAMES) or HISTORY_FRAMES
    future = inner.number("num_future_frames", 0)
    future = _DEFAULT_FUTURE_FRAMES if future is None else future
    synthetic: frozenset[str] | None = frozenset()
    if inner.flag("include_synthetic_scenes", False):
        synthetic = inner.names("reactive_synthetic_initial_tokens") or inner.names("synthetic_scene_tokens")
    return Split(
        name=path.stem,
        folder=outer.text("data_split"),
        history_frames=history,
        future_frames=future,
        frame_interval=inner.number("frame_interval", 1) or history + future,
        needs_route=inner.flag("has_route", True),
        max_scenes=inner.number("max_scenes", 1),
        log_names=inner.names("log_names"),
        tokens=inner.names("tokens"),
        synthetic_tokens=synthetic,
        groups=_groups(outer),
    )


class _Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    """Keeps every value as text, so a token such as 1234e56789012345 never becomes a number."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"`{repeated[0]}` is there twice.")  # PyYAML would drop the first in silence
        return super().construct_mapping(node, deep)


def _load(path: Path) -> Any:
    try:
        if path.stat().st_size > _LARGEST_FILE_BYTES:
            raise DataError(f"{path}: a split file may take at most {_LARGEST_FILE_BYTES >> 20} MiB.")
        with path.open("rb") as file:
            return yaml.load(file, _Loader)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise DataError(f"{path}: not valid YAML in UTF-8 or UTF-16: {' '.join(str(error).split())}") from error


class _Fields:
    """A YAML mapping whose values are checked as they are taken."""

    def __init__(self, path: Path, content: Any) -> None:
        if not isinstance(content, dict):
            raise DataError(f"{path}: not a NAVSIM split or scene filter: expected keys such as `tokens:`.")
        self.path, self.values = path, {key: None if value in _NULLS else value for key, value in content.items()}

    def refusal(self, key: str, expected: str) -> DataError:
        return DataError(f"{self.path}: `{key}` must be {expected}, not {str(self.values[key])[:60]!r}.")

    def allow_only(self, keys: tuple[str, ...]) -> None:
        for key in self.values:
            if key not in keys:
                guess = "".join(f" Did you mean `{match}`?" for match in difflib.get_close_matches(key, keys, 1))
                raise DataError(f"{self.path}: unknown key `{key}`.{guess}")

    def text(self, key: str) -> str | None:
        value = self.values.get(key)
        if value is not None and not isinstance(value, str):
            raise self.refusal(key, "a single value")
        return value

    def number(self, key: str, least: int) -> int | None:
        text = self.text(key)
        if text is not None and not (text.isdecimal() and int(text) >= least):
            raise self.refusal(key, f"a whole number from {least}")
        return None if text is None else int(text)

    def flag(self, key: str, default: bool) -> bool:
        text = self.text(key)
        if text is not None and text.lower() not in _FLAGS:
            raise self.refusal(key, "true or false")
        return default if text is None else _FLAGS[text.lower()]

    def names(self, key: str) -> frozenset[str] | None:
        names = self.values.get(key)
        if names is not None and not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise self.refusal(key, "a list with one `- name` on each line")
        return None if names is None else frozenset(name.strip() for name in names) - {""}


def _scene_filter(split: _Fields) -> _Fields:
    """The filter that `defaults` names, with the split's own `scene_filter` keys laid over it as Hydra does."""
    defaults = split.values.get("defaults") or []
    names = [entry["scene_filter"] for entry in defaults if isinstance(entry, dict) and "scene_filter" in entry]
    overrides = split.values.get("scene_filter") or {}
    if not (names or overrides):
        raise DataError(f"{split.path}: names no scene filter; expected `defaults:` with `- scene_filter: NAME`.")
    path = split.path.parent / "scene_filter" / f"{names[0]}.yaml" if names else split.path
    fields = _Fields(path, _load(path) if names else {})
    fields.values |= _Fields(split.path, overrides).values
    return fields


def _groups(split: _Fields) -> tuple[Group, ...]:
    def pair(tokens: Any) -> tuple[str, str]:
        now, before = tokens if isinstance(tokens, list) else []
        return now.strip(), before.strip()

    try:
        rows = split.values.get("reactive_all_mapping") or []
        return tuple(Group(pair([now, before]), tuple(map(pair, pairs))) for now, before, pairs in rows)
    except (AttributeError, ValueError) as error:
        raise split.refusal("reactive_all_mapping", "a list of [token, previous token, list of pairs]") from error
