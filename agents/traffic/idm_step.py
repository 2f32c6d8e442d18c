"""One step of NAVSIM's IDM traffic.

A vehicle claims its box and its lane from its tail to one headway beyond its nose. Its leader is whoever has the
nearest claim among those that reach into the rest of its lane.
"""

import math
from typing import NamedTuple

import numpy as np

from simharness.agents.car_following import HEADWAY_S, Driver, idm_acceleration
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import Rect, grown, norm, touches
from simharness.scenarios.kernels import Array, Record, inline_rule, kernel, rule, view_rule
from simharness.scenarios.paths import pose_at
from simharness.scenarios.ribbons import Stretch, gap_within, meet, node_rect, set_leaf, whole, y_range
from simharness.scenarios.tracks import Tracks, box, place
from simharness.scenarios.vehicle import LENGTH_M, WIDTH_M, speed

DRIVER = np.dtype(
    [(name, "i8") for name in ("row", "first_point", "end_point", "first_node", "end_node")] + [("desired_speed", "f8")]
)
MOTION = np.dtype(
    [(name, "f8") for name in ("arc", "speed", "x", "y", "heading", "claim_start", "claim_end")] + [("active", "?")],
    align=True,
)
_STYLE = Driver(most_acceleration=1.0, most_braking=2.0, exponent=4)
_RANGE_M = 100.0
_NOBODY = -1


class Fleet(NamedTuple):
    """What all worlds of a scene share."""

    drivers: Array  # DRIVER, in the order in which they move
    points: Array  # their paths
    nodes: Array  # their ribbons: the lane at each vehicle's own width
    parked: Array  # rows of the tracks
    crossing: Array  # bool [driver, driver]: whether their ribbons meet anywhere
    # For each driver and then each parked vehicle, numbered likewise: those that may ever be in its way.
    neighbours: Array  # [vehicle, its count]
    neighbour_counts: Array


@view_rule
def _path(fleet: Fleet, index: int) -> Array:
    return fleet.points[fleet.drivers[index].first_point : fleet.drivers[index].end_point]


@view_rule
def _ribbon(fleet: Fleet, index: int) -> Array:
    return fleet.nodes[fleet.drivers[index].first_node : fleet.drivers[index].end_node]


@inline_rule
def _from(path: Array, arc: float) -> float:
    """Where a stretch from `arc` starts. At the end of the path it is the last segment."""
    return arc if arc < path[len(path) - 1].arc else path[len(path) - 2].arc


@inline_rule
def _claim(fleet: Fleet, motions: Array, index: int) -> Stretch:
    return Stretch(_ribbon(fleet, index), motions[index].claim_start, motions[index].claim_end)


@view_rule
def _neighbours(fleet: Fleet, vehicle: int) -> Array:
    return fleet.neighbours[vehicle, : fleet.neighbour_counts[vehicle]]


@kernel
def find_neighbours(fleet: Fleet, placements: Array, logged: Tracks, areas: Array, pending: Array) -> None:
    """Also marks the crossings. `areas` is room for a NODE for each vehicle, which holds every box that it may have."""
    drivers = len(fleet.drivers)
    for index in range(drivers):
        placed, lane = placements[fleet.drivers[index].row], node_rect(_ribbon(fleet, index)[-1])
        x, y, _ = pose_at(_path(fleet, index), placed.arc)
        margin = norm(placed.half_length, placed.half_width) + norm(placed.x - x, placed.y - y)
        set_leaf(areas[index], grown(lane, margin), 0.0, 0.0)
    for position, row in enumerate(fleet.parked):
        set_leaf(areas[drivers + position], box(logged.objects[row], logged.states[0, row, 0]), 0.0, 0.0)
    for vehicle in range(len(areas)):
        is_driver = vehicle < drivers
        own = node_rect(_ribbon(fleet, vehicle)[-1] if is_driver else areas[vehicle])
        for other in range(drivers if is_driver else vehicle):
            if other != vehicle and touches(own, node_rect(areas[other])):
                fleet.neighbours[vehicle, fleet.neighbour_counts[vehicle]] = other
                fleet.neighbour_counts[vehicle] += 1
                if is_driver and other < vehicle:
                    crossing = meet(whole(_ribbon(fleet, vehicle)), whole(_ribbon(fleet, other)), pending)
                    fleet.crossing[vehicle, other] = fleet.crossing[other, vehicle] = crossing


@kernel
def start_worlds(fleet: Fleet, placements: Array, motions: Array, boxes: Array) -> None:
    for world in range(len(motions)):
        for index in range(len(fleet.drivers)):
            placed, motion = placements[fleet.drivers[index].row], motions[world, index]
            motion.arc, motion.speed, motion.active = placed.arc, placed.speed, True
            motion.x, motion.y, motion.heading = pose_at(_path(fleet, index), placed.arc)
            motion.claim_start = motion.claim_end = -math.inf  # only the box, until the vehicle has moved
            set_leaf(boxes[world, index], node_rect(placed), 0.0, 0.0)


