import json
import math
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import gymnasium
import numpy as np
import pytest
from helpers import cli, results_of, rows_of, straight, summary_of
from hypothesis import given, settings
from hypothesis import strategies as st
from navsim_files import dump, frames_of, write_map, write_split

import simharness
from simharness.cameras.images import decode, strip_of
from simharness.cameras.reprojection.darkroom import forget
from simharness.scenarios.errors import DataError
from simharness.scenarios.generated.street import Street
from simharness.scenarios.scene import Scene
from simharness.scenarios.strip import FRONT_PANELS

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "benchmarks"))  # the measurements are those of the manual
from cameras_quality import OFFSETS, episode_at, left_out, on_street, rebuilt, seen, true_strip  # noqa: E402
from cameras_real import CAMERAS, moving_log  # noqa: E402

TOKEN, LEAD_CAR = "street-5", 0


@pytest.fixture(scope="module")
def street_data(tmp_path_factory):
    return tmp_path_factory.mktemp("street")


@pytest.fixture(scope="module")
def street(street_data):
    """Also written in NAVSIM's layout, with the split `one`."""
    street = Street(street_data / "sensor_blobs/test", seed=5)
    street.record(range(2, 9), CAMERAS)
    street.record([5], ["CAM_L1"])
    log = street.scene.log
    (street_data / "navsim_logs/test").mkdir(parents=True)
    dump(street_data / f"navsim_logs/test/{log.name}.pkl", frames_of(log))
    write_map(street_data / "maps/street/1.0/map.gpkg", log.map)
    (street_data / "maps/nuplan-maps-v1.0.json").write_text(json.dumps({"street": {"version": "1.0"}}))
    write_split(street_data, "one", {"frame_interval": 1, "log_names": [log.name], "tokens": [TOKEN]})
    return street


@pytest.fixture
def where(street, street_data):
    return {"data": street_data, "split": "one"}


def with_shots(scene, change):
    def shots(frame):
        return {name: change(frame, name, shot) for name, shot in scene.log.shots(frame).items()}

    return Scene(replace(scene.log, shots=shots), scene.frame)


def with_lead_car(episode, **changes):
    state = episode.traffic.tracks.states[0, LEAD_CAR, episode.step]
    for name, change in changes.items():
        state[name] = change(state[name])
    return episode


def reactive_at(scene, frames):
    return episode_at(scene, frames, traffic="reactive")


def test_the_logged_moment_is_the_recording_bit_for_bit(street):
    images = [decode(street.scene.log.shots(5)[name].image) for name in CAMERAS]
    for episode in episode_at(street.scene, 2), reactive_at(street.scene, 2):
        obs, sensing = seen(episode, cameras="CAM_R0")
        assert np.array_equal(obs["camera"], strip_of(images, FRONT_PANELS, (2048, 512)))
        assert np.array_equal(obs["cameras"]["CAM_R0"][0].image, images[2])
        assert sensing.report() == (1.0, "recorded", 0.0, 0.0, "")


def test_a_centimetre_from_the_logged_pose_is_nearly_the_recording(street):
    obs, sensing = seen(episode_at(street.scene, 2, (0, 0.01, 0)))
    assert cv2.PSNR(obs["camera"], seen(episode_at(street.scene, 2))[0]["camera"]) > 32
    assert sensing.report()[1:3] == ("reprojected", pytest.approx(0.01))


@pytest.mark.parametrize("offset", OFFSETS.values(), ids=OFFSETS)
def test_frames_are_near_the_truth_and_boxes_within_three_pixels(street, offset):
    result = on_street(street, episode_at(street.scene, 2, offset))
    assert result.reprojected[0] > max(result.unwarped[0] + 5, 22) and result.reprojected[1] > result.unwarped[1]
    assert len(result.box_errors) >= 4 and max(result.box_errors) <= 3
    assert result.report.filled < 0.08 and not result.report.doubt


@pytest.mark.parametrize("changes", [{"y": lambda y: y - 3}, {"valid": lambda valid: False}], ids=["moved", "gone"])
def test_an_agent_is_where_the_simulation_has_it_and_leaves_no_ghost(street, changes):
    logged, logged_owners = true_strip(street, episode_at(street.scene, 2))
    episode = with_lead_car(reactive_at(street.scene, 2), **changes)
    strip, (truth, owners) = seen(episode)[0]["camera"], true_strip(street, episode)
    for region in (logged_owners == LEAD_CAR) & (owners != LEAD_CAR), owners == LEAD_CAR:
        if region.any():
            error, unchanged = (np.abs(image[region] - truth[region].astype(int)).mean() for image in (strip, logged))
            assert error < unchanged / 3


