import subprocess

import numpy as np
import pytest
from helpers import cli, needs, results_of, rows_of, straight
from navsim_files import write_images, write_split

import simharness
from simharness import Sensors, evaluate
from simharness.agents.plugins.hosting import PlanRequest, PolicyHost, PolicySpec
from simharness.scenarios.errors import DataError, PolicyError, SettingError
from simharness.scenarios.rig import CAMERA_NAMES
from simharness.testing import assert_scores

POLICIES = """
import os, pathlib, sys, time
import numpy as np
from simharness import NO_SENSORS, Policy, Sensors

def note(name, text=""):
    with open(pathlib.Path(__file__).with_name(name), "a") as file:
        print(text or os.getpid(), file=file)

def cruise(obs, factor=1.0):
    return np.outer(np.arange(1, 9) / 2, [obs["ego"][-1, 3] * factor, 0, 0])

class Looking(Policy):
    sensors = {"rear": True, "cameras": ["cam_l1", "cam_b0"], "history": 2, "strip_size": (256, 64)}

    def __init__(self):
        note("loaded")

    def __call__(self, obs):
        print("chatter")
        os.write(1, b"more chatter")
        seen = [obs["camera"].mean(), obs["rear_camera"][0].mean(), obs["cameras"]["CAM_L1"][0].image.mean()]
        return cruise(obs, 0.5 + sum(seen) / 1000)

class Fragile:
    sensors = NO_SENSORS

    def __init__(self, fault):
        note("loaded")
        self.fault = fault

    def __call__(self, obs):
        return eval(self.fault) if obs["ego"][-1, 3] == 9 else cruise(obs)

class Batched(Fragile):
    batch_size = 4

    def batch(self, observations):
        note("batches", len(observations))
        return np.stack([Fragile.__call__(self, obs) for obs in observations])
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "policies.py").write_text(POLICIES)
    return tmp_path / "policies.py"


def lines(path):
    return path.read_text().split()


def test_functions_take_arguments_and_are_found_by_file_module_or_entry_point(file, tmp_path):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[simharness.policies]\nmy-cruise = policies:cruise\n")
    for run, name in enumerate(["policies.py:cruise", "policies:cruise", "my-cruise"]):
        options = "--policy-arg", "factor=0.5", "--cameras", "none", "--out", run
        assert cli("eval", "--policy", name, *options, cwd=tmp_path).returncode == 0
        row = rows_of(tmp_path / str(run))["curve"]
        assert row["plan_end_x"] - row["start_x"] == pytest.approx(18)
    with pytest.raises(PolicyError, match="unexpected keyword argument 'facter'"):
        evaluate(out=tmp_path / "run", policy=f"{file}:cruise", policy_args={"facter": 2})


@pytest.mark.parametrize("fields", [{"cameras": ["CAM_X"]}, {"history": 5}, {"strip_size": (9000, 1)}, {"lidar": True}])
def test_faulty_sensors_are_refused(fields):
    with pytest.raises(PolicyError):
        Sensors.of(fields)


def observed(sensors, **options):
    seen = []

    def policy(obs):
        seen.append(obs)
        return straight(9)

    policy.sensors = sensors
    assert_scores(policy, "curve", epdms=0, **options)
    return seen


def test_recorded_sensors_give_the_right_camera_and_frame(own_data):
    write_images([simharness.open_scenes(own_data)["curve"]], CAMERA_NAMES, history=3)
    [obs] = observed(Sensors(rear=True, cameras=("CAM_R1",), history=3, strip_size=(1024, 256)), data=own_data)
    assert obs["camera"].shape == obs["rear_camera"].shape == (3, 256, 1024, 3)
    assert obs["camera"][:, 0, [0, 512, -1], 0].tolist() == [[20 + 4 * f, 4 * f, 80 + 4 * f] for f in (1, 2, 3)]
    assert obs["rear_camera"][-1, 0, [0, 512, -1], 0].tolist() == [72, 152, 132]
    views = obs["cameras"]["CAM_R1"]
    assert [view.loaded for view in views] == [None] * 3
    assert [view.image[0, 0, 0] for view in views] == [104, 108, 112]
    assert (views[-1].path, views[-1].intrinsics[0, 0], views[-1].rotation.shape) == (
        "curve/CAM_R1/curve.jpg",
        1545,
        (3, 3),
    )


def test_rendered_history_is_what_was_seen_before_and_views_that_were_read_come_prepared():
    seen = observed(Sensors(cameras=("CAM_F0", "CAM_B0"), history=2), horizon=1.5, replan_interval=0.5)
    assert np.array_equal(seen[1]["camera"][0], seen[0]["camera"][1])
    assert not np.array_equal(*seen[0]["camera"])
    whole = seen[2]["cameras"]["CAM_F0"][-1].image[28:-28].reshape(512, 2, 960, 2, 3).mean(axis=(1, 3))
    assert np.abs(whole - seen[2]["camera"][-1, :, 544:1504]).mean() < 2

    prepared = []

    def reading(obs):
        prepared.append([name for name, views in obs["cameras"].items() if views[0].loaded is not None])
        return straight(9 + 0 * obs["cameras"]["CAM_B0"][0].image[0, 0, 0])

    reading.sensors = Sensors(front=False, cameras=CAMERA_NAMES)
    assert_scores(reading, "curve", epdms=0, horizon=1.5, replan_interval=0.5)
    assert prepared == [[], ["CAM_B0"], ["CAM_B0"]]


def test_all_images_that_a_policy_asks_for_are_checked_before_it_is_constructed(own_data, file, tmp_path):
    write_split(own_data, "two", {"frame_interval": 1, "tokens": ["curve", "cut-in"]})
    scenes = simharness.open_scenes(own_data, "two")
    write_images(scenes.values(), CAMERA_NAMES, history=2)
    scenes["curve"].image("CAM_L1", 1).unlink()
    with pytest.raises(DataError, match=r"Missing images \(1\):\n.*CAM_L1/curve-1\.jpg"):
        evaluate(out=tmp_path / "run", data=own_data, split="two", policy=f"{file}:Looking")
    assert not (tmp_path / "loaded").exists()


@pytest.mark.parametrize("closed_loop", [False, True])
def test_another_interpreter_gives_the_same_plans(own_data, file, bare_python, tmp_path, closed_loop):
    assert subprocess.run([bare_python, "-c", "import numba"], capture_output=True).returncode == 1
    write_split(own_data, "some", {"frame_interval": 1, "tokens": ["curve", "curve+1", "cut-in"]})
    write_images(simharness.open_scenes(own_data, "some").values(), CAMERA_NAMES, history=2)
    options = {"data": own_data, "split": "some", "policy": f"{file}:Looking"}
    options |= {"closed_loop": True, "horizon": 1.0, "cameras": "rendered"} if closed_loop else {}
    assert evaluate(out=tmp_path / "there", policy_python=bare_python, workers=2, **options)["failed"] == 0
    assert len(lines(tmp_path / "loaded")) == 1
    evaluate(out=tmp_path / "here", **options)
    assert results_of(tmp_path / "there") == results_of(tmp_path / "here")


@pytest.mark.parametrize("policy", ["Fragile", "Batched"])
@pytest.mark.parametrize(
    ("fault", "account"),
    [
        ("os._exit(7)", "exit code 7"),
        ("os.abort()", "exit code -6"),
        ("time.sleep(99)", "no answer within 2 s"),
        ("1 / 0", "ZeroDiv"),
    ],
)
def test_a_crash_or_a_hang_there_costs_only_its_scene(file, bare_python, tmp_path, policy, fault, account):
    options = {"policy_python": bare_python, "policy_timeout": 2, "policy_args": {"fault": fault}}
    evaluate(out=tmp_path / "run", policy=f"{file}:{policy}", **options)
    errors = {token: row["error"] for token, row in rows_of(tmp_path / "run").items() if row["failed"]}
    assert list(errors) == ["curve"] and account in errors["curve"]


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"policy": "gone:f"}, PolicyError, "No module named 'gone'"),
        ({"policy_python": "/no/python"}, PolicyError, "Cannot run --policy-python /no/python"),
        ({"policy_python": "false"}, PolicyError, "exit code 1 while loading"),
        ({"policy": "vision"}, SettingError, "built in"),
        ({"device": "cuda"}, PolicyError, "--device is for NAVSIM agents"),
    ],
)
def test_what_cannot_be_loaded_there_is_named(file, bare_python, tmp_path, options, error, cause):
    with pytest.raises(error, match=cause):
        evaluate(**{"out": tmp_path / "run", "policy": f"{file}:cruise", "policy_python": bare_python} | options)


@pytest.mark.parametrize("closed_loop", [False, True])
def test_batches_give_the_same_results_and_a_spoilt_one_costs_only_its_scene(data, file, tmp_path, closed_loop):
    options = {
        "data": data,
        "policy_args": {"fault": "cruise(obs, 1 / obs['command'])"},
        "closed_loop": closed_loop,
        "limit": 40,
    }
    assert 0 < evaluate(out=tmp_path / "a", policy=f"{file}:Batched", workers=2, **options)["failed"] < 17
    assert len(lines(tmp_path / "loaded")) == 1 and max(map(int, lines(tmp_path / "batches"))) == 4
    evaluate(out=tmp_path / "b", policy=f"{file}:Fragile", **options)
    batched, single = (
        {token: (row["epdms"], row["failed"]) for token, row in rows_of(tmp_path / run).items()} for run in "ab"
    )
    assert batched == single


def test_a_batch_that_fails_where_its_scenes_succeed_alone_is_reported(data, tmp_path):
    class OnlyOne:
        sensors = simharness.NO_SENSORS

        def batch(self, observations):
            [_] = observations
            return [straight(5)]

    summary = evaluate(out=tmp_path, data=data, split="few", policy=OnlyOne)
    assert summary["failed"] == 0 and "too many values to unpack" in summary["batch_error"]


def test_faults_of_a_users_own_are_named_without_a_traceback(file, tmp_path):
    with pytest.raises(PolicyError, match=r"^The policy .* missing a required argument: 'fault'. It takes \(fault\)"):
        evaluate(out=tmp_path / "run", policy=f"{file}:Fragile")
    file.write_text("from . import helper")
    with pytest.raises(PolicyError, match=r"has a relative import\. Name it by its package"):
        evaluate(out=tmp_path / "run", policy=f"{file}:plan")


def test_a_plan_may_be_a_list_of_tensors_with_gradients():
    needs("torch")
    import torch

    assert_scores(lambda obs: list(torch.tensor(straight(9), requires_grad=True)), "red-light", dac=1, cameras="none")


def test_a_batch_of_the_wrong_length_is_named():
    class Short:
        def batch(self, observations):
            return []

    host = PolicyHost(PolicySpec(Short))
    host.load()
    assert "0 plans for 1 observations" in host.answer(PlanRequest([{}, {}])).outcomes[1]


def test_fail_under_takes_percent_or_a_fraction(tmp_path):
    for least, status in (99.9, 1), (0.999, 1), (50, 0), (0.5, 0):
        result = cli("eval", "--policy", "human", "--out", tmp_path, "--fail-under", least)
        assert (result.returncode, "is under 99.90" in result.stderr) == (status, bool(status))


def test_the_pytest_helper_says_why_a_score_fell_short():
    assert_scores("human", ["red-light", "curve"], tlc=1, epdms=0.8)
    with pytest.raises(
        AssertionError, match=r"red-light: tlc is 0\.000, not 1 or more\n  tlc at 3\.3 s: On the connector"
    ):
        assert_scores("constant-velocity", ["red-light", "curve"], tlc=1)
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        assert_scores(lambda obs: 1 / 0, "curve", nc=0)
    for nothing_checked in {}, {"epdsm": 1}, {"epdms": 80}:
        with pytest.raises(SettingError):
            assert_scores("human", "curve", **nothing_checked)
