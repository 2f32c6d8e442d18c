import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import DEVKIT_COLUMNS, play, straight

import simharness
from simharness.agents.planners.baselines import ConstantVelocity, Human, PdmClosed
from simharness.scenarios.errors import DataError, PlanError, SettingError
from simharness.scenarios.geometry import to_local
from simharness.scenarios.vehicle import ego_poses


def make(**options):
    return gymnasium.make("simharness/Drive-v0", **{"cameras": "none"} | options)


@pytest.mark.parametrize("cameras", [None, "none"])
def test_gymnasiums_checker_passes(cameras):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*symmetric and normalized")  # plans are in metres
        check_env(make(cameras=cameras, render_mode="rgb_array").unwrapped)


def test_a_seed_decides_everything():
    def record(seed):
        env = make(cameras="rendered")
        env.action_space.seed(0)
        first = [env.reset(seed=seed), env.reset(), env.reset()]
        steps = [env.step(env.action_space.sample()) for _ in range(8)]
        return [info["token"] for _, info in first], [step[0]["camera"].tobytes() for step in steps], steps[-1][1]

    assert record(3) == record(3) != record(4)


@pytest.mark.parametrize("traffic", ["log", "idm"])
@pytest.mark.parametrize("real", [False, True], ids=["generated", "real"])
def test_one_decision_gives_the_scores_of_score(request, traffic, real):
    where = {"data": request.getfixturevalue("shared") / "navsim/data", "split": "navtest_mini"} if real else {}
    env, random = make(traffic=traffic, replan_interval=4.0, **where), np.random.default_rng(0)
    for token, scene in env.unwrapped.scenes.items():
        plan = straight(*random.uniform((0, -3, -2), (12, 3, 1)))
        info, expected = play(env, lambda obs, plan=plan: plan, token)[0], simharness.score(scene, plan, traffic)
        assert all(info["scores"][name] == getattr(expected, name)[0] for name in (*DEVKIT_COLUMNS, "epdms"))
        assert np.isnan(info["scores"]["ec"])


@pytest.mark.parametrize(
    ("horizon", "interval", "steps"), [(4, 0.5, 8), (12, 1.0, 12), (2.3, 0.4, 6), (8, 4, 2), (0.5, 4, 1)]
)
def test_any_horizon_that_the_log_covers(horizon, interval, steps):
    info, rewards = play(make(traffic="log", horizon=horizon, replan_interval=interval), Human(), "curve")
    assert (len(rewards), info["time"]) == (steps, horizon)
    assert sum(rewards) == info["scores"]["epdms"] > 0.9


def test_a_horizon_beyond_the_log_is_refused():
    env = make(horizon=13)
    with pytest.raises(SettingError, match="12 s of log"):
        env.reset(options={"token": "curve"})
    with pytest.raises(SettingError, match="covers a horizon of 13 s"):
        env.reset()


@pytest.mark.parametrize("options", [{"horizon": 0.25}, {"replan_interval": 5}, {"horizon": np.nan}, {"cameras": "x"}])
def test_faulty_settings_are_refused(options):
    with pytest.raises(SettingError):
        make(**options)


def test_later_observations_are_relative_to_the_present_rear_axle(demo):
    env, scene = make(traffic="log"), demo["left-turn"]
    first, _ = env.reset(options={"token": "left-turn"})
    np.testing.assert_allclose(first["ego"][:, :3], to_local(ego_poses(scene.log.ego[:4]), scene.pose), atol=1e-5)
    obs, commands = first, [first["command"]]
    for step in range(6):
        obs = env.step(Human()(obs, env.unwrapped.episode.world))[0]
        commands.append(obs["command"])
        if step == 0:
            np.testing.assert_array_equal(obs["ego"][:3, 3:], first["ego"][1:, 3:])
    driven = ego_poses(env.unwrapped.episode.rollout)[0, 15:31:5]
    np.testing.assert_allclose(obs["ego"][:, :3], to_local(driven, driven[-1]), atol=1e-5)
    assert commands == [1] + [0] * 6


def test_progress_is_measured_against_pdm_closed_in_the_same_episode():
    env = make(horizon=8)
    assert play(env, PdmClosed(), "curve")[0]["scores"]["ep"] == 1
    slow = next(i for i in play(env, lambda obs: straight(5), "cut-in")[0]["infractions"] if i.metric == "ep")
    play(env, PdmClosed(), "cut-in")
    path = ego_poses(env.unwrapped.episode.rollout)[0]
    assert slow.limit == pytest.approx(np.hypot(*(path[-1] - path[0])[:2]), abs=0.1)


def test_extended_comfort_is_the_share_of_plans_that_agree():
    plans = iter([straight(8)] * 7 + [straight(8, acceleration=-3)])
    assert play(make(), lambda obs: next(plans), "blocked-lane")[0]["scores"]["ec"] == 6 / 7


def test_the_map_covers_an_episode_that_leaves_navsims_square():
    assert play(make(horizon=12), PdmClosed(), "cut-in")[0]["scores"]["dac"] == 1


def test_synthetic_scenes_use_idm_and_refuse_the_human(data):
    env = make(data=data, traffic="log")
    assert play(env, ConstantVelocity(), "second-0-12")[0]["traffic"] == "idm"
    with pytest.raises(SettingError, match="synthetic"):
        play(env, Human(), "second-0-12")


def test_a_bad_plan_changes_nothing_and_a_finished_episode_needs_a_reset():
    env = make(horizon=0.5).unwrapped
    env.reset(seed=0)
    with pytest.raises(PlanError, match="NaN"):
        env.step(np.full((8, 3), np.nan))
    assert env.step(straight(8))[2:4] == (True, False)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(straight(8))


def test_rendered_frames_never_stand_in_for_missing_images(data):
    for interval in 0.5, 4:
        with pytest.raises(DataError, match=r"curve\.jpg is missing.*--cameras rendered"):
            make(data=data, cameras=None, replan_interval=interval).reset(options={"token": "curve"})
