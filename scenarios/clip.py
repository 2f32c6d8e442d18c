"""A clip: all agents of one scene at 10 Hz, with the streets around them. Continuations start from it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from simharness.scenarios.kernels import Array

POSE_FIELDS = ("x", "y", "z", "heading")
MOTION_FIELDS = (*POSE_FIELDS, "vx", "vy")
SIZE_FIELDS = ("length", "width", "height")
# Positions are box centres. Invalid states hold whatever the file has, since the official scores read that too.
AGENT_STATE = np.dtype([*((name, "f8") for name in (*MOTION_FIELDS, *SIZE_FIELDS)), ("valid", "?")], align=True)
SIGNAL = np.dtype([("step", "i8"), ("lane_id", "i8"), ("state", "i8"), ("x", "f8"), ("y", "f8")])  # of its stop point

MOST_AGENTS, MOST_STEPS = 5000, 1000
FARTHEST_M = 1e8
_WIDEST_MAP_M = 20_000.0  # real ones span a few hundred metres


class AgentType(IntEnum):
    """With Waymo's numbers, as are the two below."""

    UNSET = 0
    VEHICLE = 1
    PEDESTRIAN = 2
    CYCLIST = 3
    OTHER = 4


class LaneType(IntEnum):
    UNDEFINED = 0
    FREEWAY = 1
    STREET = 2
    BIKE = 3


class Light(IntEnum):
    UNKNOWN = 0
    RED_ARROW = 1
    YELLOW_ARROW = 2
    GREEN_ARROW = 3
    RED = 4
    YELLOW = 5
    GREEN = 6
    FLASHING_RED = 7
    FLASHING_YELLOW = 8


class Streets(NamedTuple):
    """A map as lines, each of shape (points, 3)."""

    lanes: Sequence[Array]  # centre lines
    lane_ids: Array
    lane_types: Array
    speed_limits: Array  # m/s; NaN where unknown
    successors: Array  # (links, 2): a lane's index, and that of one that follows it
    road_edges: Sequence[Array]  # with the road on their left
    crosswalks: Sequence[Array] = ()
    solid_lines: Sequence[Array] = ()
    dashed_lines: Sequence[Array] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Clip:
    name: str
    source: str  # the file, for messages
    data_set: str  # "av2", "waymo" or "navsim"
    ids: Array
    types: Array
    states: Array  # AGENT_STATE [agent, step]
    ego: int  # a row
    to_predict: Array  # rows
    signals: Array  # SIGNAL
    read_streets: Callable[[], Streets]
    read_paper_road_edges: Callable[[], Sequence[Array]] | None = None  # Argoverse 2, as EP-Diffuser converts it

    @functools.cached_property
    def streets(self) -> Streets:
        return self.read_streets()

    @property
    def where(self) -> str:
        return f"{self.source}: scenario {self.name}"


def columns(states: Array, fields: Sequence[str]) -> Array:
    """A copy of some fields, along a last axis."""
    return np.stack([states[field] for field in fields], axis=-1)


def is_red(signals: Array) -> Array:
    return (signals["state"] == Light.RED) | (signals["state"] == Light.RED_ARROW)


def check_states(ids: Array, states: Array) -> None:
    """Raise a ValueError for tracks that no scorer could use."""
    unique, counts = np.unique(ids, return_counts=True)
    if len(unique) < len(ids):
        raise ValueError(f"the id {unique[counts.argmax()]} belongs to several tracks")
    for field in (*MOTION_FIELDS, *SIZE_FIELDS):
        if (is_wild := states["valid"] & ~(np.abs(states[field]) < FARTHEST_M)).any():
            row, step = np.argwhere(is_wild)[0]
            raise ValueError(f"agent {ids[row]} has {field} = {states[field][row, step]} at step {step}")


def check_points(points: Array) -> Array:
    if not (np.abs(points) < FARTHEST_M).all():
        raise ValueError(f"a map point is not a number within {FARTHEST_M:g} m of the origin")
    if len(points) and np.ptp(points, axis=0).max() > _WIDEST_MAP_M:
        raise ValueError(f"its map is wider than the limit of {_WIDEST_MAP_M:g} m")
    return points


def new_states(agents: int, steps: int) -> Array:
    if agents > MOST_AGENTS or steps > MOST_STEPS:
        raise ValueError(f"{agents} agents over {steps} steps pass the limit of {MOST_AGENTS} over {MOST_STEPS}")
    return np.zeros((agents, steps), AGENT_STATE)
