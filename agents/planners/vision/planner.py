"""`vision`: sees the road in the strip, picks a path, and sets its speed by what stands or drives on it."""

import math
from typing import NamedTuple

import numpy as np

from simharness.agents.bicycle import curvature
from simharness.agents.car_following import Driver, idm_acceleration
from simharness.agents.planners.vision.calibration import Calibration, calibrate
from simharness.agents.planners.vision.memory import moved, where_people_walk, with_blind_spots_filled
from simharness.agents.planners.vision.perception import VEHICLE, Sighting, perceive
from simharness.agents.planners.vision.rehearsal import rehearse
from simharness.agents.planners.vision.steering import ARCS_M, choose_path
from simharness.agents.policy import Observation, Policy
from simharness.scenarios.appearance import LIGHT_BEYOND_LINE_M, LIGHT_SPACING_M
from simharness.scenarios.clock import FRAME_S, PLAN_STEPS, STEP_S
from simharness.scenarios.geometry import clamp, to_frame
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import LEFT, RIGHT
from simharness.scenarios.vehicle import AXLE_TO_CENTRE_M, LENGTH_M, WIDTH_M, ego_states

_STYLE = Driver(most_acceleration=1.0, most_braking=3.6, exponent=4)
_CRUISE_MPS = 11.0
_CORNERING_MPS2 = 1.5
_MOST_JERK_MPS3 = 4.0
_NOSE_M = AXLE_TO_CENTRE_M + LENGTH_M / 2
_CORRIDOR_M = WIDTH_M / 2 + 0.25
_SAME_LANE_M = 2.2
_PACES_MPS2 = (math.inf, -1.0, -3.0)  # the most acceleration of each pace that is tried
_STOP_SHORT_M = 1.5  # the tracker overshoots a stop
_TURN_SEEN_M, _CROSSING_RAD, _BERTH_M = 20, 0.7, 1.2
_FIRST_GUESS = 0.6  # a new leader's speed, as a share of the ego's


class _Memory(NamedTuple):
    motion: Array  # the ego's velocity and acceleration, by which the next observation is known to follow on
    seen: Sighting
    gap: float  # to the leader
    steering: float  # as it will be at the next frame


class Vision(Policy):
    """Made for rendered frames, whose colours it knows. It remembers what it saw one frame ago."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._calibration: Calibration | None = None
        self._memory: _Memory | None = None

    def __call__(self, obs: Observation) -> Array:
        ego, command = obs["ego"].astype(np.float64), int(obs["command"])
        speed, travelled = max(ego[-1, 3], 0.0), math.hypot(*ego[-2, :2])
        memory = self._memory if self._memory and np.array_equal(self._memory.motion, ego[-2, 3:]) else None
        if memory is None or self._calibration is None:
            self._calibration = calibrate(obs["camera"])
        seen, walking = perceive(obs["camera"], self._calibration), np.zeros((0, 2))
        if memory:
            earlier = moved(memory.seen, ego[-2, :3])
            seen, walking = with_blind_spots_filled(seen, earlier), where_people_walk(seen, earlier)

        bend = curvature(memory.steering) if memory else -ego[-2, 2] / max(travelled, 0.5)
        path = choose_path(seen.ground, command, bend, speed)
        # Traffic that is met while turning across a road may come from any side, so it is given a wide berth.
        is_crossing = abs(path[_TURN_SEEN_M, 2]) > _CROSSING_RAD
        gap = _gap(path, seen.feet[seen.kinds == VEHICLE], _BERTH_M * is_crossing)
        leader_speed = 0.0 if is_crossing else _FIRST_GUESS * speed
        if memory and -3 < (measured := (gap - memory.gap + travelled) / FRAME_S) < speed + 8:
            leader_speed = max(measured, 0.0)

        in_way = _gap(path, np.vstack([seen.feet[seen.kinds != VEHICLE], walking]))
        stop = min(in_way - _STOP_SHORT_M, _red_light(seen.lights, path, command, speed))
        paces = [_drive(path, speed, ego[-1, 5], [(gap, leader_speed), (stop, 0.0)], most) for most in _PACES_MPS2]
        start = ego_states(np.array([[0.0, 0.0, 0.0, *ego[-1, 3:], memory.steering if memory else 0.0]]))
        plan, steering = rehearse(path, paces, seen, start)
        self._memory = _Memory(ego[-1, 3:], seen, gap, steering)
        return plan


def _gap(path: Array, points: Array, berth: float = 0.0) -> float:
    """The distance from the nose to the first point in the way."""
    arcs, aside = _along(path, points)
    return (
        float(arcs.min(initial=math.inf, where=(np.abs(aside) < _CORRIDOR_M + berth) & (arcs > _NOSE_M - 1))) - _NOSE_M
    )


def _along(path: Array, points: Array) -> tuple[Array, Array]:
    """Each point's arc length on the path, and its offset to the left."""
    dx, dy = points[:, :1] - path[:, 0], points[:, 1:2] - path[:, 1]
    nearest = (dx**2 + dy**2).argmin(axis=1)
    offset, heading = points[:, :2] - path[nearest, :2], path[nearest, 2]
    forward, left = to_frame(offset[:, 0], offset[:, 1], np.cos(heading), np.sin(heading))
    return ARCS_M[nearest] + forward, left


