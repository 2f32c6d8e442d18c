"""A grid city of any size, and logs of driving through it among as many objects as nuPlan's frames hold."""

import functools
import itertools
import math

import numpy as np

from simharness.scenarios.clock import FRAME_S
from simharness.scenarios.generated.town import LANE_M, Town, course_line
from simharness.scenarios.kernels import frozen
from simharness.scenarios.paths import make_path
from simharness.scenarios.rig import NOMINAL_RIG
from simharness.scenarios.road_map import RoadMap
from simharness.scenarios.route import command_along
from simharness.scenarios.scene import Detections, Log, Shot
from simharness.scenarios.tracks import DETECTION, Kind
from simharness.scenarios.vehicle import ego_states

_SPACING_M, _JUNCTION_RADIUS_M = 120.0, 14.0
_RANGE_M, _EGOS_ROOM_M = 80.0, 5.5
_ROUTE_BLOCKS = 20
_LIFE_FRAMES, _LONGEST_TRACK_M = 40, 600.0
_EPOCH_US = 1_620_000_000_000_000
# Share of the objects, size, metres to the right of the outer lane's middle, and speed.
_POPULATION = [
    (Kind.VEHICLE, 0.17, (4.6, 1.9, 1.6), (0.0, 0.0), (4.0, 11.0)),
    (Kind.VEHICLE, 0.16, (4.6, 1.9, 1.6), (3.0, 9.0), (0.0, 0.0)),
    (Kind.PEDESTRIAN, 0.30, (0.6, 0.6, 1.75), (2.6, 4.4), (0.8, 1.6)),
    (Kind.BICYCLE, 0.02, (1.8, 0.6, 1.6), (2.2, 2.6), (3.0, 6.0)),
    (Kind.TRAFFIC_CONE, 0.10, (0.4, 0.4, 0.7), (2.0, 3.0), (0.0, 0.0)),
    (Kind.GENERIC_OBJECT, 0.25, (0.6, 0.5, 1.0), (2.5, 12.0), (0.0, 0.0)),
]


class _City(Town):
    def lanes_of(self, block: int) -> list[int]:
        """Every block has two lanes, added together."""
        return [2 * block, 2 * block + 1]


def grid_city(side: int) -> RoadMap:
    """`side` by `side` junctions, joined by roads with two lanes each way. 16 gives 7,400 lanes and connectors."""
    town, arms = _City("city", speed_limit=11.0), {place: [] for place in itertools.product(range(side), repeat=2)}
    for (column, row), (east, north) in itertools.product(arms, [(1, 0), (0, 1)]):
        if (column + east, row + north) in arms:
            x, y = column * _SPACING_M + east * _JUNCTION_RADIUS_M, row * _SPACING_M + north * _JUNCTION_RADIUS_M
            middle = course_line(x, y, math.atan2(north, east), (_SPACING_M - 2 * _JUNCTION_RADIUS_M, 0))
            road = town.road(middle, lanes=2)
            arms[column, row].append(road)
            seen_from_its_end = make_path(middle["x"][::-1], middle["y"][::-1]), road.backward, road.forward
            arms[column + east, row + north].append(type(road)(*seen_from_its_end))
    for roads in arms.values():
        town.junction(roads)
    return town.road_map()


def _walk(city: RoadMap, lane: int, length: float, random: np.random.Generator) -> tuple[list[int], np.ndarray]:
    """Lanes that follow each other, and the path along them."""
    lanes = [lane]
    while (length := length - city.baseline(lanes[-1])["arc"][-1]) > 0:
        lanes.append(int(random.choice(city.lanes[lanes[-1]].successors)))
    return lanes, make_path(*np.concatenate([city.lanes[lane].baseline[:-1] for lane in lanes]).T)


def _along(path: np.ndarray, arcs: np.ndarray) -> list[np.ndarray]:
    return [np.interp(arcs, path["arc"], path[field]) for field in ("x", "y", "heading")]


