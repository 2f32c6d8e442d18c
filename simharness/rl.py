"""For reinforcement learning: acceleration and steering as the action, and a vector of states as the observation."""

import math

import numpy as np
from gymnasium import spaces

from simharness.agents.bicycle import curvature
from simharness.episode import Episode
from simharness.scenarios.clock import PLAN_STEPS, STEP_S
from simharness.scenarios.errors import PlanError
from simharness.scenarios.geometry import to_frame, to_local
from simharness.scenarios.kernels import Array
from simharness.scenarios.paths import pose_at, project

MOST_ACCELERATION_MPS2, MOST_STEERING_RAD = 4.0, 0.5
_ROUTE_AHEAD_M = np.arange(0.0, 50.0, 5.0)
_OBJECTS = 8
_METRES, _SPEED_MPS, _SIZE_M = 50.0, 15.0, 5.0  # each becomes 1
_STATE_SIZE = 10 + 3 * len(_ROUTE_AHEAD_M) + 9 * _OBJECTS
_STATE_BOUND = 5.0


def control_space() -> spaces.Box:
    return spaces.Box(-1.0, 1.0, (2,), np.float32)


def state_space() -> spaces.Box:
    return spaces.Box(-_STATE_BOUND, _STATE_BOUND, (_STATE_SIZE,), np.float32)


def plan_of_controls(episode: Episode, controls: object) -> Array:
    """The plan that holds an acceleration and a steering angle, each from -1 to 1, and never reverses."""
    given = np.asarray(controls)
    if given.shape != (2,) or given.dtype.kind not in "fiu" or not np.isfinite(given).all():
        raise PlanError(f"The controls must be two finite numbers, acceleration and steering, not {controls!r}.")
    acceleration, steering = given.clip(-1, 1) * (MOST_ACCELERATION_MPS2, MOST_STEERING_RAD)
    travels = np.maximum(episode.world.ego["vx"][0] + acceleration * np.arange(PLAN_STEPS) * STEP_S, 0.0) * STEP_S
    turns = travels * curvature(steering)
    before = turns.cumsum() - turns
    return np.column_stack([travels * np.cos(before), travels * np.sin(before), turns]).cumsum(axis=0)


def state_vector(episode: Episode, command: int) -> Array:
    """Scaled to about 1, in the ego's frame. It is privileged: the route and the objects are the simulator's own.

    Speed, acceleration, steering, the share of the episode that is left and the distance to a red light; the command,
    one-hot; whether a light is red; ten poses of the route; and the eight nearest objects, each as presence, x, y,
    the cosine and sine of its heading, vx, vy, length and width.
    """
    world, rules = episode.world, episode.course.rules
    ego, centerline = world.ego[0], world.route.centerline
    arc = project(centerline, float(ego["x"]), float(ego["y"]))
    route = to_local(np.array([pose_at(centerline, arc + ahead) for ahead in _ROUTE_AHEAD_M.tolist()]), world.pose)
    red_lanes = world.scene.red_lanes(world.step).intersection(world.route.lanes)
    lines = [project(centerline, *world.scene.map.lanes[lane].baseline[0].tolist()) - arc for lane in red_lanes]
    light = min((line for line in lines if line > 0), default=math.inf)
    own = [ego["vx"] / _SPEED_MPS, ego["ax"] / MOST_ACCELERATION_MPS2, ego["steering"] / MOST_STEERING_RAD]
    own += [1 - world.step / rules.steps, min(light / _METRES, 1.0), *np.eye(4)[command], light < _METRES]

    states = world.tracks.states[0, :, world.step]
    x, y = to_frame(states["x"] - ego["x"], states["y"] - ego["y"], ego["cos"], ego["sin"])
    columns = (
        *(states["valid"], x / _METRES, y / _METRES, *to_frame(states["cos"], states["sin"], ego["cos"], ego["sin"])),
        *to_frame(states["vx"] / _SPEED_MPS, states["vy"] / _SPEED_MPS, ego["cos"], ego["sin"]),
        *(world.tracks.objects[side] / _SIZE_M for side in ("length", "width")),
    )
    nearest = np.column_stack(columns)[states["valid"]][np.hypot(x, y)[states["valid"]].argsort()[:_OBJECTS]]
    parts = own, (route / (_METRES, _METRES, math.pi)).ravel(), np.nan_to_num(nearest).ravel()
    state = np.concatenate(parts, dtype=np.float32).clip(-_STATE_BOUND, _STATE_BOUND)
    return np.pad(state, (0, _STATE_SIZE - len(state)))
