"""Finds a plug-in, such as a policy, by its name."""

import difflib
import functools
import importlib
import importlib.metadata
import importlib.util
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from simharness.scenarios.errors import PolicyError, SimharnessError

BUILT_IN = {
    "constant-velocity": "simharness.agents.planners.baselines:ConstantVelocity",
    "human": "simharness.agents.planners.baselines:Human",
    "pdm-closed": "simharness.agents.planners.baselines:PdmClosed",
    "vision": "simharness.agents.planners.vision.planner:Vision",
}


class PlugInKind(NamedTuple):
    noun: str  # in messages, and in the names of its options
    entry_point_group: str
    built_in: Mapping[str, str]
    error: type[SimharnessError] = PolicyError


POLICIES = PlugInKind("policy", "simharness.policies", BUILT_IN)


def is_hydra_file(name: Any) -> bool:
    return isinstance(name, str) and name.endswith((".yaml", ".yml"))


def absolute_name(name: str, kind: PlugInKind = POLICIES) -> str:
    """The same plug-in, named so that it is found from any folder or interpreter."""
    where, _, member = name.rpartition(":")
    is_agent = kind == POLICIES and is_hydra_file(name)
    if is_agent or where.endswith(".py"):
        path = Path(name if is_agent else where).expanduser().resolve()
        if not path.is_file():
            raise kind.error(f"{path}: no such {kind.noun} file.")
        return str(path) if is_agent else f"{path}:{member}"
    if where or name in kind.built_in:
        return name
    installed = importlib.metadata.entry_points(group=kind.entry_point_group)
    if name in installed.names:
        return installed[name].value
    forms = "file.py:name, package.module:name, " + "an agent's YAML file, " * (kind == POLICIES)
    names = ", ".join([*kind.built_in, *sorted(installed.names)])
    raise kind.error(f"There is no {kind.noun} {name!r}. Give {forms}or one of: {names}.")


def find_plug_in(name: str, kind: PlugInKind = POLICIES) -> Any:
    """Import the function or class of an absolute name, without constructing it."""
    where, _, member = kind.built_in.get(name, name).rpartition(":")
    module = _import_file(Path(where), kind) if where.endswith(".py") else importlib.import_module(where)
    try:
        return functools.reduce(getattr, member.split("."), module)
    except AttributeError as error:
        guess = "".join(f" Did you mean {match!r}?" for match in difflib.get_close_matches(member, dir(module), 1))
        raise kind.error(f"{where} has no {member!r}.{guess}") from error


def users_traceback(error: BaseException) -> str:
    """Without the frames of the harness that lead up to the user's code."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(("simharness", "importlib")):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


def _import_file(path: Path, kind: PlugInKind) -> ModuleType:
    """As Python would run the file: its neighbours can be imported."""
    name = f"_{kind.noun.replace(' ', '_')}_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    try:
        # Compiled from source, since Python's bytecode cache misses an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except ImportError as error:
        if "no known parent package" not in str(error):
            raise
        form = f"{path.parent.name}.{path.stem}:NAME"
        raise kind.error(f"{path} has a relative import. Name it by its package, such as {form}.") from error
    return module
