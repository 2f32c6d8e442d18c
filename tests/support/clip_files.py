"""Generated traffic on a grid of streets, written in Waymo's and Argoverse 2's formats."""

import itertools
import json
import struct
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simharness.scenarios.clips.tfrecord import masked_checksum
from simharness.scenarios.clips.waymo_messages import message_class

BLOCK_M, KERB_M, JUNCTION_M, LANE_M = 80.0, 7.0, 10.0, 3.5
ORIGIN = 3000 - 1500j  # places are complex numbers
DIRECTIONS = (1, 1j, -1, -1j)
RED, GREEN = 4, 6


class Lane(NamedTuple):
    points: np.ndarray
    in_junction: bool
    light: int | None = None


class Grid(NamedTuple):
    lanes: list[Lane]
    exits: list[list[int]]
    edges: list[np.ndarray]
    roads: list[np.ndarray]  # rectangles that together are the drivable area


class Traffic(NamedTuple):
    places: np.ndarray  # [agent, step]; agent 0 is the ego
    velocities: np.ndarray
    headings: np.ndarray
    valid: np.ndarray
    is_walker: np.ndarray


def line(*corners):
    parts = [np.linspace(a, b, int(abs(b - a) / 0.5) + 1)[:-1] for a, b in itertools.pairwise(corners)]
    return ORIGIN + np.concatenate([*parts, corners[-1:]])


def grid(size):
    """`size` junctions a side. East and west have green."""
    lanes, far, share = [], (size - 1) * BLOCK_M, np.linspace(0, 1, 30)
    for column, row, way in itertools.product(range(size), range(size), DIRECTIONS):
        centre = complex(column, row) * BLOCK_M
        entry = centre - way * (JUNCTION_M + 0.5j * LANE_M)
        lanes.append(Lane(line(entry - way * (BLOCK_M - 2 * JUNCTION_M), entry), False))
        for turn in 1, 1j, -1j:
            leaving = centre + way * turn * (JUNCTION_M - 0.5j * LANE_M)
            bend = entry + way * ((leaving - entry) / way).real * (0.5 if turn == 1 else 1)
            curve = (1 - share) ** 2 * entry + 2 * share * (1 - share) * bend + share**2 * leaving
            lanes.append(Lane(ORIGIN + curve, True, GREEN if way.real else RED))
    starts = np.array([lane.points[0] for lane in lanes])
    exits = [np.flatnonzero(abs(starts - lane.points[-1]) < 0.01).tolist() for lane in lanes]
    square = np.array([-1 - 1j, -1 + 1j, 1 + 1j, 1 - 1j, -1 - 1j]) * (BLOCK_M / 2 - KERB_M)
    middles = (np.arange(-1, size) + 0.5) * BLOCK_M
    edges = [line(*(complex(x, y) + square)) for x, y in itertools.product(middles, middles)]
    strip = np.array(
        [-BLOCK_M - KERB_M * 1j, far + BLOCK_M - KERB_M * 1j, far + BLOCK_M + KERB_M * 1j, -BLOCK_M + KERB_M * 1j]
    )
    roads = [ORIGIN + way * strip + across * n * BLOCK_M for n in range(size) for way, across in ((1, 1j), (1j, 1))]
    return Grid(lanes, exits, edges, roads)


