"""PDM-Closed's proposals along one path: IDM at five shares of the speed limit."""

import math
from typing import NamedTuple

import numpy as np
import shapely

from simharness.agents.car_following import Driver, idm_acceleration
from simharness.agents.planners.pdm_forecast import UPDATE_STEPS
from simharness.agents.plans import POSE
from simharness.scenarios.clock import PLAN_STEPS, STEP_S
from simharness.scenarios.geometry import Rect, reach, rect_distance, separation
from simharness.scenarios.kernels import Array, Record, inline_rule, kernel, rule
from simharness.scenarios.paths import pose_at, project, segment_at
from simharness.scenarios.polygons import Polygons, contains, crosses_outline, distance_within, edge_rect, edges_near
from simharness.scenarios.ribbons import (
    MAX_PENDING,
    NODE,
    PENDING_PAIR,
    fill_ribbon,
    meet,
    most_nodes,
    node_rect,
    set_leaf,
    whole,
)
from simharness.scenarios.tracks import Tracks, box
from simharness.scenarios.vehicle import LENGTH_M, WIDTH_M, body, body_at

SPEED_SHARES = (0.2, 0.4, 0.6, 0.8, 1.0)
_STYLE = Driver(most_acceleration=1.5, most_braking=3.0, exponent=10)
_CORRIDOR_S = 5.0  # at the speed limit
_START_M = 1e-5  # NAVSIM samples no path before this
_OUTSIDE = -math.inf  # the arc length of what is not in the corridor
_TIED, _RANKED = 1, 2
_EVERYWHERE = shapely.box(-1e9, -1e9, 1e9, 1e9)
_SPAN = np.dtype([("ego", "f8"), ("start", "f8"), ("end", "f8")])  # arc lengths of the ego and of a corridor's ends
_FOLLOWER = np.dtype([(name, "f8") for name in ("arc", "speed", "leader_arc", "leader_speed")])


class Obstacles(NamedTuple):
    forecast: Tracks
    polygons: Polygons
    red_lanes: Array


class _Room(NamedTuple):
    followers: Array  # one for each proposal
    arcs: Array  # where along the path each object is, then each red lane
    ranks: Array  # [step, the same]: the lowest wins a tie
    ties: Array  # [step]: 0, _TIED or _RANKED
    leaf: Array  # one NODE
    corridor: Array  # NODE
    pending: Array


def propose(paths: tuple[Array, ...], ego: Array, speed_limit: float, obstacles: Obstacles) -> Array:
    """POSE [proposal, step], path by path. `ego` is an array of one state."""
    proposals = np.empty((len(paths) * len(SPEED_SHARES), PLAN_STEPS + 1), POSE)
    rows, spans = len(obstacles.forecast.objects) + len(obstacles.red_lanes), np.empty(len(paths), _SPAN)
    room = _Room(
        np.empty(len(SPEED_SHARES), _FOLLOWER),
        np.empty(rows),
        np.zeros((PLAN_STEPS + 1, rows), np.int64),
        np.zeros(PLAN_STEPS + 1, np.int64),
        np.empty(1, NODE),
        np.empty(_locate_corridors(paths, ego, speed_limit * _CORRIDOR_S, spans), NODE),
        np.empty(MAX_PENDING, PENDING_PAIR),
    )
    while _drive_all(paths, spans, ego, speed_limit, obstacles, room, proposals):
        _rank_as_indexed(obstacles, room)
    return proposals


def _rank_as_indexed(obstacles: Obstacles, room: _Room) -> None:
    """NAVSIM's oddity: of equally near leaders it takes the first that Shapely's index lists. Ties are rare."""
    steps = np.flatnonzero(room.ties == _TIED)
    diagonals = np.empty((len(steps), len(room.arcs), 2, 2))
    _span_obstacles(obstacles, steps, diagonals)
    for step, shapes in zip(steps.tolist(), shapely.linestrings(diagonals)):
        room.ranks[step, shapely.STRtree(shapes).query(_EVERYWHERE)] = range(len(shapes))
    room.ties[steps] = _RANKED


