"""`lane-follow` as a continuation model."""

import numpy as np

from simharness.agents.lane_follow.fleet import draw_intentions, first_movers, step_fleet
from simharness.agents.lane_follow.network import network_of
from simharness.agents.lane_follow.styles import AGENT, set_motion
from simharness.agents.lane_follow.wobble import add_wobble
from simharness.agents.model import History
from simharness.scenarios.clip import POSE_FIELDS, AgentType, LaneType, Light
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import wrap_angle
from simharness.scenarios.kernels import Array

_TREND_STEPS = 8
_STEEPEST_TREND = 4.0  # m/s2
_STOP = (Light.RED, Light.RED_ARROW, Light.YELLOW, Light.YELLOW_ARROW)


def lane_follow(obs: History) -> Array:
    """A light that stops traffic at the end of the history is taken to stay so."""
    streets, signals = obs["map"], obs["signals"]
    is_drawn = np.array([len(line) > 1 for line in streets["lanes"]], np.bool_)
    links = (is_drawn.cumsum() - 1)[streets["successors"][is_drawn[streets["successors"]].all(axis=1)]]
    lines, for_bikes = [line for line in streets["lanes"] if len(line) > 1], streets["lane_types"] == LaneType.BIKE
    network = network_of(lines, links, streets["speed_limits"][is_drawn], for_bikes[is_drawn])
    stopping = signals[(signals["step"] == obs["valid"].shape[1] - 1) & np.isin(signals["state"], _STOP)]
    is_red = np.isin(streets["lane_ids"][is_drawn], stopping["lane_id"])

    random = np.random.default_rng(obs["seed"])
    intentions = draw_intentions(network, _agents(obs), obs["samples"], obs["steps"], random)
    movers = first_movers(intentions.agents, obs["samples"])
    states = np.empty((obs["steps"], *movers.shape, len(POSE_FIELDS)), np.float32)
    poses = movers[..., None].view(np.float64)[..., : len(POSE_FIELDS)]
    for step in range(obs["steps"]):
        step_fleet(intentions, step, is_red, movers)
        states[step] = poses
    states = states.transpose(1, 2, 0, 3).copy()
    add_wobble(states, obs["history"], obs["valid"], random)
    return states


def _agents(obs: History) -> Array:
    history, valid, types = obs["history"][:, -_TREND_STEPS - 1 :], obs["valid"][:, -_TREND_STEPS - 1 :], obs["types"]
    agents = np.zeros(len(types), AGENT)
    agents["x"], agents["y"], agents["z"], agents["heading"], vx, vy = history[:, -1].T
    agents["length"], agents["width"] = obs["sizes"].T[:2]
    agents["is_walker"], agents["is_bike"] = types == AgentType.PEDESTRIAN, types == AgentType.CYCLIST
    agents["follows_lanes"] = (types == AgentType.VEHICLE) | agents["is_bike"]
    agents["is_driven"] = agents["follows_lanes"] | agents["is_walker"]
    set_motion(agents, vx, vy)
    earliest = valid.argmax(axis=1)
    gained = agents["speed"] - np.hypot(*history[np.arange(len(types)), earliest, 4:].T)
    span_s = np.maximum(valid.shape[1] - 1 - earliest, _TREND_STEPS / 2) * STEP_S
    agents["acceleration"] = np.clip(gained / span_s, -_STEEPEST_TREND, _STEEPEST_TREND) * (agents["speed"] > 0)
    turned = wrap_angle(history[:, -1, 3] - history[np.arange(len(types)), earliest, 3])
    agents["yaw_rate"] = turned / span_s
    return agents
