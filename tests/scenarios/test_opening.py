import contextlib
import os
import pickle
import shutil
import sqlite3

import numpy as np
import pytest
from helpers import straight
from navsim_files import dump, write_split

import simharness
from simharness.scenarios.errors import DataError
from simharness.scenarios.tracks import Kind


def edit_log(data, name, change):
    path = data / f"navsim_logs/test/{name}.pkl"
    frames = pickle.loads(path.read_bytes())
    change(frames)
    dump(path, frames)


@pytest.mark.parametrize("traffic", ["log", "idm"])
def test_scenes_read_from_files_score_as_the_scenes_that_were_written(data, demo, traffic):
    read, plans = simharness.open_scenes(data), [straight(8), straight(9, left=3), straight(8, acceleration=-3)]
    for token, scene in demo.items():
        expected = simharness.score(scene, plans, traffic).values
        np.testing.assert_allclose(simharness.score(read[token], plans, traffic).values, expected, atol=1e-4)


def test_without_a_split_every_scene_is_found(data):
    scenes = simharness.open_scenes(data)
    assert len(scenes) == 6 * 17 + 4
    assert [token for token in scenes if scenes[token].synthetic] == sorted(t for t in scenes if "second" in t)
    assert "nobody" not in scenes
    with pytest.raises(KeyError, match="No scene 'nobody'"):
        scenes["nobody"]


def test_a_synthetic_scene_has_its_later_objects(data):
    tracks = simharness.open_scenes(data, "staged")["second-0-12"].tracks(40)
    assert tracks.objects["kind"].tolist() == [Kind.VEHICLE] * 3 + [Kind.TRAFFIC_CONE]
    assert tracks.states["valid"][0, 3].tolist() == [False] * 5 + [True] * 36


@pytest.mark.parametrize("logs", ["test_navsim_logs/test", "test_navsim_logs"])
def test_the_layout_that_the_download_scripts_leave(own_data, data, logs):
    (own_data / logs).parent.mkdir(exist_ok=True)
    shutil.move(own_data / "navsim_logs/test", own_data / logs)
    (own_data / logs / "._curve.pkl").write_bytes(b"\0\5\26\7")
    assert list(simharness.open_scenes(own_data, "few")) == list(simharness.open_scenes(data, "few"))


def test_navsims_variables_are_used_when_a_split_is_named(own_data, tmp_path, monkeypatch):
    shutil.move(own_data / "maps", tmp_path / "elsewhere")
    monkeypatch.setenv("OPENSCENE_DATA_ROOT", str(own_data))
    monkeypatch.setenv("NUPLAN_MAPS_ROOT", str(tmp_path / "elsewhere"))
    assert len(simharness.open_scenes(split="few")["curve"].map.lanes) == 2
    assert simharness.open_scenes().generated


def test_an_empty_folder_is_named_with_the_layout_expected(tmp_path):
    with pytest.raises(DataError, match=rf"{tmp_path}.*navsim_logs/test/\*\.pkl"):
        simharness.open_scenes(tmp_path)


def test_a_split_that_selects_nothing_is_an_error(own_data):
    write_split(own_data, "long", {"num_future_frames": 99})
    with pytest.raises(DataError, match=r"No scenes in .*99 of future"):
        len(simharness.open_scenes(own_data, "long"))


def test_frames_without_a_route_are_no_scenes(own_data):
    edit_log(own_data, "curve", lambda frames: frames[4].update(roadblock_ids=[]))
    assert [token for token in simharness.open_scenes(own_data, "few") if "curve" in token] == ["curve", "curve+2"]


def test_frames_without_objects(own_data):
    def empty(frames):
        for frame in frames:
            frame["anns"] = {key: np.array([]) for key in frame["anns"]}

    edit_log(own_data, "blocked-lane", empty)
    scene = simharness.open_scenes(own_data)["blocked-lane"]
    assert [simharness.score(scene, straight(11), traffic).nc[0] for traffic in ("log", "idm")] == [1, 1]


def test_a_changed_file_is_read_again(own_data):
    assert simharness.open_scenes(own_data)["curve"].command != 3
    edit_log(own_data, "curve", lambda frames: frames[3].update(driving_command=[0, 0, 0, 1]))
    assert simharness.open_scenes(own_data)["curve"].command == 3


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("file", ["navsim_logs/test/curve.pkl", "navhard_two_stage/synthetic_scene_pickles/a.pkl"])
def test_a_pickle_that_would_run_code_is_refused_by_name(own_data, file):
    dump(own_data / file, [Trap(own_data / "ran")])
    with pytest.raises(DataError, match=rf"{file}.*\.mkdir"):
        len(simharness.open_scenes(own_data))
    assert not (own_data / "ran").exists()


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("navsim_logs/test/curve.pkl", lambda old: old[:999], "truncated"),
        ("navsim_logs/test/curve.pkl", lambda old: pickle.dumps({}), "not a list of frames"),
        ("navsim_logs/test/curve.pkl", lambda old: pickle.dumps([{}]), "has no 'ego2global_rotation'"),
        ("maps/curve/1.0/map.gpkg", lambda old: old[:999], "cannot read the layer"),
        ("maps/nuplan-maps-v1.0.json", lambda old: b"{}", "has no 'curve'"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(own_data, file, content, cause):
    (own_data / file).write_bytes(content((own_data / file).read_bytes()))
    with pytest.raises(DataError, match=f"{file}.*{cause}"):
        simharness.score(simharness.open_scenes(own_data)["curve"], straight(8))


def test_scenes_are_read_only(data):
    scene = simharness.open_scenes(data)["curve"]
    for array in scene.start, scene.log.detections.rows, scene.map.arrays.points:
        with pytest.raises(ValueError, match="read-only"):
            array["x"] = 0


def test_a_lane_without_a_baseline_spoils_only_itself(own_data):
    with contextlib.closing(sqlite3.connect(own_data / "maps/curve/1.0/map.gpkg")) as database, database:
        database.execute("DELETE FROM baseline_paths WHERE lane_fid = 1001")
    scene = simharness.open_scenes(own_data)["curve"]
    assert [lane.id for lane in scene.map.lanes] == ["1000"]
    plans = [straight(4, acceleration=-4), straight(4)]  # the second runs off the curve
    spoiled, intact = (simharness.score(each, plans, "idm") for each in (scene, simharness.open_scenes()["curve"]))
    assert spoiled.dac.tolist() == intact.dac.tolist() == [1, 0]