def test_an_agent_that_no_photograph_shows_is_drawn_and_counted(street):
    episode = episode_at(street.scene, 2, (0, 0.1, 0))
    before, sensing = seen(episode)
    episode.traffic.tracks.objects["track"][LEAD_CAR] = 1000
    after, drawn = seen(episode)
    car = true_strip(street, episode_at(street.scene, 2, (0, 0.1, 0)))[1] == LEAD_CAR
    assert len(np.unique(after["camera"][car] // 8, axis=0)) < len(np.unique(before["camera"][car] // 8, axis=0)) / 2
    assert drawn.report().filled - sensing.report().filled >= car.mean()  # and the rim where the logged one was


def test_holes_are_filled_from_other_cameras_and_other_frames_before_they_are_drawn(street):
    turned = 0, 0, math.radians(40)
    truth = true_strip(street, episode_at(street.scene, 2, turned))[0]

    def with_only(is_kept):
        scene = with_shots(street.scene, lambda at, name, shot: shot if is_kept(at, name) else shot._replace(file=None))
        obs, sensing = seen(episode_at(scene, 2, turned))
        return sensing.report().filled, cv2.PSNR(obs["camera"], truth)

    drawn = with_only(lambda at, name: at == 5 and name != "CAM_L1")
    for filled, psnr in with_only(lambda at, name: at == 5), with_only(lambda at, name: name != "CAM_L1"):
        assert filled < drawn[0] / 4 and psnr > drawn[1] + 1


@pytest.mark.parametrize(
    ("frames", "offset", "doubt"),
    [(2, (0, -3, 0), "3.0 m beside"), (2, (0, 0, 0.5), "turned 29 degrees"), (9, (0, 0, 0), "16.0 m along")],
)
def test_frames_outside_the_trusted_range_say_why(street, frames, offset, doubt):
    assert seen(episode_at(street.scene, frames, offset))[1].report().doubt.startswith(doubt)


def test_a_log_that_stands_still_gives_no_depth_and_says_so(street):
    alone = with_shots(street.scene, lambda frame, name, shot: shot if frame == 5 else shot._replace(file=None))
    near, far = (seen(episode_at(alone, 2, (0, left, 0)))[1].report().doubt for left in (0.5, 1.5))
    assert not near and far.endswith("gives no depth")


def test_a_light_that_has_changed_since_the_recording_is_a_doubt(demo, street):
    shot = street.scene.shot("CAM_F0")
    scene = with_shots(demo["red-light"], lambda frame, name, own: shot if frame <= 8 else own)
    doubts = []
    for frames in 12, 16:  # the light turns green at 7 s, and the last photograph is from 2.5 s
        episode = episode_at(scene, frames)
        episode.rollout[0, -1] = scene.log.ego[8]
        doubts.append(seen(episode, front=False, cameras="CAM_F0")[1].report({("CAM_F0", 0)}).doubt)
    assert doubts == ["", "a traffic light ahead was recorded in another state"]


@pytest.fixture(scope="module")
def white_scene(street, tmp_path_factory):
    folder = tmp_path_factory.mktemp("white")
    cv2.imwrite(str(folder / "white.png"), np.full((1080, 1920, 3), 255, np.uint8))
    return with_shots(street.scene, lambda frame, name, shot: shot._replace(folder=folder, file="white.png"))


@settings(max_examples=12)
@given(st.floats(-12, 40), st.floats(-8, 8), st.floats(-math.pi, math.pi))
def test_from_any_pose_each_pixel_is_painted_once(white_scene, along, left, turn):
    """Too little weight would darken it, and too much would wrap around. Only what counts as filled may differ."""
    obs, sensing = seen(episode_at(white_scene, 2, (along, left, turn)))
    assert np.mean(obs["camera"].min(axis=2) < 250) <= 2 * sensing.report().filled


def test_a_frame_does_not_depend_on_what_was_seen_before(street):
    forget()
    first = seen(episode_at(street.scene, 2, (1, 1, 0)))[0]["camera"]
    forget()
    seen(episode_at(street.scene, 3, (0, -1, 0.2)), cameras="CAM_L0")[0]["cameras"]["CAM_L0"][0].image.fill(0)
    assert np.array_equal(seen(episode_at(street.scene, 2, (1, 1, 0)))[0]["camera"], first)


def test_the_environments_reproject_by_default(where):
    options = {"horizon": 1.0, "sensors": {"strip_size": (1024, 256), "history": 2}, **where}
    env, envs = (
        gymnasium.make("simharness/Drive-v0", **options),
        gymnasium.make_vec("simharness/Drive-v0", 2, **options),
    )
    assert env.reset()[1]["frame"]["source"] == envs.reset()[1]["frame"]["source"][0] == "recorded"
    plans = np.array([straight(8), straight(5, left=1)])
    obs, *_, info = env.step(plans[1])
    both, *_, infos = envs.step(plans)
    assert obs in env.observation_space and np.array_equal(both["camera"][1], obs["camera"])
    assert (info["cameras"], info["frame"]["source"]) == ("reprojected", "reprojected")
    assert infos["frame"]["distance_m"][1] == info["frame"]["distance_m"] > 0


SWERVING_AGENT = """
import numpy as np
from navsim.agents.abstract_agent import AbstractAgent
from navsim.common.dataclasses import SensorConfig, Trajectory
from nuplan.planning.simulation.trajectory.trajectory_sampling import TrajectorySampling

class Swerving(AbstractAgent):
    def __init__(self):
        super().__init__(TrajectorySampling(time_horizon=4, interval_length=0.5))

    initialize, get_sensor_config = lambda self: None, lambda self: SensorConfig(cam_f0=[2, 3], cam_l0=[3])

    def compute_trajectory(self, given):
        now = given.cameras[-1]
        grey = (now.cam_l0 if now.cam_f0.camera_path else now.cam_f0).image.mean()  # another view after the start
        turns = np.arange(1, 9) * 0.4
        poses = np.column_stack([10 * np.sin(turns), 10 - 10 * np.cos(turns), turns]) + grey / 1e4
        return Trajectory(poses, self._trajectory_sampling)
"""


@pytest.mark.usefixtures("small_devkit")
def test_a_navsim_agent_drives_on_them_in_its_own_interpreter_and_the_run_is_flagged(where, tmp_path, bare_python):
    (tmp_path / "agent.py").write_text(SWERVING_AGENT)
    agent = f"{tmp_path}/agent.py:Swerving"
    simharness.evaluate(
        out=tmp_path / "1", policy=agent, policy_python=bare_python, closed_loop=True, horizon=2, **where
    )
    options = "--data", where["data"], "--split", "one", "--closed-loop", "--horizon", 2, "--workers", 2
    result = cli("eval", "--policy", agent, "--policy-python", bare_python, *options, "--out", tmp_path / "2")
    assert result.returncode == 0, result.stderr
    assert "1 recorded, 3 reprojected" in result.stdout and "UNTRUSTED: 1 scene" in result.stdout
    assert results_of(tmp_path / "1") == results_of(tmp_path / "2")
    row, frames = rows_of(tmp_path / "1")[TOKEN], summary_of(tmp_path / "1")["frames"]
    assert frames["max_distance_m"] == max(frame["distance_m"] for frame in row["frames"]) > 1
    assert row["untrusted_reason"].startswith("at 1")


def test_a_damaged_image_is_named_and_a_missing_one_is_done_without(where, tmp_path):
    data = shutil.copytree(where["data"], tmp_path / "data")
    image = data / f"sensor_blobs/test/{TOKEN}/CAM_R0/{TOKEN}+1.jpg"
    image.write_bytes(image.read_bytes()[:20_000])
    options = {"out": tmp_path / "run", "data": data, "split": "one", "policy": "vision", "closed_loop": True}
    assert simharness.evaluate(**options, horizon=1.0)["failed"] == 1
    assert rows_of(tmp_path / "run")[TOKEN]["error"] == f"DataError: {image}: not a whole image."
    image.unlink()
    assert simharness.evaluate(**options, horizon=1.0)["complete"]


def test_a_missing_calibration_names_scene_frame_and_camera(street):
    def shots(frame):
        return {name: shot for name, shot in street.scene.log.shots(frame).items() if name != "CAM_L0"}

    with pytest.raises(DataError, match=f"scene {TOKEN} has no calibration for CAM_L0 in frame 3"):
        seen(episode_at(Scene(replace(street.scene.log, shots=shots), 3), 2, (0, 1, 0)))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the process's list of libraries")
def test_no_display_gl_or_gpu_is_needed(where):
    program = f"""
import gymnasium, numpy as np, simharness
for cameras in "rendered", "reprojected":
    env = gymnasium.make("simharness/Drive-v0", data={str(where["data"])!r}, split="one", cameras=cameras)
    env.reset()
    assert env.step(np.zeros((8, 3)))[4]["frame"]["source"] == cameras
print(open("/proc/self/maps").read())
"""
    bare = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    libraries = subprocess.check_output([sys.executable, "-c", program], env=bare, text=True)
    assert "cv2" in libraries and not any(name in libraries for name in ("libGL", "libEGL", "libcuda", "libvulkan"))


@pytest.fixture(scope="module")
def real_log(shared):
    return moving_log(shared)


def test_a_real_frame_that_is_left_out_beats_the_blurred_average_of_its_neighbours(real_log):
    results = left_out(real_log, "CAM_F0", blurs_px=(8, 16, 32))
    assert results["blurred average"][0] > results["frame before"][0] + 2
    assert (results["reprojected"] > results["blurred average"]).all()


def test_the_vehicles_own_body_stays_in_its_place(real_log):
    corner = np.s_[1040:, :200]
    truth = decode(real_log.shots(5)["CAM_L0"].image)[corner]
    assert truth.mean() > 150 and np.abs(rebuilt(real_log, 5, "CAM_L0")[corner] - truth.astype(int)).mean() < 25
