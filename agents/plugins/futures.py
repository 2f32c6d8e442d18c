"""Turns what a continuation model returns into plain arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from simharness.scenarios.errors import PlanError


def as_numbers(values: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(values.detach().cpu().double() if hasattr(values, "detach") else values)  # torch tensors
    except (TypeError, ValueError, RuntimeError) as error:
        raise PlanError(f"{what} must be an array, with as many values for each agent: {error}") from error
    if array.dtype.kind not in "fiu":
        raise PlanError(f"{what} must be an array of numbers, not {type(values).__name__}.")
    return array


def plain_futures(answer: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The states, and their probabilities if the model gave a pair."""
    states, probability = answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, None)
    return as_numbers(states, "The states"), None if probability is None else as_numbers(
        probability, "The probabilities"
    )
