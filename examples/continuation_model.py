"""A continuation model that the engine steps: `simharness continue --model examples/continuation_model.py:Coasting`."""

import numpy as np


class Coasting:
    """Every agent goes straight on, and gains or loses speed at a rate drawn for each sample."""

    def __call__(self, obs):
        if obs["simulated"].shape[2] == 0:
            now = np.tile(obs["history"][:, -1], (obs["samples"], 1, 1))
            self.poses, self.velocity = now[..., :4], now[..., 4:]
            self.gain = np.random.default_rng(obs["seed"]).normal(1.0, 0.008, (*now.shape[:2], 1))
        self.velocity *= self.gain
        self.poses[..., :2] += 0.1 * self.velocity
        return self.poses  # (samples, agents, 4): one step of 0.1 s
