import functools

import gymnasium
import numpy as np
import pytest
from helpers import play, straight

import simharness
from simharness.agents.planners.vision.planner import Vision


def braking(rate, obs):
    return straight(float(np.hypot(*obs["ego"][-1, 3:5])), acceleration=-rate)


def mean_epdms(env, make_policy):
    return np.mean([play(env, make_policy(token), token)[0]["scores"]["epdms"] for token in env.unwrapped.scenes])


@pytest.mark.parametrize("token", ["curve", "red-light", "left-turn", "cut-in", "pedestrian", "blocked-lane"])
def test_it_drives_the_demo_without_a_fault(token):
    scores = play(gymnasium.make("simharness/Drive-v0", traffic="log", horizon=8), Vision(), token)[0]["scores"]
    assert [scores[name] for name in ("nc", "dac", "ddc", "tlc")] == [1, 1, 1, 1]
    assert scores["ep"] > 0.6


@pytest.mark.parametrize(("folder", "split"), [("data", "navtest_mini"), ("more", None)])
def test_it_beats_blind_policies_by_five_points_but_not_on_another_scenes_frames(shared, folder, split, tmp_path):
    where = {"data": shared / "navsim" / folder, "split": split, "maps": shared / "navsim/data/maps", "traffic": "log"}
    blind = gymnasium.make("simharness/Drive-v0", cameras="none", **where)
    baseline = max(mean_epdms(blind, lambda _, rate=rate: functools.partial(braking, rate)) for rate in range(6))
    run = simharness.evaluate(out=tmp_path, policy="vision", closed_loop=True, cameras="rendered", workers=2, **where)
    assert run["epdms"] > baseline + 0.05

    other = gymnasium.make("simharness/Drive-v0", cameras="rendered", **where)
    tokens = list(other.unwrapped.scenes)

    def misled(token):
        policy = Vision()
        frames = [other.reset(options={"token": tokens[tokens.index(token) - len(tokens) // 2]})[0]]

        def plan(obs):
            camera = frames[-1]["camera"]
            frames.append(other.step(braking(0, frames[-1]))[0])
            return policy(obs | {"camera": camera})

        return plan

    assert mean_epdms(blind, misled) < baseline
