"""`score_continuation`: from samples of all agents' futures to their scores."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from simharness.continuation.futures import Futures, checked_futures
from simharness.continuation.task import Task
from simharness.metrics.continuation.displacement import displacement_scores
from simharness.metrics.continuation.likelihoods import Histogram
from simharness.metrics.continuation.protocols import FEATURES
from simharness.metrics.continuation.realism import measure_realism, weighted_means
from simharness.metrics.continuation.worlds import BOX, LEAD_IN, LOG, POSE, Worlds
from simharness.scenarios.clip import POSE_FIELDS, SIZE_FIELDS, AgentType, columns
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import Scene


@dataclass(frozen=True)
class ContinuationScores:
    """Distances are in metres, the rest are fractions. NaN stands for a score to which no logged value counts."""

    protocol: str
    realism: float
    kinematic: float
    interactive: float
    map: float
    min_ade: float  # future steps only, the best joint sample
    min_ade_per_agent: float  # each agent's own best sample
    min_ade_sim_agents: float  # Waymo's, which averages in the history
    ade_sim_agents: float
    coverage: float
    min_fde: float
    min_fde_per_agent: float
    brier_min_fde: float
    miss_rate: float
    miss_rate_per_agent: float
    collision_rate: float
    offroad_rate: float
    traffic_light_violation_rate: float
    likelihoods: dict[str, float]  # the components of realism, by feature
    scored_ids: Array = field(repr=False)
    histograms: dict[str, Histogram] = field(repr=False)
    features: dict[str, Array] = field(repr=False)  # [the log and then each sample, scored agent, future step]

    def as_dict(self) -> dict[str, float]:
        """By the names of SCORE_NAMES."""
        return dict(zip(SCORE_NAMES, [*(getattr(self, name) for name in _TOTALS), *self.likelihoods.values()]))


_TOTALS = tuple(member.name for member in fields(ContinuationScores) if member.type is float)
SCORE_NAMES = (*_TOTALS, *(f"{feature}_likelihood" for feature in FEATURES))


def score_continuation(
    scene: Scene, object_ids: Any, states: Any, protocol: str | None = None, probability: Any = None
) -> ContinuationScores:
    """Score samples of the future of all agents that are there at the end of the history.

    Args:
        scene: From `open_scenes`.
        object_ids: (agents,), in any order. Argoverse 2's "AV" is also 0.
        states: (samples, agents, steps, 4): x, y, z and heading of the box centres, in the data set's frame.
        protocol: "av2", "av2-paper", "wosac-2025", "wosac-2024", "waymo-paper" or "navsim". By default the data set's.
        probability: (samples,) or (samples, agents), for `brier_min_fde`. By default all are equally likely.
    """
    task = Task.of(scene, protocol)
    return score_futures(task, checked_futures(task, object_ids, states, probability))


def score_futures(task: Task, futures: Futures) -> ContinuationScores:
    clip, worlds, rows = task.clip, _worlds(task, futures.states), task.rows[task.scored]
    realism = measure_realism(worlds, clip.types[rows] == AgentType.VEHICLE, clip, task.protocol)
    likelihoods = {name: histogram.likelihood for name, histogram in realism.histograms.items()}
    past_steps = clip.states["valid"][rows, : task.now + 1].sum(axis=1)
    probability = futures.probability[:, task.scored].mean(axis=1)
    errors = displacement_scores(
        worlds, task.logged_future()[task.scored], past_steps, np.isin(rows, clip.to_predict), probability
    )
    totals = weighted_means(likelihoods, task.protocol.weights) | errors | realism.rates
    return ContinuationScores(
        protocol=task.protocol.name,
        likelihoods=likelihoods,
        scored_ids=clip.ids[rows],
        histograms=realism.histograms,
        features=realism.features,
        **{name: float(value) for name, value in totals.items()},
    )


def _worlds(task: Task, states: Array) -> Worlds:
    samples, agents, steps, _ = states.shape
    logged = task.clip.states[task.rows, task.now + 1 - LEAD_IN : task.now + 1 + steps]
    poses = np.empty((samples + 1, agents, LEAD_IN + steps, 4), np.float32)
    poses[LOG, :, LEAD_IN:], poses[LOG + 1 :, :, LEAD_IN:] = task.logged_future(), states
    poses[:, :, :LEAD_IN] = columns(logged[:, :LEAD_IN], POSE_FIELDS)
    boxes = columns(logged[:, LEAD_IN - 1], SIZE_FIELDS).astype(np.float32)  # Waymo's oddity: also for the log
    return Worlds(poses.view(POSE)[..., 0], logged["valid"].copy(), boxes.view(BOX)[:, 0], task.scored)
