"""`idm` traffic, exactly NAVSIM's: vehicles follow their first lane and brake for each other and for the ego.

They see neither lights nor anything that is not a vehicle. Everything else moves as logged.
"""

import functools
from typing import NamedTuple

import numpy as np

from simharness.agents.traffic.idm_placement import DRIVEN, PARKED, place_vehicles
from simharness.agents.traffic.idm_step import DRIVER, MOTION, Fleet, advance_worlds, find_neighbours, start_worlds
from simharness.agents.traffic.model import copies_of
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.paths import PATH_POINT
from simharness.scenarios.records import joined
from simharness.scenarios.ribbons import MAX_PENDING, NODE, PENDING_PAIR, make_ribbon
from simharness.scenarios.road_map import RoadMap
from simharness.scenarios.scene import Scene
from simharness.scenarios.tracks import Kind, Tracks

_REPEATED_M = 1e-8


class IdmTraffic:
    reacts = True

    def __init__(self, scene: Scene, logged: Tracks) -> None:
        placements = place_vehicles(scene.map.arrays, scene.start, logged)
        is_vehicle, is_present = logged.objects["kind"] == Kind.VEHICLE, logged.objects["first_step"] == 0
        kept = is_present | ~is_vehicle
        self._placements = placements[kept]
        self.objects, self._logged = logged.objects[kept], logged.states.compress(kept, axis=1)
        valid = self._logged["valid"][0]
        valid[:, 0], valid[is_vehicle[kept], 1:] = is_present[kept], False
        self._fleet = _fleet(scene.map, self._placements, Tracks(self.objects, self._logged))

    def start(self, worlds: int) -> "IdmWorlds":
        drivers = len(self._fleet.drivers)
        started = IdmWorlds(
            Tracks(self.objects, copies_of(self._logged[0], worlds)),
            self._fleet,
            np.empty((worlds, drivers), MOTION),
            np.empty((worlds, drivers + 1), NODE),
        )
        start_worlds(self._fleet, self._placements, started.motions, started.boxes)
        return started


class IdmWorlds(NamedTuple):
    tracks: Tracks
    fleet: Fleet
    motions: Array  # MOTION [world, driver]
    boxes: Array  # NODE [world, driver], and the ego's last

    def advance(self, rollouts: Array, first: int, last: int) -> None:
        assert len(rollouts) == len(self.motions) and last < min(rollouts.shape[1], self.tracks.states.shape[2])
        pending = np.empty(MAX_PENDING, PENDING_PAIR)
        advance_worlds(self.fleet, self.motions, self.boxes, self.tracks, rollouts, first, last, pending)


def _fleet(road_map: RoadMap, placements: Array, logged: Tracks) -> Fleet:
    rows = np.flatnonzero(placements["role"] == DRIVEN)
    driven = placements[rows]
    rails = [_rail(road_map, lane) for lane in driven["lane"].tolist()]
    ribbons = [
        make_ribbon(rail, max(min(arc, end) - half_length, 0.0), end, half_width, 0.0)
        for rail, arc, half_length, half_width in zip(
            rails, driven["arc"].tolist(), driven["half_length"].tolist(), driven["half_width"].tolist()
        )
        for end in [float(rail[-1]["arc"])]
    ]
    drivers = np.zeros(len(rows), DRIVER)
    drivers["row"], drivers["desired_speed"] = rows, driven["desired_speed"]
    points, drivers["first_point"], drivers["end_point"] = _packed(rails, PATH_POINT)
    nodes, drivers["first_node"], drivers["end_node"] = _packed(ribbons, NODE)
    parked = np.flatnonzero(placements["role"] == PARKED)
    vehicles, crossing = len(rows) + len(parked), np.zeros((len(rows), len(rows)), np.bool_)
    neighbours = np.empty((vehicles, vehicles), np.int64), np.zeros(vehicles, np.int64)
    fleet = Fleet(drivers, frozen(points), nodes, parked, crossing, *neighbours)
    find_neighbours(fleet, placements, logged, np.empty(vehicles, NODE), np.empty(MAX_PENDING, PENDING_PAIR))
    return fleet


@functools.lru_cache(maxsize=512)
def _rail(road_map: RoadMap, lane: int) -> Array:
    """The path that vehicles follow on a lane. nuPlan's oddity: it lacks the lane's last point."""
    baseline = road_map.baseline(lane)
    rail = baseline[:-1][np.diff(baseline["arc"]) > _REPEATED_M]
    return frozen(rail) if len(rail) > 1 else baseline


def _packed(arrays: list[Array], dtype: np.dtype) -> tuple[Array, Array, Array]:
    """The arrays in one, with their starts and ends."""
    ends = np.cumsum([0] + [len(array) for array in arrays])
    return joined(arrays, dtype), ends[:-1], ends[1:]
