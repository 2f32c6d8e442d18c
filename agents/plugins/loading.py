"""Finds a policy by its name."""

import functools
import importlib
import importlib.metadata
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from simharness.scenarios.errors import PolicyError

ENTRY_POINT_GROUP = "simharness.policies"
BUILT_IN = {
    "constant-velocity": "simharness.agents.planners.baselines:ConstantVelocity",
    "human": "simharness.agents.planners.baselines:Human",
    "pdm-closed": "simharness.agents.planners.baselines:PdmClosed",
    "vision": "simharness.agents.planners.vision.planner:Vision",
}


def is_hydra_file(name: Any) -> bool:
    return isinstance(name, str) and name.endswith((".yaml", ".yml"))


def absolute_name(name: str) -> str:
    """The same policy, named so that it is found from any folder or interpreter."""
    where, _, member = name.rpartition(":")
    if is_hydra_file(name) or where.endswith(".py"):
        path = Path(name if is_hydra_file(name) else where).expanduser().resolve()
        if not path.is_file():
            raise PolicyError(f"{path}: no such policy file.")
        return str(path) if is_hydra_file(name) else f"{path}:{member}"
    if where or name in BUILT_IN:
        return name
    installed = importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)
    if name in installed.names:
        return installed[name].value
    raise PolicyError(
        f"There is no policy {name!r}. Give file.py:name, package.module:name, an agent's YAML file, or one of: "
        f"{', '.join([*BUILT_IN, *sorted(installed.names)])}."
    )


def find_policy(name: str) -> Any:
    """Import the function or class of an absolute name, without constructing it."""
    where, _, member = BUILT_IN.get(name, name).rpartition(":")
    module = _import_file(Path(where)) if where.endswith(".py") else importlib.import_module(where)
    try:
        return functools.reduce(getattr, member.split("."), module)
    except AttributeError as error:
        raise PolicyError(f"{where} has no {member!r}.") from error


def users_traceback(error: BaseException) -> str:
    """Without the frames of the harness that lead up to the user's code."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(("simharness", "importlib")):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


def _import_file(path: Path) -> ModuleType:
    """As Python would run the file: its neighbours can be imported."""
    name = f"_policy_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    # Compiled from source, since Python's bytecode cache misses an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
