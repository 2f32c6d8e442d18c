"""`lane-follow` as the traffic of a planner's episode. It drives the vehicles that are there at the start."""

import functools
import zlib

import numpy as np

from simharness.agents.lane_follow.fleet import draw_intentions, first_movers, step_fleet
from simharness.agents.lane_follow.network import Network, network_of
from simharness.agents.lane_follow.styles import AGENT, set_motion
from simharness.agents.traffic.model import copies_of
from simharness.agents.traffic.replay import LogTraffic
from simharness.scenarios.geometry import norm
from simharness.scenarios.kernels import Array, Record, kernel, rule
from simharness.scenarios.road_map import RoadMap
from simharness.scenarios.scene import Scene
from simharness.scenarios.tracks import Kind, Tracks, place
from simharness.scenarios.vehicle import LENGTH_M, WIDTH_M, body


class LaneFollowTraffic:
    """Later vehicles are left out, and all else follows the log. The draw depends on the scene's token alone."""

    reacts = True

    def __init__(self, scene: Scene, logged: Tracks) -> None:
        objects, states = LogTraffic(scene, logged).tracks
        kept = (objects["kind"] != Kind.VEHICLE) | (objects["first_step"] == 0)
        self.scene, self.objects, self.states = scene, objects[kept], states.compress(kept, axis=1)
        agents, first = np.zeros(len(self.objects) + 1, AGENT), self.states[0, :, 0]
        others = agents[:-1]  # the ego is last
        for field in "x", "y", "heading":
            others[field] = first[field]
        agents["length"] = np.append(self.objects["length"], LENGTH_M)
        agents["width"] = np.append(self.objects["width"], WIDTH_M)
        others["is_driven"] = others["follows_lanes"] = self.objects["kind"] == Kind.VEHICLE
        others["is_walker"] = self.objects["kind"] == Kind.PEDESTRIAN
        set_motion(others, np.nan_to_num(first["vx"]), np.nan_to_num(first["vy"]))
        agents["speed"][-1] = 1.0  # not parked, so nobody plans a way around it
        random = np.random.default_rng(zlib.crc32(scene.token.encode()))
        self.intentions = draw_intentions(_network(scene.map), agents, 1, states.shape[2], random)

    def start(self, worlds: int) -> "_Worlds":
        return _Worlds(self, worlds)


class _Worlds:
    def __init__(self, traffic: LaneFollowTraffic, worlds: int) -> None:
        self._traffic, self._movers = traffic, first_movers(traffic.intentions.agents, worlds)
        self.tracks = Tracks(traffic.objects, copies_of(traffic.states[0], worlds))
        # A vehicle's logged future is no longer its own.
        self.tracks.states["valid"][:, traffic.intentions.agents["is_driven"][:-1], 1:] = False

    def advance(self, rollouts: Array, first: int, last: int) -> None:
        scene, intentions = self._traffic.scene, self._traffic.intentions
        for step in range(first, last):
            is_red = np.zeros(len(scene.map.lanes), np.bool_)
            is_red[list(scene.red_lanes(step))] = True
            _show_others(intentions.agents, rollouts, self.tracks.states, step, self._movers)
            step_fleet(intentions, step, is_red, self._movers)
            _record(intentions.agents, self._movers, step + 1, self.tracks.states)


@functools.lru_cache(maxsize=2)
def _network(road_map: RoadMap) -> Network:
    lines = [np.column_stack([lane.baseline, np.zeros(len(lane.baseline))]) for lane in road_map.lanes]
    links = [(index, after) for index, lane in enumerate(road_map.lanes) for after in lane.successors]
    limits = road_map.arrays.speed_limits
    return network_of(lines, np.array(links, np.int64).reshape(-1, 2), limits, np.zeros(len(lines), np.bool_))


@kernel
def _show_others(agents: Array, rollouts: Array, states: Array, step: int, movers: Array) -> None:
    for world in range(len(movers)):
        for row in range(len(agents) - 1):
            if not agents[row].is_driven:
                state = states[world, row, step]
                movers[world, row].is_present = state.valid
                _show(movers[world, row], state.x, state.y, state.cos, state.sin, state.vx, state.vy)
        ego = rollouts[world, step]
        outline = body(ego)
        _show(movers[world, -1], outline.x, outline.y, ego.cos, ego.sin, ego.vx * ego.cos, ego.vx * ego.sin)


@rule
def _show(mover: Record, x: float, y: float, cos: float, sin: float, vx: float, vy: float) -> None:
    speed = norm(vx, vy)
    mover.x, mover.y, mover.box_cos, mover.box_sin = x, y, cos, sin
    mover.speed, mover.cos, mover.sin = (speed, vx / speed, vy / speed) if speed > 0.0 else (0.0, cos, sin)


@kernel
def _record(agents: Array, movers: Array, step: int, states: Array) -> None:
    for world in range(len(movers)):
        for row in range(len(agents) - 1):
            if agents[row].is_driven:
                mover = movers[world, row]
                vx, vy = mover.speed * mover.cos, mover.speed * mover.sin
                place(states[world, row, step], mover.x, mover.y, mover.heading, vx, vy)
