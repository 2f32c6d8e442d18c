"""The decorators for compiled code, and its cache on disk.

Compiled code never allocates: callers pass in room for results. That spares it all reference counting.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import platformdirs
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of a structured array; compiled code reads its fields as attributes
Number: TypeAlias = Any  # a float, or outside kernels also an array of them
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_OWN_IMPORT = re.compile(rb"^from (simharness\.[\w.]+) import", re.MULTILINE)


def cache_folder() -> Path:
    """Where compiled kernels and downloaded split files are kept."""
    return Path(os.environ.get("SIMHARNESS_CACHE") or platformdirs.user_cache_dir("simharness"))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    folder = cache_folder() / "kernels" / source_digest(function.__module__)
    # Numba reads this setting while decorating, so other libraries' caches stay where they are.
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        compiled = numba.njit(nogil=True, **_OPTIONS)(function)
        if _is_writable(folder):
            compiled._cache = _ForgivingCache(function)  # what `cache=True` does
        return cast(Function, compiled)
    finally:
        numba.config.CACHE_DIR = users_folder


class _ForgivingCache(FunctionCache):
    """A damaged file or a full disk costs a compilation, not the run."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(OSError):
            try:
                return super().load_overload(sig, target_context)
            except (EOFError, pickle.UnpicklingError):
                self.flush()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(sig, data)


def rule(function: Function) -> Function:
    """Make a function callable from kernels. From Python it runs uncompiled."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inline_rule(function: Function) -> Function:
    """A rule so small and hot that the call would cost more than the work."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def view_rule(function: Function) -> Function:
    """A rule that returns a slice. Numba allows that only if the rule is copied into its caller."""
    return cast(Function, numba.njit(inline="always")(function))


def frozen(array: Array) -> Array:
    """The same array, read-only."""
    array.flags.writeable = False
    return array


@functools.cache
def source_digest(module: str) -> str:
    """A hash of all the source that a module's kernels can reach. Numba itself watches only the kernel's own file."""
    reached, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        if name not in reached:
            reached.add(name)
            waiting += [found.decode() for found in _OWN_IMPORT.findall(_source(name))]
    return hashlib.sha256(b"".join(_source(name) for name in sorted(reached))).hexdigest()[:16]


@functools.cache
def _source(module: str) -> bytes:
    spec = find_spec(module)
    assert spec is not None and spec.origin is not None, module
    return Path(spec.origin).read_bytes()


@functools.cache
def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


class _CompileNotice(event.Listener):
    """Explains the pause at first use."""

    shown = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.shown and compilation.data["dispatcher"].py_func.__module__.startswith("simharness."):
            self.shown = True
            print(f"Compiling kernels, for up to a minute. They are kept in {cache_folder()}.", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