def city_log(city: RoadMap, map_name: str, name: str, frames: int, objects: int, seed: int) -> Log:
    """`objects` is about how many a frame holds."""
    random, times = np.random.default_rng(seed), np.arange(frames) * FRAME_S
    speeds = np.clip(5 + 6 * np.sin(times / 7 + random.uniform(0, 7)), 0, 10)
    arcs = 5 + np.cumsum(speeds) * FRAME_S - speeds * FRAME_S / 2
    roads = [index for index, lane in enumerate(city.lanes) if not lane.is_connector]
    lanes, path = _walk(city, int(random.choice(roads)), arcs[-1] + _ROUTE_BLOCKS * _SPACING_M / 2, random)
    x, y, heading = _along(path, arcs)
    turning = speeds * np.gradient(heading, FRAME_S)
    motion = np.column_stack([x, y, heading, speeds, 0 * x, np.gradient(speeds, FRAME_S), turning])
    here = np.cumsum([city.baseline(lane)["arc"][-1] for lane in lanes]).searchsorted(arcs).tolist()
    blocks = [city.blocks[city.lanes[lane].block].id for lane in lanes]
    detections = _populate(city, motion[:, :2], objects, random)
    return Log(
        name=name,
        source=name,
        map_name=map_name,
        tokens=[random.bytes(8).hex() for _ in times],
        times_us=frozen(_EPOCH_US + seed * 10**10 + (times * 1e6).astype(np.int64)),
        ego=frozen(ego_states(motion)),
        commands=[command_along(path, pose) for pose in motion],
        routes=[blocks[max(index - 1, 0) : index + _ROUTE_BLOCKS] for index in here],
        lights=[_lights(city, place, time, lanes) for place, time in zip(motion[:, :2], times)],
        traffic_frames=frames,
        read_map=lambda: city,
        read_detections=lambda: detections,
        shots=lambda frame: {name: Shot(camera) for name, camera in NOMINAL_RIG.items()},
    )


@functools.cache
def _lane_starts(city: RoadMap) -> tuple[np.ndarray, np.ndarray]:
    return np.array([lane.baseline[0] for lane in city.lanes]), np.array([lane.is_connector for lane in city.lanes])


def _lanes_near(city: RoadMap, place: np.ndarray, radius: float, connectors: bool) -> list[int]:
    starts, is_connector = _lane_starts(city)
    is_near = (np.abs(starts[:, 0] - place[0]) < radius) & (np.abs(starts[:, 1] - place[1]) < radius)
    return np.flatnonzero(is_near & (is_connector == connectors)).tolist()


def _lights(city: RoadMap, place: np.ndarray, time: float, egos: list[int]) -> list[tuple[str, bool]]:
    """Each arm has its turn, and the ego's way is always green."""
    near = _lanes_near(city, place, _RANGE_M, connectors=True)
    arms = [round(city.baseline(lane)["heading"][0] / (math.pi / 2)) for lane in near]
    return [(city.lanes[lane].id, bool((arm + time // 10) % 2) and lane not in egos) for lane, arm in zip(near, arms)]


def _populate(city: RoadMap, ego: np.ndarray, objects: int, random: np.random.Generator) -> Detections:
    """Objects keep coming, each along the lanes, until every frame has its number."""
    counts, tracks, shares = np.zeros(len(ego), np.int64), [], np.cumsum([entry[1] for entry in _POPULATION[:-1]])
    lanes_near = functools.cache(lambda frame: _lanes_near(city, ego[frame], _SPACING_M, connectors=False))
    path_from = functools.cache(lambda lane: _walk(city, lane, _LONGEST_TRACK_M, random)[1])
    while len(lacking := np.flatnonzero(counts < objects)):
        frames = np.arange(lacking[0], min(lacking[0] + random.integers(4, 2 * _LIFE_FRAMES), len(ego)))
        lane = (near := lanes_near(frames[0]))[random.integers(len(near))]
        start = path_from(lane)[random.integers(len(city.lanes[lane].baseline))]
        if math.dist((start["x"], start["y"]), ego[frames[0]]) > _RANGE_M:
            continue
        kind, _, size, aside, pace = _POPULATION[shares.searchsorted(random.random())]
        speed, right = random.uniform(*pace), random.uniform(*aside) + LANE_M * (aside[0] > 0 and lane % 2 == 0)
        arcs = start["arc"] + speed * (frames - frames[0]) * FRAME_S
        x, y, heading = _along(path_from(lane), arcs)
        rows = np.zeros(len(frames), DETECTION)
        jitter = random.normal(0, 0.02, (2, len(frames)))
        rows["x"], rows["y"] = x + right * np.sin(heading) + jitter[0], y - right * np.cos(heading) + jitter[1]
        rows["heading"], rows["vx"], rows["vy"] = heading, speed * np.cos(heading), speed * np.sin(heading)
        rows["length"], rows["width"], rows["height"] = np.multiply(size, random.uniform(0.9, 1.1))
        rows["kind"], rows["track"] = kind, len(tracks)
        distances = np.hypot(rows["x"] - ego[frames, 0], rows["y"] - ego[frames, 1])
        seen = np.logical_and.accumulate((distances < _RANGE_M) & (distances > _EGOS_ROOM_M * (right < 2)))
        if seen.any():
            tracks.append((frames[seen], rows[seen]))
            counts[frames[seen]] += 1
    frames, rows = (np.concatenate(parts) for parts in zip(*tracks))
    track_ids = [random.bytes(8).hex() for _ in tracks]
    return Detections(rows[np.argsort(frames, kind="stable")], np.cumsum([0, *counts]), track_ids)
