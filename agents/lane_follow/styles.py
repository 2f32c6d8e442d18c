"""Draws how each agent means to drive. The same distributions serve every scene and data set."""

import numpy as np

from simharness.agents.lane_follow.network import Network
from simharness.scenarios.kernels import Array

# An agent at the end of its history. `course` is the direction in which it moves.
AGENT = np.dtype(
    [(name, "f8") for name in ("x", "y", "z", "heading", "course", "speed", "acceleration", "yaw_rate")]
    + [("length", "f8"), ("width", "f8")]
    + [(name, "?") for name in ("is_driven", "follows_lanes", "is_bike", "is_walker")],
    align=True,
)
NO_LANE = -1
STYLE = np.dtype(
    [("lane", "i8"), ("lane_arc", "f8"), ("aside", "f8"), ("settling_m", "f8"), ("bend", "f8")]
    + [("first_speed", "f8"), ("change_s", "f8"), ("cruise_speed", "f8"), ("response_s", "f8")]
    + [
        (name, "f8")
        for name in ("most_acceleration", "braking", "headway_s", "standing_gap_m", "side_gap_m", "cornering")
    ]
)
_STANDING_MPS = 0.4
_PARKED_ASIDE_M = 1.2
_TOWN_MPS, _BIKE_MPS, _WALKING_MPS = 10.0, 5.0, 1.3
_MEAN_WAIT_S = 5.0


def set_motion(agents: Array, vx: Array, vy: Array) -> None:
    """A crawl counts as standing, since it is mostly noise. An agent that is reversing follows no lane."""
    speed = np.hypot(vx, vy)
    agents["speed"] = np.where(speed < _STANDING_MPS, 0.0, speed)
    agents["course"] = np.where(speed < _STANDING_MPS, agents["heading"], np.arctan2(vy, vx))
    agents["follows_lanes"] &= np.cos(agents["course"] - agents["heading"]) > 0


def draw_styles(network: Network, agents: Array, matches: Array, samples: int, random: np.random.Generator) -> Array:
    """STYLE [sample, agent]. An agent heads for `first_speed`, and from `change_s` on for `cruise_speed`."""
    styles = np.zeros((samples, len(agents)), STYLE)
    shape, speed, is_walker = styles.shape, agents["speed"], agents["is_walker"]

    def spread(low: float, high: float) -> Array:
        """Stratified, so that few samples still cover the range."""
        strata = random.permuted(np.broadcast_to(np.arange(samples)[:, None], shape), axis=0)
        return low + (high - low) * (strata + random.random(shape)) / samples

    def bell(scale: float | Array) -> Array:
        """Logistic, with about this standard deviation."""
        share = spread(0.004, 0.996)
        return 0.55 * scale * np.log(share / (1 - share))

    odds = matches["weight"].cumsum(axis=1)
    match = matches[np.arange(len(agents)), (spread(0, 1)[..., None] * odds[:, -1:] > odds).sum(axis=2)]
    is_standing = speed == 0
    has_lane = (match["weight"] > 0) & ~(is_standing & (np.abs(match["aside"]) > _PARKED_ASIDE_M))
    styles["lane"], styles["lane_arc"] = np.where(has_lane, match["lane"], NO_LANE), match["arc"]
    keeps_aside = np.where(agents["is_bike"], spread(0.7, 1.0), spread(0.2, 1.0) * (np.abs(match["aside"]) < 2.0))
    styles["aside"] = match["aside"] * keeps_aside + bell(0.1)
    styles["settling_m"] = 8.0 + speed * spread(2.0, 4.0)
    styles["bend"] = (agents["yaw_rate"] * spread(0.0, 1.0) + bell(0.08)) / np.maximum(speed, 1.0)

    limit = np.append(network.speed_limits, np.nan)[styles["lane"]]
    usual = np.where(agents["is_bike"], _BIKE_MPS, np.where(limit > 0, limit, _TOWN_MPS))
    usual = np.where(has_lane, usual, np.where(is_walker, _WALKING_MPS, speed))
    styles["response_s"] = spread(2.0, 4.0)
    trend = agents["acceleration"] * styles["response_s"] * spread(0.5, 2.0) * ~is_walker
    styles["first_speed"] = np.where(is_standing, 0.0, speed + trend + bell(np.where(is_walker, 0.2, 1.6)))
    wait = -np.log(spread(0.001, 1)) * _MEAN_WAIT_S * np.where(is_walker, 3, 1)
    styles["change_s"] = np.where(is_standing, np.where(has_lane | is_walker, wait, np.inf), spread(0.5, 8.0))
    eagerness = np.where(is_standing, spread(0.5, 1.0), spread(0.0, 1.0))
    cruise = speed + eagerness * np.maximum(usual - speed, -0.1 * speed) + bell(np.where(is_walker, 0.2, 1.5))
    styles["cruise_speed"] = np.maximum(cruise, 0.5)

    styles["most_acceleration"], styles["braking"] = spread(1.3, 2.8), spread(1.6, 3.2)
    styles["headway_s"], styles["cornering"] = spread(0.5, 1.5), spread(2.0, 3.8)
    styles["standing_gap_m"] = np.where(is_walker, 0.3, spread(1.5, 4.0))
    styles["side_gap_m"] = spread(0.3, 0.9)
    return styles
