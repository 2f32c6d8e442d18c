"""`vision`: sees the road in the strip, picks a path, and sets its speed by what stands or drives on it."""

import math

import numpy as np

from simharness.agents.car_following import Driver, idm_acceleration
from simharness.agents.planners.vision.calibration import Calibration, calibrate
from simharness.agents.planners.vision.perception import Sighting, perceive, remembered
from simharness.agents.planners.vision.steering import ARCS_M, choose_path
from simharness.agents.policy import Observation, Policy
from simharness.scenarios.appearance import LIGHT_BEYOND_LINE_M, LIGHT_SPACING_M
from simharness.scenarios.geometry import clamp, to_frame
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import LEFT, RIGHT
from simharness.scenarios.vehicle import AXLE_TO_CENTRE_M, FRAME_S, LENGTH_M, PLAN_STEPS, STEP_S, WIDTH_M

_STYLE = Driver(most_acceleration=1.5, most_braking=3.6, exponent=4)
_CRUISE_MPS = 11.0
_CORNERING_MPS2 = 2.5
_MOST_JERK_MPS3 = 4.0
_NOSE_M = AXLE_TO_CENTRE_M + LENGTH_M / 2
_CORRIDOR_M = WIDTH_M / 2 + 0.15
_SAME_LANE_M = 2.2


class Vision(Policy):
    """Made for rendered frames, whose colours it knows. It remembers the ground and its leader from frame to frame."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._calibration: Calibration | None = None
        self._last: tuple[Array, Array, float] | None = None  # the ego's motion, the ground, the distance to the leader

    def __call__(self, obs: Observation) -> Array:
        ego = obs["ego"].astype(np.float64)
        speed = max(ego[-1, 3], 0.0)
        travelled = math.hypot(*ego[-2, :2])
        # The last call is of use only if it was made one frame ago.
        last = self._last if self._last and np.array_equal(self._last[0], ego[-2, 3:]) else None
        if last is None or self._calibration is None:
            self._calibration = calibrate(obs["camera"])
        seen = perceive(obs["camera"], self._calibration)
        ground = remembered(seen.ground, last[1], ego[-2, :3]) if last else seen.ground

        bend = -ego[-2, 2] / max(travelled, 0.5)
        path = choose_path(ground, seen.feet[~seen.is_vehicle], int(obs["command"]), bend, speed)
        gap, is_vehicle = _leader(path, seen)
        leader_speed = 0.0
        if is_vehicle:
            measured = (gap - last[2] + travelled) / FRAME_S if last else math.nan
            leader_speed = max(measured, 0.0) if -3 < measured < speed + 8 else 0.6 * speed
        self._last = ego[-1, 3:], ground, gap

        stop = _red_light(seen.lights, path, int(obs["command"]), speed)
        arcs = _drive(path, speed, ego[-1, 5], [(gap, leader_speed), (stop, 0.0)])
        return np.column_stack([np.interp(arcs, ARCS_M, path[:, column]) for column in range(3)])


def _leader(path: Array, seen: Sighting) -> tuple[float, bool]:
    """The distance from the nose to the first object in the way, and whether that is a vehicle."""
    arcs, aside = _along(path, seen.feet)
    in_way = np.flatnonzero((np.abs(aside) < _CORRIDOR_M) & (arcs > _NOSE_M - 1))
    if len(in_way) == 0:
        return math.inf, False
    first = in_way[arcs[in_way].argmin()]
    return arcs[first] - _NOSE_M, bool(seen.is_vehicle[first])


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


def _drive(path: Array, speed: float, acceleration: float, leaders: list[tuple[float, float]]) -> Array:
    """The arc length at each step, behind leaders that each have a gap and a constant speed."""
    bends = np.abs(np.gradient(path[:, 2], ARCS_M)) + 1e-4
    limits = np.minimum(np.sqrt(_CORNERING_MPS2 / bends), max(_CRUISE_MPS, speed))
    limits = np.sqrt(np.minimum.accumulate((limits**2 + 2 * ARCS_M)[::-1])[::-1] - 2 * ARCS_M)  # brake in time, at 1 m/s2
    arc, arcs = 0.0, []
    for step in range(PLAN_STEPS):
        limit = limits[min(int(arc), len(limits) - 1)]
        wanted = min(
            idm_acceleration(_STYLE, speed, limit, gap + lead * step * STEP_S - arc, min(lead, speed + 2))
            for gap, lead in leaders
        )
        acceleration += clamp(wanted - acceleration, -_MOST_JERK_MPS3 * STEP_S, _MOST_JERK_MPS3 * STEP_S)
        arc += speed * STEP_S
        speed = max(speed + acceleration * STEP_S, 0.0)
        arcs.append(arc)
    return np.array(arcs)
