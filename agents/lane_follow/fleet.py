"""Steps all agents of a batch of worlds along their ways."""

import math
from typing import NamedTuple

import numpy as np

from simharness.agents.lane_follow.lookout import HARDEST_BRAKING, look_out, safe_speed
from simharness.agents.lane_follow.network import Network, match_lanes
from simharness.agents.lane_follow.styles import NO_LANE, draw_styles
from simharness.agents.lane_follow.ways import Ways, lay_ways
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import clamp, wrap_angle
from simharness.scenarios.kernels import Array, Record, kernel, rule

# `cos` and `sin` are of the direction of motion, the box's are of the heading.
MOVER = np.dtype(
    [(name, "f8") for name in ("x", "y", "z", "heading", "cos", "sin", "box_cos", "box_sin", "speed", "acceleration")]
    + [(name, "f8") for name in ("half_length", "half_width", "arc", "free_until", "leader_speed", "skew")]
    + [("is_present", "?"), ("is_walker", "?")],
    align=True,
)
_LOOK_EVERY = 3  # steps
_REACTION_S, _EASING = 0.5, 0.3
_ALIGNING_M = 4.0


class Intentions(NamedTuple):
    """One sample for each world, or one for all."""

    agents: Array  # AGENT
    styles: Array  # STYLE [sample, agent]
    ways: Ways


def draw_intentions(
    network: Network, agents: Array, samples: int, steps: int, random: np.random.Generator
) -> Intentions:
    styles = draw_styles(network, agents, match_lanes(network, agents), samples, random)
    return Intentions(agents, styles, lay_ways(network, agents, styles, steps * STEP_S, random))


def first_movers(agents: Array, worlds: int) -> Array:
    """MOVER [world, agent]."""
    movers = np.zeros(len(agents), MOVER)
    for field in "x", "y", "z", "heading", "speed", "acceleration", "is_walker":
        movers[field] = agents[field]
    movers["cos"], movers["sin"] = np.cos(agents["course"]), np.sin(agents["course"])
    movers["box_cos"], movers["box_sin"] = np.cos(agents["heading"]), np.sin(agents["heading"])
    movers["half_length"], movers["half_width"], movers["is_present"] = agents["length"] / 2, agents["width"] / 2, True
    return np.tile(movers, (worlds, 1))


@kernel
def step_fleet(intentions: Intentions, step: int, is_red: Array, movers: Array) -> None:
    """From `step` to the next. `is_red` is for each lane."""
    ways = intentions.ways
    for world in range(len(movers)):
        sample = world % len(intentions.styles)
        for is_looking in True, False:  # all look before any moves
            for row in range(movers.shape[1]):
                way, mover = ways.points[ways.spans[sample, row, 0] : ways.spans[sample, row, 1]], movers[world, row]
                style = intentions.styles[sample, row]
                if len(way) == 0:
                    mover.speed *= not intentions.agents[row].is_driven
                elif not is_looking:
                    _speed_up(mover, style, way, step * STEP_S)
                    _move(mover, style, way, step == 0)
                elif step % _LOOK_EVERY == 0:
                    look_out(movers[world], row, style, way, is_red)


@rule
def _speed_up(mover: Record, style: Record, way: Array, time: float) -> None:
    wanted = style.first_speed if time < style.change_s else style.cruise_speed
    free = clamp((wanted - mover.speed) / style.response_s, -style.braking, style.most_acceleration)
    top_speed = way[min(int(mover.arc + mover.speed * _REACTION_S), len(way) - 1)].top_speed
    cornering = max((top_speed - mover.speed) / _REACTION_S, -style.braking)
    mover.free_until += mover.leader_speed * STEP_S
    safe = (safe_speed(style, mover.free_until - mover.arc, mover.leader_speed) - mover.speed) / _REACTION_S
    mover.acceleration += _EASING * (min(free, cornering, safe) - mover.acceleration)
    mover.acceleration = max(min(mover.acceleration, safe), -HARDEST_BRAKING, -mover.speed / STEP_S)
    mover.speed = max(mover.speed + mover.acceleration * STEP_S, 0.0)


@rule
def _move(mover: Record, style: Record, way: Array, is_first: bool) -> None:
    if is_first:
        mover.skew = wrap_angle(mover.heading - math.atan2(way[0].sin, way[0].cos))
    if mover.speed == 0.0:
        return
    mover.arc += mover.speed * STEP_S
    index = min(int(mover.arc), len(way) - 2)
    a, b, share = way[index], way[index + 1], mover.arc - index
    mover.x, mover.y, mover.z = a.x + share * (b.x - a.x), a.y + share * (b.y - a.y), a.z + share * (b.z - a.z)
    mover.cos, mover.sin = a.cos + share * (b.cos - a.cos), a.sin + share * (b.sin - a.sin)
    if style.lane != NO_LANE:  # without one, a box may move backwards or sideways for good
        mover.skew *= 1 - min(mover.speed * STEP_S / _ALIGNING_M, 1.0)
    mover.heading = wrap_angle(math.atan2(mover.sin, mover.cos) + mover.skew)
    mover.box_cos, mover.box_sin = math.cos(mover.heading), math.sin(mover.heading)
