import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from helpers import straight

from simharness import Sensors
from simharness.scenarios.errors import PlanError
from simharness.vector_environment import DriveVectorEnv

NAME = "simharness/Drive-v0"
RL = {"action": "controls", "observation": "state"}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "options", [RL, {"sensors": Sensors(rear=True, history=2, strip_size=(64, 16))}], ids=["rl", "strips"]
)
def test_the_native_vector_environment_equals_gymnasiums_own(mode, options):
    options = options | {"num_envs": 3, "horizon": 1.5}
    native = gymnasium.make_vec(NAME, autoreset_mode=mode, **options)
    plain = gymnasium.make_vec(NAME, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **options)
    assert isinstance(native, DriveVectorEnv) and native.metadata["autoreset_mode"] == mode
    assert data_equivalence(native.reset(seed=5), plain.reset(seed=5), exact=True)
    native.action_space.seed(0)
    endings = 0
    for _ in range(8):
        actions = native.action_space.sample()
        ours, theirs = native.step(actions), plain.step(actions)
        assert data_equivalence(ours[:4], theirs[:4], exact=True) and repr(ours[4]) == repr(theirs[4])
        assert ours[0] in native.observation_space
        endings += ours[2].sum()
        if mode == AutoresetMode.DISABLED and ours[2].any():
            assert data_equivalence(
                *(env.reset(options={"reset_mask": ours[2]}) for env in (native, plain)), exact=True
            )
    assert endings == 6


def test_a_bad_plan_advances_no_environment():
    envs = gymnasium.make_vec(NAME, 2, cameras="none")
    assert envs.reset(options={"token": ["curve", "cut-in"]})[1]["token"].tolist() == ["curve", "cut-in"]
    with pytest.raises(PlanError, match="NaN"):
        envs.step([straight(8), straight(8) * np.nan])
    assert envs.step([straight(8)] * 2)[4]["time"].tolist() == [0.5, 0.5]


def test_gymnasiums_checker_passes_without_a_warning(recwarn):
    check_env(gymnasium.make(NAME, **RL).unwrapped)
    assert not recwarn.list


def test_controls_accelerate_and_steer_the_vehicle():
    env = gymnasium.make(NAME, **RL)
    env.reset(options={"token": "blocked-lane"})
    for _ in range(8):
        state = env.step(np.array([0.25, 0.1]))[0]
    end = env.unwrapped.episode.rollout[0, -1]
    assert (end["ax"], end["steering"]) == pytest.approx((1.0, 0.05), rel=0.12)
    assert state[:4] == pytest.approx([end["vx"] / 15, end["ax"] / 4, end["steering"] / 0.5, 0])


def test_the_state_shows_the_light_the_route_and_the_nearest_object():
    env = gymnasium.make(NAME, **RL)
    state = env.reset(options={"token": "red-light"})[0]
    assert state[4:10] == pytest.approx([30 / 50, 0, 1, 0, 0, 1])
    assert state[10:40].reshape(10, 3)[:, 0] * 50 == pytest.approx(np.arange(0, 50, 5), abs=1e-4)
    objects = env.reset(options={"token": "cut-in"})[0][40:].reshape(8, 9)
    assert objects[:, 0].tolist() == [1, 1, 1, 0, 0, 0, 0, 0]
    assert objects[0, 1:] * (50, 50, 1, 1, 15, 15, 5, 5) == pytest.approx([18, 3.6, 1, 0, 7, 0, 4.6, 1.9], abs=1e-3)
