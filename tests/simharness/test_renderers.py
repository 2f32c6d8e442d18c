import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import cli, play, rows_of, straight, summary_of

import simharness
from simharness import Picture, SimharnessError
from simharness.scenarios.errors import RunError, SettingError

RENDERERS = """
import os, pathlib
import numpy as np
import simharness

def clock(moment, camera, base=0):
    return np.full((1080, 1920, 3), base + moment.step + (camera == "CAM_F0"), np.uint8)

class Lazy:
    def __init__(self):
        self.note("made")

    def note(self, what):
        with pathlib.Path(__file__).with_name("calls").open("a") as file:
            print(what, file=file)

    def prepare(self, moment):
        return moment.step

    def image(self, step, camera):
        self.note(camera)
        return simharness.Picture(np.full((1080, 1920, 3), step, np.uint8), step / 100, "too late" * (step > 0), 2.0)

def speed_is_brightness(obs):
    return np.outer(np.arange(1, 9) / 2, [obs["camera"][0, 1024, 0], 0, 0])

def reads_one_view(obs):
    return np.outer(np.arange(1, 9) / 2, [obs["cameras"]["CAM_L1"][0].image[0, 0, 0], 0, 0])

reads_one_view.sensors = {"front": False, "cameras": ["CAM_L1", "CAM_B0"]}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mine.py").write_text(RENDERERS)
    return tmp_path / "mine.py"


def short(**options):
    return simharness.evaluate(**{"closed_loop": True, "horizon": 1.0, "limit": 2} | options)


def test_a_renderer_is_found_by_file_module_or_entry_point_and_takes_arguments(file, tmp_path, monkeypatch):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[simharness.renderers]\nmy-clock = mine:clock\n")
    monkeypatch.syspath_prepend(tmp_path)
    for name in f"{file}:clock", "mine:clock", "my-clock":
        env = gymnasium.make("simharness/Drive-v0", cameras=name, camera_args={"base": 100})
        env.reset(seed=0)
        obs, *_, info = env.step(straight(8))
        assert obs["camera"][0, [0, 1024, 2047], 0].tolist() == [105, 106, 105]
        assert info["cameras"] == info["frame"]["source"] and info["cameras"].endswith(":clock")


def test_a_renderer_is_shown_the_simulation(demo):
    moments = []

    def render(moment, camera):
        moments.append(moment)
        return np.zeros((1080, 1920, 3), np.uint8)

    env = gymnasium.make("simharness/Drive-v0", cameras=render, horizon=1.0, sensors={"history": 2})
    info = play(env, lambda obs: straight(8, left=3), "pedestrian")[0]
    assert [moment.time for moment in moments[::3]] == [-0.5, 0, 0.5, 1.0]
    last, world = moments[-1], env.unwrapped.episode.world
    np.testing.assert_array_equal(last.pose, world.pose)
    assert (last.track_ids, last.states["x"][0]) == (["pedestrian-0"], world.tracks.states["x"][0, 0, 10])
    assert last.camera_pose("CAM_F0")[:3, 2] == pytest.approx([np.cos(last.pose[2]), np.sin(last.pose[2]), 0])
    assert info["frame"]["distance_m"] == last.distance_m > 0.1


def test_a_lazy_renderer_draws_only_what_is_read_and_its_doubts_reach_the_summary(file, tmp_path):
    summary = short(out=tmp_path / "run", policy=f"{file}:reads_one_view", cameras=f"{file}:Lazy")
    assert (tmp_path / "calls").read_text().split() == ["made"] + ["CAM_L1"] * 4
    assert summary["frames"] == {
        "sources": {f"{file}:Lazy": 4},
        **{"mean_distance_m": 2.0, "max_distance_m": 2.0, "mean_filled": 0.025, "max_filled": 0.05},
        "untrusted_scenes": 2,
    }
    assert {row["untrusted_reason"] for row in rows_of(tmp_path / "run").values()} == {"at 0.5 s, too late"}


def test_the_example_runs_in_workers(file, tmp_path):
    example = Path(__file__).parents[2] / "examples/splat_renderer.py"
    cameras = "--cameras", f"{example}:Splats", "--camera-arg", "radius=0.3"
    options = "--closed-loop", "--horizon", 1, "--limit", 2, "--workers", 2, "--out", tmp_path / "run"
    result = cli("eval", "--policy", f"{file}:reads_one_view", *cameras, *options)
    assert result.returncode == 0, result.stderr
    assert "100.0% of pixels filled in" in result.stdout
    assert summary_of(tmp_path / "run")["frames"]["sources"] == {f"{example}:Splats": 4}


def test_a_run_is_not_resumed_with_another_renderer(file, tmp_path):
    other = shutil.copy(file, tmp_path / "renderers.py")
    options = {"out": tmp_path / "run", "policy": f"{file}:speed_is_brightness", "cameras": f"{other}:clock"}
    short(**options)
    with pytest.raises(RunError, match="camera_args was None"):
        short(**options, camera_args={"base": 1})
    other.write_text(RENDERERS.replace("base=0", "base=1"))
    with pytest.raises(RunError, match=r"the renderer's file .*renderers\.py has changed"):
        short(**options)


@pytest.mark.parametrize(
    ("render", "cause"),
    [
        (lambda moment, camera: np.zeros((540, 960, 3), np.uint8), r"uint8 \(1080, 1920, 3\), not uint8 \(540"),
        (lambda moment, camera: np.zeros((1080, 1920, 3)), "not float64"),
        (lambda moment, camera: None, "not NoneType"),
        (lambda moment, camera: Picture(np.zeros((1080, 1920, 3), np.uint8), np.nan), "`filled` from 0 to 1"),
        (lambda moment, camera: 1 / 0, r"(?s)failed for CAM_L0.*ZeroDivisionError"),
    ],
)
def test_a_faulty_picture_is_named(render, cause):
    with pytest.raises(SimharnessError, match=cause):
        gymnasium.make("simharness/Drive-v0", cameras=render).reset(seed=0)


@pytest.mark.parametrize(
    ("cameras", "arguments", "cause"),
    [
        ("splats", {}, "no camera source 'splats'.*reprojected"),
        ("absent.py:x", {}, "absent.py: no such"),
        ("{file}:absent", {}, "has no 'absent'"),
        ("{file}:np", {}, "not a function"),
        ("{file}:clock", {"bass": 1}, "unexpected keyword argument 'bass'"),
        ("rendered", {"base": 1}, "takes no arguments"),
        ("recorded", {}, "cannot serve a closed loop"),
    ],
)
def test_a_renderer_that_cannot_be_used_ends_the_run(file, tmp_path, cameras, arguments, cause):
    with pytest.raises(SettingError, match=cause):
        short(out=tmp_path / "run", policy="vision", cameras=cameras.format(file=file), camera_args=arguments)


def test_a_run_from_before_frame_reports_resumes(tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "stored/run-1", tmp_path / "run")
    stated = summary_of(run)
    resumed = simharness.evaluate(out=run, policy="constant-velocity", pdms=True, limit=stated["settings"]["limit"])
    assert resumed["frames"] is None and resumed["failed"] == 0
    assert all(row["untrusted_reason"] is None for row in rows_of(run).values())
