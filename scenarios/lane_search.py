"""Searches through the graphs of blocks and lanes. Ties are broken as NAVSIM breaks them, since they decide scores."""

import heapq
import math
from collections.abc import Callable, Collection, Sequence

from simharness.scenarios.road_map import RoadMap


def fewest_blocks(
    start: int, goals: Collection[int], neighbours: Callable[[int], Sequence[int]], longest: int
) -> list[int] | None:
    """A shortest chain from `start` to the first goal found, of at most `longest` blocks."""
    goal = next((block for block in _spread(start, neighbours, longest, goals) if block in goals), None)
    if goal is None:
        return None
    # Of equally short chains NAVSIM keeps the last that it finds, which is the first in mirrored order.
    return _chain(_spread(start, lambda block: neighbours(block)[::-1], longest, {goal}), goal)


def _spread(
    start: int, neighbours: Callable[[int], Sequence[int]], levels: int, goals: Collection[int]
) -> dict[int, int | None]:
    """Each block's parent, breadth first, up to the level that holds a goal."""
    parents: dict[int, int | None] = {start: None}
    level = [start]
    for _ in range(levels - 1):
        if any(block in goals for block in level):
            break
        previous, level = level, []
        for parent in previous:
            for block in neighbours(parent):
                if block not in parents:
                    parents[block] = parent
                    level.append(block)
    return parents


def shortest_lanes(road_map: RoadMap, start: int, allowed: Collection[int], goal_block: int) -> list[int]:
    """The shortest drive through `allowed` lanes into a block; failing that, the one that passes the most lanes."""
    parents: dict[int, int | None] = {start: None}
    lengths, found_order, depths = {start: 0.0}, {start: 0}, {start: 0}
    waiting, deepest = [(0.0, 0, start)], start
    while waiting:
        length, _, lane = heapq.heappop(waiting)
        if length > lengths[lane]:
            continue
        if road_map.lanes[lane].block == goal_block:
            return _chain(parents, lane)
        if depths[lane] > depths[deepest]:
            deepest = lane
        for following in road_map.lanes[lane].successors:
            if following not in allowed:
                continue
            total = length + float(road_map.baseline(following)["arc"][-1])
            if total < lengths.get(following, math.inf):
                parents[following], lengths[following], depths[following] = lane, total, depths[lane] + 1
                heapq.heappush(waiting, (total, found_order.setdefault(following, len(found_order)), following))
    return _chain(parents, deepest)


def _chain(parents: dict[int, int | None], end: int) -> list[int]:
    chain = [end]
    while (parent := parents[chain[-1]]) is not None:
        chain.append(parent)
    return chain[::-1]
