"""Trains a small driver with Stable-Baselines3 on the demo scenes. Run: python examples/train_sb3.py [STEPS]"""

import sys

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import simharness  # noqa: F401 (registers the environment)

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
env = Monitor(gymnasium.make("simharness/Drive-v0", action="controls", observation="state", traffic="log"))
# An episode has eight steps, and its one reward is its EPDMS.
model = PPO("MlpPolicy", env, n_steps=256, gamma=1.0, policy_kwargs={"log_std_init": -2.5}, seed=0, device="cpu")
for stage, more_steps in ("before", 0), ("after", steps):
    model.learn(more_steps)
    epdms, _ = evaluate_policy(model, env, n_eval_episodes=60)
    print(f"EPDMS {stage} training: {100 * epdms:.1f}")