@kernel
def _span_obstacles(obstacles: Obstacles, steps: Array, diagonals: Array) -> None:
    """Fill [step, obstacle] with the lower and upper corner of its bounds, which are all that the index looks at."""
    objects, states = obstacles.forecast.objects, obstacles.forecast.states[0]
    for index in range(len(steps)):
        for row in range(diagonals.shape[1]):
            if row < len(objects):
                outline = box(objects[row], states[row, steps[index]])
                dx, dy = reach(outline, 1.0, 0.0), reach(outline, 0.0, 1.0)
                bounds = outline.x - dx, outline.y - dy, outline.x + dx, outline.y + dy
            else:
                lane = obstacles.polygons.outlines[obstacles.red_lanes[row - len(objects)]]
                bounds = lane.min_x, lane.min_y, lane.max_x, lane.max_y
            low, high = diagonals[index, row, 0], diagonals[index, row, 1]
            low[0], low[1], high[0], high[1] = bounds


@kernel
def _locate_corridors(paths: tuple[Array, ...], ego: Array, length: float, spans: Array) -> int:
    """Fills the spans, and returns the most nodes that a corridor takes."""
    nodes = 0
    for index in range(len(paths)):
        path, span = paths[index], spans[index]
        span.ego = span.start = project(path, ego[0].x, ego[0].y)
        span.end = min(span.start + length, path[len(path) - 1].arc)
        first, last = segment_at(path, span.start) if span.start > 0.0 else 0, segment_at(path, span.end)
        last -= path[last].arc > span.end
        if first < last:  # the ends are drawn in to the path's vertices, if two or more lie between
            span.start, span.end = path[first].arc, path[last].arc
        nodes = max(nodes, most_nodes(path, span.start, span.end))
    return nodes


@kernel
def _drive_all(
    paths: tuple[Array, ...], spans: Array, ego: Array, limit: float, obstacles: Obstacles, room: _Room, poses: Array
) -> int:
    """Returns how many ties there were. It must be run again once they are ranked."""
    ties = 0
    for index in range(len(paths)):
        path, span, own = paths[index], spans[index], poses[index * len(SPEED_SHARES) :]
        corridor = room.corridor[: fill_ribbon(path, span.start, span.end, WIDTH_M / 2, WIDTH_M / 2, room.corridor)]
        ties += _drive(path, corridor, ego, span.ego, limit, obstacles, room, own)
    return ties


@rule
def _drive(
    path: Array, corridor: Array, ego: Array, arc: float, limit: float, obstacles: Obstacles, room: _Room, poses: Array
) -> int:
    """Returns at how many steps that are not ranked two leaders were equally near."""
    ties = 0
    _locate_red_lanes(path, corridor, ego[0], obstacles, room)
    for follower in room.followers:
        # NAVSIM's oddity: until the first look, the leader is at arc length 0, so all begin by braking.
        follower.arc, follower.speed, follower.leader_arc, follower.leader_speed = arc, ego[0].vx, 0.0, 0.0
    for step in range(poses.shape[1]):
        if step > 0 and step % UPDATE_STEPS == 0:
            _locate_objects(path, corridor, obstacles.forecast, step, room)
            if _choose_leaders(path, obstacles, step, room, poses) and room.ties[step] != _RANKED:
                room.ties[step], ties = _TIED, ties + 1
        for index in range(len(SPEED_SHARES)):
            follower, pose = room.followers[index], poses[index, step]
            if step > 0:
                gap, desired = follower.leader_arc - follower.arc, SPEED_SHARES[index] * limit
                acceleration = idm_acceleration(_STYLE, follower.speed, desired, gap, follower.leader_speed)
                follower.arc += follower.speed * STEP_S
                follower.speed += acceleration * STEP_S
            pose.x, pose.y, pose.heading = pose_at(path, max(follower.arc, _START_M))
    return ties


