"""Keeps Python's collector from searching, again and again, objects that are no garbage."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For work that makes many objects and no cycles, such as loading a pickle."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


@contextlib.contextmanager
def collecting_only_new_objects() -> Iterator[None]:
    """Numba and torch hold half a million objects, which each full collection would go through."""
    was_frozen = gc.get_freeze_count() > 0  # then the caller sees to it
    if not was_frozen:
        gc.freeze()
    try:
        yield
    finally:
        if not was_frozen:
            gc.unfreeze()