@kernel
def advance_worlds(
    fleet: Fleet, motions: Array, boxes: Array, tracks: Tracks, rollouts: Array, first: int, last: int, pending: Array
) -> None:
    for world in range(len(motions)):
        states = tracks.states[world]
        for step in range(first + 1, last + 1):
            _step_drivers(fleet, motions[world], boxes[world], rollouts[world, step - 1], states, step, pending)
            _show_parked(fleet, motions[world], boxes[world], tracks.objects, states, step)


@rule
def _step_drivers(
    fleet: Fleet, motions: Array, boxes: Array, ego: Record, states: Array, step: int, pending: Array
) -> None:
    # NAVSIM's oddity: traffic sees the ego's box centred on its rear axle.
    set_leaf(boxes[len(motions)], Rect(ego.x, ego.y, ego.cos, ego.sin, LENGTH_M / 2, WIDTH_M / 2), 0.0, 0.0)
    for motion in motions:
        motion.active &= norm(motion.x - ego.x, motion.y - ego.y) <= _RANGE_M
    for index in range(len(motions)):
        motion, path, outline = motions[index], _path(fleet, index), boxes[index]
        if not motion.active:
            continue
        leader, gap = _find_leader(fleet, motions, boxes, index, pending)
        if leader == _NOBODY:
            gap, leader_speed = path[len(path) - 1].arc - motion.arc - outline.half_length, 0.0
        elif leader == len(motions):
            leader_speed = speed(ego) * math.cos(ego.heading - motion.heading)
        else:
            leader_speed = motions[leader].speed * math.cos(motions[leader].heading - motion.heading)
        acceleration = idm_acceleration(_STYLE, motion.speed, fleet.drivers[index].desired_speed, gap, leader_speed)
        motion.arc += motion.speed * STEP_S
        motion.speed = max(motion.speed + acceleration * STEP_S, 0.0)
        _move(motion, path, outline, states[fleet.drivers[index].row, step])


@inline_rule
def _move(motion: Record, path: Array, outline: Record, state: Record) -> None:
    motion.x, motion.y, motion.heading = pose_at(path, motion.arc)
    motion.claim_start = _from(path, motion.arc - outline.half_length)
    motion.claim_end = motion.arc + outline.half_length + motion.speed * HEADWAY_S
    place(state, motion.x, motion.y, motion.heading, 0.0, 0.0)
    state.vx, state.vy = motion.speed * state.cos, motion.speed * state.sin
    outline.x, outline.y, outline.cos, outline.sin = state.x, state.y, state.cos, state.sin


@rule
def _find_leader(fleet: Fleet, motions: Array, boxes: Array, index: int, pending: Array) -> tuple[int, float]:
    """The leader, where one past the last driver is the ego, and the distance between the two claims."""
    lane_ahead = Stretch(_ribbon(fleet, index), _from(_path(fleet, index), motions[index].arc), math.inf)
    own_box, own_claim = whole(boxes[index : index + 1]), _claim(fleet, motions, index)
    leader, least, neighbours = _NOBODY, math.inf, _neighbours(fleet, index)
    for position in range(len(neighbours) + 1):
        is_driver = position < len(neighbours)
        other = neighbours[position] if is_driver else len(motions)
        if is_driver and not motions[other].active:
            continue
        other_box = whole(boxes[other : other + 1])
        other_claim = _claim(fleet, motions, other) if is_driver else other_box
        may_cross = is_driver and fleet.crossing[index, other]
        if meet(lane_ahead, other_box, pending) or (may_cross and meet(lane_ahead, other_claim, pending)):
            gap = math.inf
            for own in (own_claim, own_box):
                for others in (other_box, other_claim):
                    gap = min(gap, gap_within(own, others, min(gap, least), pending))
            # Of equally near claims, NAVSIM's spatial index finds the southernmost.
            if gap < least or (
                gap == least and _northing(fleet, motions, boxes, other) < _northing(fleet, motions, boxes, leader)
            ):
                leader, least = other, gap
    return leader, least


@rule
def _northing(fleet: Fleet, motions: Array, boxes: Array, index: int) -> float:
    low, high = y_range(whole(boxes[index : index + 1]))
    claim_low, claim_high = y_range(_claim(fleet, motions, index)) if index < len(motions) else (low, high)
    return (min(low, claim_low) + max(high, claim_high)) / 2


@rule
def _show_parked(fleet: Fleet, motions: Array, boxes: Array, objects: Array, states: Array, step: int) -> None:
    """A parked vehicle vanishes for as long as it touches a driven one, or a parked one that comes before it."""
    for position in range(len(fleet.parked)):
        row = fleet.parked[position]
        outline, hidden = box(objects[row], states[row, 0]), False
        for other in _neighbours(fleet, len(motions) + position):
            if other < len(motions):
                hidden |= motions[other].active and touches(outline, node_rect(boxes[other]))
            else:
                hidden |= states[fleet.parked[other - len(motions)], step].valid
        states[row, step] = states[row, 0]
        states[row, step].valid = not hidden