@inline_rule
def _in_corridor(corridor: Array, rect: Rect, room: _Room) -> bool:
    if separation(node_rect(corridor[len(corridor) - 1]), rect) > 0.0:
        return False
    set_leaf(room.leaf[0], rect, 0.0, 0.0)
    return meet(whole(corridor), whole(room.leaf), room.pending)


@rule
def _locate_red_lanes(path: Array, corridor: Array, ego: Record, obstacles: Obstacles, room: _Room) -> None:
    polygons, outline = obstacles.polygons, body(ego)
    for index in range(len(obstacles.red_lanes)):
        lane = obstacles.red_lanes[index]
        blocks = contains(polygons, lane, corridor[0].x, corridor[0].y)
        for edge in edges_near(polygons, lane, node_rect(corridor[len(corridor) - 1]), 0.0):
            blocks = blocks or _in_corridor(corridor, edge_rect(edge), room)
        is_entered = contains(polygons, lane, outline.x, outline.y) and not crosses_outline(polygons, lane, outline)
        centre, row = polygons.outlines[lane], len(obstacles.forecast.objects) + index
        room.arcs[row] = project(path, centre.centre_x, centre.centre_y) if blocks and not is_entered else _OUTSIDE


@rule
def _locate_objects(path: Array, corridor: Array, forecast: Tracks, step: int, room: _Room) -> None:
    for row in range(len(forecast.objects)):
        thing, state = forecast.objects[row], forecast.states[0, row, step]
        if step == UPDATE_STEPS or thing.first_speed > 0.0:
            is_inside = state.valid and _in_corridor(corridor, box(thing, state), room)
            room.arcs[row] = project(path, state.x, state.y) if is_inside else _OUTSIDE


@rule
def _choose_leaders(path: Array, obstacles: Obstacles, step: int, room: _Room, poses: Array) -> int:
    ties = 0
    # NAVSIM's oddity: a proposal inherits the leader's speed, and the margin at the path's end, from the one before.
    leader_speed = margin = 0.0
    for index in range(len(room.followers)):
        follower, pose = room.followers[index], poses[index, step - 1]
        outline = body_at(pose.x, pose.y, math.cos(pose.heading), math.sin(pose.heading))
        leader, gap, is_tied = _nearest_ahead(outline, follower.arc, obstacles, step, room)
        ties += is_tied
        if gap == math.inf:
            gap, margin = path[len(path) - 1].arc - follower.arc, LENGTH_M / 2
        elif leader < len(obstacles.forecast.objects):
            heading = obstacles.forecast.states[0, leader, step].heading
            leader_speed = obstacles.forecast.objects[leader].first_speed * math.cos(heading - pose.heading)
        follower.leader_arc, follower.leader_speed = follower.arc + gap - margin, leader_speed
    return ties


@inline_rule
def _nearest_ahead(outline: Rect, arc: float, obstacles: Obstacles, step: int, room: _Room) -> tuple[int, float, bool]:
    objects, states = obstacles.forecast.objects, obstacles.forecast.states[0]
    leader, least, is_tied = 0, math.inf, False
    for row in range(len(room.arcs)):
        if room.arcs[row] <= arc:
            continue
        if row < len(objects):
            other = box(objects[row], states[row, step])
            gap = rect_distance(outline, other) if separation(outline, other) <= least else math.inf
        else:
            gap = distance_within(obstacles.polygons, obstacles.red_lanes[row - len(objects)], outline, least)
        if gap <= least:
            is_tied = gap == least and not _lead_alike(objects, leader, row)
            if gap < least or room.ranks[step, row] < room.ranks[step, leader]:
                leader, least = row, gap
    return leader, least, is_tied


@rule
def _lead_alike(objects: Array, earlier: int, later: int) -> bool:
    """Two lights, or two standing objects."""
    if later >= len(objects):
        return earlier >= len(objects)
    return objects[earlier].first_speed == objects[later].first_speed == 0.0
