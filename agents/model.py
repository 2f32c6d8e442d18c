"""What a continuation model is given and what it returns, and the simplest such model."""

from typing import Any

import numpy as np

from simharness.scenarios.clock import STEP_S

History = dict[str, Any]
"""
scene: its id. samples: K, how many are asked for. steps: T, how many steps of 0.1 s. seed: for this scene.
object_ids, types, is_ego, is_scored: (A,), the agents to continue. sizes: (A, 3), length, width and height.
history: (A, H, 6), x, y, z, heading, vx and vy of the box centres, the present last. valid: (A, H).
signals: the lights of the history, as records with step, lane_id, state, and the stop point's x and y.
map: the fields of `Streets`.
simulated: (K, A, t, 4), the steps that a stepped model has returned so far.

A model returns (K, A, T, 4), each x, y, z and heading; or (K, A, 4) to be asked again for each step; or a pair of
such states and their probabilities, (K,) or (K, A).
"""


def constant_velocity(obs: History) -> np.ndarray:
    now, times = obs["history"][:, -1, None], np.arange(1, obs["steps"] + 1)[:, None] * STEP_S
    states = now[..., :4] + np.pad(now[..., 4:] * times, ((0, 0), (0, 0), (0, 2)))
    return np.broadcast_to(states, (obs["samples"], *states.shape))
