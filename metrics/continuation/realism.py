"""The Sim Agents scores: each feature's likelihood, their weighted means, and the rates of infractions."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from simharness.metrics.continuation.following import time_to_collision
from simharness.metrics.continuation.kinematics import kinematic_features
from simharness.metrics.continuation.likelihoods import Histogram, histogram
from simharness.metrics.continuation.protocols import FEATURES, GROUPS, ContinuationProtocol
from simharness.metrics.continuation.red_lights import red_light_violations
from simharness.metrics.continuation.road_edges import distance_to_road_edge, index_road_edges
from simharness.metrics.continuation.spacing import distance_to_nearest_object
from simharness.metrics.continuation.worlds import LEAD_IN, LOG, Worlds
from simharness.scenarios.clip import Clip
from simharness.scenarios.errors import DataError
from simharness.scenarios.kernels import Array


class Realism(NamedTuple):
    features: dict[str, Array]  # [world, scored agent, future step]
    histograms: dict[str, Histogram]
    rates: dict[str, float]


def measure_realism(worlds: Worlds, is_vehicle: Array, clip: Clip, protocol: ContinuationProtocol) -> Realism:
    """`is_vehicle` is for each scored agent."""
    lines = (
        clip.read_paper_road_edges() if protocol.is_papers and clip.read_paper_road_edges else clip.streets.road_edges
    )
    if not (lines := [line for line in lines if len(line) > 1]):
        raise DataError(f"{clip.where}: its map has no road edge, so it cannot be scored.")
    logged = worlds.logged[worlds.scored, LEAD_IN:]
    spacing, off_road = distance_to_nearest_object(worlds), distance_to_road_edge(worlds, index_road_edges(lines))
    measured = kinematic_features(worlds) | {
        "distance_to_nearest_object": (spacing, logged),
        "time_to_collision": (time_to_collision(worlds), logged & (is_vehicle[:, None] | protocol.is_papers)),
        "distance_to_road_edge": (off_road, logged),
    }
    on_red = red_light_violations(worlds, clip.streets, clip.signals, protocol.history_steps - LEAD_IN)
    flags = {"collision_indication": spacing < 0, "offroad_indication": off_road > 0, "traffic_light_violation": on_red}
    ever = {name: (flag & logged).any(axis=2, keepdims=True) for name, flag in flags.items()}
    rates = {f"{name.removesuffix('_indication')}_rate": float(flag[LOG + 1 :].mean()) for name, flag in ever.items()}
    # Waymo's oddity: others never run a red light in the likelihood, though they do in the rate.
    ever["traffic_light_violation"] &= is_vehicle[:, None]
    binned = measured | {name: (flag, np.ones(flag.shape[1:], np.bool_)) for name, flag in ever.items()}
    features = {name: values for name, (values, _) in measured.items()} | flags
    return Realism(features, {name: histogram(name, *binned[name]) for name in FEATURES}, rates)


def weighted_means(likelihoods: Mapping[str, float], weights: Mapping[str, float]) -> dict[str, float]:
    return {
        group: sum(weights[name] * likelihoods[name] for name in names) / sum(weights[name] for name in names)
        for group, names in ({"realism": FEATURES} | GROUPS).items()
    }
