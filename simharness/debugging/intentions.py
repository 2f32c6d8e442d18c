"""What a policy meant to do at each decision, before the tracker had its say."""

import numpy as np

from simharness.agents.plans import sample_plans
from simharness.debugging.replay import Replay
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.kernels import Array
from simharness.scenarios.vehicle import ego_poses


def planned_poses(replay: Replay, decision: int) -> Array:
    """A plan as the tracker is given it: (41, 3) in the world, from the ego's pose at the decision."""
    step = replay.decision_steps[decision]
    time_us = replay.scene.time_us + round(step * STEP_S * 1e6)
    poses = sample_plans(replay.episode.plans[decision][None], ego_poses(replay.rollout)[step], time_us)
    return poses[0, :, None].view(np.float64)


def intended_poses(replay: Replay, decision: int) -> Array:
    """The path driven up to a decision and the plan made there, (steps, 3), with a heading that does not jump."""
    poses = np.vstack([ego_poses(replay.rollout)[: replay.decision_steps[decision]], planned_poses(replay, decision)])
    poses[:, 2] = np.unwrap(poses[:, 2])
    return poses
