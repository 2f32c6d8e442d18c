"""Finds a policy by its name, and gives functions and classes one interface."""

import functools
import importlib
import importlib.metadata
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from simharness.agents.policy import Policy
from simharness.scenarios.errors import PolicyError

ENTRY_POINT_GROUP = "simharness.policies"
BUILT_IN = {
    "constant-velocity": "simharness.agents.planners.baselines:ConstantVelocity",
    "human": "simharness.agents.planners.baselines:Human",
    "pdm-closed": "simharness.agents.planners.baselines:PdmClosed",
    "vision": "simharness.agents.planners.vision.planner:Vision",
}


def absolute_name(name: str) -> str:
    """The same policy, named so that it is found from any folder."""
    where, _, member = name.rpartition(":")
    return f"{Path(where).expanduser().resolve()}:{member}" if where.endswith(".py") else name


def find_policy(name: str) -> Any:
    """Import the function or class, without constructing it."""
    where, _, member = BUILT_IN.get(name, name).rpartition(":")
    if not where:
        for entry_point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP, name=name):
            return find_policy(entry_point.value)
        raise PolicyError(
            f"There is no policy {name!r}. Give file.py:name, package.module:name, or one of: "
            f"{', '.join([*BUILT_IN, *importlib.metadata.entry_points(group=ENTRY_POINT_GROUP).names])}."
        )
    if where.endswith(".py") and not Path(where).is_file():
        raise PolicyError(f"{where}: no such policy file.")
    try:
        module = _import_file(Path(where)) if where.endswith(".py") else importlib.import_module(where)
    except Exception as error:
        raise PolicyError(f"Cannot import the policy {name}:\n{users_traceback(error)}") from error
    try:
        found = functools.reduce(getattr, member.split("."), module)
    except AttributeError as error:
        raise PolicyError(f"{where} has no {member!r}.") from error
    if not callable(found):
        raise PolicyError(f"The policy {name} is a {type(found).__name__}, not a function or a class.")
    return found


def make_policy(found: Any, arguments: Mapping[str, Any]) -> Any:
    """A class is constructed with the arguments; a function gets them at each call."""
    try:
        if not inspect.isclass(found):
            inspect.signature(found).bind_partial(**arguments)
            return functools.update_wrapper(functools.partial(found, **arguments), found) if arguments else found
        policy = found(**arguments)
    except Exception as error:
        raise PolicyError(f"Cannot set up the policy:\n{users_traceback(error)}") from error
    if not callable(policy):
        raise PolicyError(f"The policy class {found.__name__} needs a method __call__(self, obs).")
    return policy


def trait(policy: Any, name: str) -> Any:
    """A member of `Policy`, or its default if this policy does not have it."""
    return getattr(policy, name, getattr(Policy, name))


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
