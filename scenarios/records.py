"""Copies of structured arrays. NumPy copies records field by field, and bytes many times quicker."""

from collections.abc import Iterable

import numpy as np

from simharness.scenarios.kernels import Array


def joined(arrays: Iterable[Array], dtype: np.dtype) -> Array:
    """Contiguous arrays, one after the other, as a flat array."""
    return np.frombuffer(bytearray().join([array.view(np.uint8).data for array in arrays]), dtype)


def copy_into(target: Array, source: Array) -> None:
    """`target[:] = source`, where the last axis of each is contiguous."""
    target.view(np.uint8)[:] = source.view(np.uint8)