def _red_light(lights: Array, path: Array, command: int, speed: float) -> float:
    """The distance from the nose to the next stop line whose light is red and can still be obeyed."""
    at_line = np.column_stack([lights[:, 0] - LIGHT_BEYOND_LINE_M, lights[:, 1]])
    lines, _ = _along(path, at_line)
    # A light hangs straight on from its stop line, wherever the path turns after that.
    x, y, heading = (np.interp(lines, ARCS_M, path[:, column]) for column in range(3))
    _, aside = to_frame(lights[:, 0] - x, lights[:, 1] - y, np.cos(heading), np.sin(heading))
    miss = np.abs(aside - {LEFT: LIGHT_SPACING_M, RIGHT: -LIGHT_SPACING_M}.get(command, 0.0))
    gaps = lines - _NOSE_M
    ours = (miss < _SAME_LANE_M + 0.05 * lines) & (gaps > speed**2 / (4 * _STYLE.most_braking) - 1.5)
    for gap in np.sort(gaps[ours]):
        row = np.flatnonzero(ours & (np.abs(gaps - gap) < 2 + 0.1 * gap))
        if lights[row[miss[row].argmin()], 2]:
            return float(gap)
    return math.inf


def _drive(path: Array, speed: float, acceleration: float, leaders: list[tuple[float, float]], most: float) -> Array:
    """The arc length at each step, behind leaders that each have a gap and a constant speed."""
    bends = np.abs(np.gradient(path[:, 2], ARCS_M)) + 1e-4
    limits = np.minimum(np.sqrt(_CORNERING_MPS2 / bends), max(_CRUISE_MPS, speed))
    limits = np.sqrt(
        np.minimum.accumulate((limits**2 + 2 * ARCS_M)[::-1])[::-1] - 2 * ARCS_M
    )  # brake in time, at 1 m/s2
    arc, arcs = 0.0, []
    for step in range(PLAN_STEPS):
        limit = limits[min(int(arc), len(limits) - 1)]
        wanted = min(
            idm_acceleration(_STYLE, speed, limit, gap + lead * step * STEP_S - arc, min(lead, speed + 2))
            for gap, lead in leaders
        )
        acceleration += clamp(min(wanted, most) - acceleration, -_MOST_JERK_MPS3 * STEP_S, _MOST_JERK_MPS3 * STEP_S)
        arc += speed * STEP_S
        speed = max(speed + acceleration * STEP_S, 0.0)
        arcs.append(arc)
    return np.array(arcs)
