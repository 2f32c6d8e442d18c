"""Turns what a continuation model returns into plain arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from simharness.agents.plugins.plan_checks import as_numbers


def plain_futures(answer: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The states, and their probabilities if the model gave a pair."""
    states, probability = answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, None)
    return as_states(states), None if probability is None else as_numbers(probability, "The probabilities")


def as_states(states: Any) -> np.ndarray:
    return as_numbers(states, "The states", " with as many steps for each agent")
