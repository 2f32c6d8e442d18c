"""A clip's log and its continuations, side by side, as the Sim Agents features read them."""

import math
from typing import NamedTuple

import numpy as np

from simharness.scenarios.geometry import Rect, corner
from simharness.scenarios.kernels import Array, Record, inline_rule

# Single precision in the data set's own frame, as in the official code: its rounding decides close verdicts.
POSE = np.dtype([("x", "f4"), ("y", "f4"), ("z", "f4"), ("heading", "f4")])
BOX = np.dtype([("length", "f4"), ("width", "f4"), ("height", "f4")])
LEAD_IN = 2  # steps of history that differences reach back to
LOG = 0


class Worlds(NamedTuple):
    poses: Array  # POSE [world, agent, step]; world LOG is the log, and the future starts at step LEAD_IN
    logged: Array  # bool [agent, step]; in the other worlds every agent is present throughout
    boxes: Array  # BOX [agent]
    scored: Array  # agents


def per_step(worlds: Worlds, dtype: type) -> Array:
    """Room for a feature: [world, scored agent, future step]."""
    return np.zeros((len(worlds.poses), len(worlds.scored), worlds.poses.shape[2] - LEAD_IN), dtype)


@inline_rule
def is_present(worlds: Worlds, world: int, agent: int, step: int) -> bool:
    return world != LOG or worlds.logged[agent, step]


@inline_rule
def outline(pose: Record, box: Record, inset: float) -> Rect:
    heading = np.float64(pose.heading)
    half_length, half_width = box.length / 2 - inset, box.width / 2 - inset
    return Rect(np.float64(pose.x), np.float64(pose.y), math.cos(heading), math.sin(heading), half_length, half_width)


@inline_rule
def rounded_corner(rect: Rect, index: int) -> tuple[np.float32, np.float32]:
    x, y = corner(rect, index)
    return np.float32(x), np.float32(y)
