"""Which lane follows which."""

from collections.abc import Iterable, Sequence

import numpy as np
import shapely

from simharness.scenarios.kernels import Array, frozen

_JOINED_M = 0.6


def links_between(lanes: Sequence[Array], ids: Array, exits: Sequence[Iterable[int]]) -> Array:
    """(links, 2). A lane that lists no exit on the map leads into those that start where it ends."""
    index = {name: lane for lane, name in enumerate(ids.tolist())}
    links = [(lane, index[name]) for lane, names in enumerate(exits) for name in names if name in index]
    drawn = [lane for lane, line in enumerate(lanes) if len(line) > 1]
    if open_ended := sorted(set(drawn) - {lane for lane, _ in links}):
        starts = shapely.STRtree(shapely.points([lanes[lane][0] for lane in drawn]))
        ends = shapely.points([lanes[lane][-1] for lane in open_ended])
        for end, start in starts.query(ends, "dwithin", _JOINED_M).T.tolist():
            before, after = lanes[open_ended[end]], lanes[drawn[start]]
            if before is not after and (before[-1] - before[-2]) @ (after[1] - after[0]) > 0:
                links.append((open_ended[end], drawn[start]))
    return frozen(np.array(sorted(links), np.int64).reshape(-1, 2))