def traffic(size, agents, steps, seed):
    """East and west, columns drive at steady speeds. North and south, queues wait. Every fifth agent walks."""
    random, times = np.random.default_rng(seed), np.arange(steps) * 0.1
    places, velocities = np.zeros((agents, steps), complex), np.zeros((agents, steps), complex)
    headings, speeds = np.zeros((agents, steps)), random.uniform(5, 8, (size, 4))
    is_walker, counts = np.arange(agents) % 5 == 4, np.zeros((size, 4), int)
    for agent in range(agents):
        street, side = (0, 0) if agent == 0 else (random.integers(size), random.integers(4))
        way, rank = DIRECTIONS[side], counts[street, side]
        counts[street, side] += 1
        start = (1j if way.real else 1) * street * BLOCK_M - way * (size - 1) * BLOCK_M * (side > 1)
        if is_walker[agent]:
            speed, offset = random.uniform(0.8, 1.6), random.uniform(15, 50) - (KERB_M + random.uniform(1, 3)) * 1j
        elif way.real:
            speed, offset = speeds[street, side], 14 * rank - 50 - 0.5j * LANE_M
        else:
            speed, offset = 0.0, BLOCK_M * (rank // 6) - JUNCTION_M - 4 - 7 * (rank % 6) - 0.5j * LANE_M
        places[agent] = ORIGIN + start + way * (offset + speed * times)
        velocities[agent], headings[agent] = way * speed, np.angle(way)
    valid = np.ones((agents, steps), bool)
    valid[-1, :60], valid[-2, 70:] = False, False  # one comes late and one leaves
    return Traffic(places * valid, velocities * valid, headings * valid, valid, is_walker)


def waymo_scenario(name, size=2, agents=12, steps=91, seed=0):
    """The message, for a test to change. Agent i has id 100 + i."""
    streets, movers = grid(size), traffic(size, agents, 91, seed)
    scenario = message_class("Scenario")(id=name.encode(), timestamps=np.arange(steps) * 0.1, ego_index=0)
    for agent, is_walker in enumerate(movers.is_walker):
        track = scenario.tracks.add(id=100 + agent, type=2 if is_walker else 1)
        box = (
            {"length": 0.8, "width": 0.7, "height": 1.7} if is_walker else {"length": 4.6, "width": 2.0, "height": 1.6}
        )
        for place, velocity, heading, valid in zip(*(part[agent, :steps].tolist() for part in movers[:4])):
            motion = {"x": place.real, "y": place.imag, "heading": heading, "vx": velocity.real, "vy": velocity.imag}
            track.states.add(**(motion | box | {"z": 12.8} if valid else {}), valid=valid)
    for agent in range(1, min(agents - 2, 8)):
        scenario.to_predict.add(track_index=agent)

    def points(places):
        return [{"x": place.real, "y": place.imag, "z": 12.0} for place in places.tolist()]

    for index, (lane, exits) in enumerate(zip(streets.lanes, streets.exits)):
        content = {"type": 2, "speed_limit_mph": 20, "points": points(lane.points), "exits": exits}
        scenario.features.add(id=index, lane=content)
    for index, edge in enumerate(streets.edges):
        scenario.features.add(id=10_000 + index, road_edge={"type": 1, "points": points(edge)})
    lit = [(index, lane) for index, lane in enumerate(streets.lanes) if lane.light][:24]
    signals = [{"lane_id": index, "state": lane.light, "stop_point": points(lane.points)[0]} for index, lane in lit]
    for _ in range(steps):
        scenario.signal_steps.add(signals=signals)
    return scenario


def framed(record):
    parts = struct.pack("<Q", len(record)), record
    return b"".join(part + struct.pack("<I", masked_checksum(part)) for part in parts)


def write_shard(path, scenarios):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for scenario in scenarios:
            file.write(framed(scenario.SerializeToString()))
    return path


def write_argoverse(root, name, size=2, agents=12, steps=110, seed=0):
    """Returns the scenario's parquet file. Agent i has id 100 + i, apart from the ego."""
    streets, movers, folder = grid(size), traffic(size, agents, 110, seed), root / name
    folder.mkdir(parents=True)
    agent, step = np.nonzero(movers.valid[:, :steps])
    places, velocities = movers.places[agent, step], movers.velocities[agent, step]
    table = {
        "observed": step < 50,
        "track_id": np.where(agent == 0, "AV", (100 + agent).astype(str)),
        "object_type": np.where(movers.is_walker[agent], "pedestrian", "vehicle"),
        "object_category": np.select([agent == 1, (agent > 1) & (agent < 5)], [3, 2], 1),
        "timestep": step,
        "position_x": places.real,
        "position_y": places.imag,
        "heading": movers.headings[agent, step],
        "velocity_x": velocities.real,
        "velocity_y": velocities.imag,
        "city": ["grid"] * len(step),
    }
    pq.write_table(pa.table(table), folder / f"scenario_{name}.parquet")

    def points(places):
        return [{"x": round(place.real, 2), "y": round(place.imag, 2), "z": 0.0} for place in places.tolist()]

    lanes = {}
    for index, (lane, exits) in enumerate(zip(streets.lanes, streets.exits)):
        middle = lane.points[np.linspace(0, len(lane.points) - 1, 12).astype(int)]
        left = 0.5j * LANE_M * np.exp(1j * np.angle(np.gradient(middle)))
        lanes[index] = {"id": index, "centerline": points(middle), "successors": exits, "lane_type": "VEHICLE"}
        lanes[index] |= {"left_lane_boundary": points(middle + left), "right_lane_boundary": points(middle - left)}
        lanes[index] |= {"left_lane_mark_type": "NONE" if lane.in_junction else "DASHED_YELLOW"}
        lanes[index] |= {"right_lane_mark_type": "NONE", "is_intersection": lane.in_junction}
    areas = {index: {"id": index, "area_boundary": points(road)} for index, road in enumerate(streets.roads)}
    content = {"drivable_areas": areas, "lane_segments": lanes, "pedestrian_crossings": {}}
    (folder / f"log_map_archive_{name}.json").write_text(json.dumps(content))
    return folder / f"scenario_{name}.parquet"
