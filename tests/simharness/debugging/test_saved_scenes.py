import io
import json
import shutil
import zipfile

import numpy as np
import pytest
from helpers import rows_of
from navsim_files import write_images

import simharness
from simharness.debugging.run import open_run, stored_plans
from simharness.debugging.saving import save_scene
from simharness.metrics.findings import METRICS
from simharness.scenarios.errors import DataError, RunError, SettingError, SimharnessError
from simharness.scenarios.saved.archives import read_archive, write_archive

CAMERA_POLICY = (
    "import numpy as np\ndef plan(obs):\n    return np.outer(range(1, 9), [obs['camera'].mean() / 20, 0, 0])\n"
)


def scores_of(run, token):
    return pytest.approx([rows_of(run)[token][name] for name in (*METRICS, "epdms")], nan_ok=True)


@pytest.fixture
def saved(runs, tmp_path):
    save_scene(open_run(runs / "one-stage"), "red-light+1", tmp_path / "red.scene")
    return tmp_path / "red.scene"


def test_a_saved_scene_scores_the_same_without_the_data_set(own_run, own_data, tmp_path, command):
    file, token = tmp_path / "red.scene", "red-light+1"
    explained = json.loads(command("explain", own_run, token, "--json"))
    assert "with the scene red-light before it" in command("save-scene", own_run, token, "--out", file)
    shutil.rmtree(own_data)
    simharness.evaluate(out=tmp_path / "again", data=file, policy="constant-velocity")
    assert scores_of(tmp_path / "again", token) == scores_of(own_run, token).expected
    assert json.loads(command("explain", file, token, "--json")) == explained
    assert "1 replay" in command("report", file)
    assert file.stat().st_size < 200_000 and str(tmp_path) not in json.dumps(read_archive(file)[0])


@pytest.mark.parametrize(("protocol", "token"), [("closed-loop", "cut-in"), ("two-stage", "second-1-12")])
def test_other_protocols(runs, tmp_path, protocol, token):
    run = open_run(runs / protocol)
    save_scene(run, token, tmp_path / "one.scene")
    assert list(simharness.open_scenes(tmp_path / "one.scene")) == [token]
    np.testing.assert_array_equal(
        open_run(tmp_path / "one.scene").replay(token).scores.raw, run.replay(token).scores.raw
    )


def test_real_scenes_score_the_same_on_their_patch_under_any_traffic(shared, tmp_path):
    where = {"data": shared / "navsim/more", "maps": shared / "navsim/data/maps"}
    simharness.evaluate(out=tmp_path / "run", policy="constant-velocity", **where)
    run = open_run(tmp_path / "run")
    for token in list(run.index)[::25]:
        save_scene(run, token, tmp_path / f"{token}.scene")
        plans = stored_plans(run.row(token))[0] * np.array([1.0, 0.5, 1.3])[:, None, None]
        for traffic in "log", "idm", "reactive":
            scenes = run.scene(token), simharness.open_scenes(tmp_path / f"{token}.scene")[token]
            whole, cut = (simharness.score(scene, plans, traffic) for scene in scenes)
            np.testing.assert_allclose([cut.epdms, cut.pdms], [whole.epdms, whole.pdms], atol=1e-9)


def test_photographs_travel_with_the_scene(own_data, tmp_path):
    write_images(simharness.open_scenes(own_data, "few").values(), ["CAM_F0", "CAM_L0", "CAM_R0"])
    (tmp_path / "seeing.py").write_text(CAMERA_POLICY)
    policy = f"{tmp_path}/seeing.py:plan"
    simharness.evaluate(out=tmp_path / "run", data=own_data, split="few", policy=policy, limit=2)
    save_scene(open_run(tmp_path / "run"), "blocked-lane+1", tmp_path / "one.scene")
    shutil.rmtree(own_data)
    simharness.evaluate(out=tmp_path / "again", data=tmp_path / "one.scene", policy=policy, cameras="recorded")
    again, first = (open_run(tmp_path / name).row("blocked-lane+1") for name in ("again", "run"))
    assert (again["plans"], again["epdms"]) == (first["plans"], first["epdms"])


def test_nothing_is_overwritten(runs, saved):
    with pytest.raises(RunError, match="exists"):
        save_scene(open_run(runs / "one-stage"), "curve", saved)
    with pytest.raises(SettingError, match=r"must end in \.scene"):
        save_scene(open_run(runs / "one-stage"), "curve", saved.with_suffix(".npz"))


def test_a_newer_format_is_refused_by_name(saved):
    about, arrays = read_archive(saved)
    del arrays["about"]
    write_archive(saved, about | {"format_version": 2}, arrays)
    with pytest.raises(DataError, match=r"red\.scene has format version 2"):
        list(simharness.open_scenes(saved))


def test_a_pickle_inside_is_refused(saved):
    np.save(pickled := io.BytesIO(), np.array([print], object))
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("more.npy", pickled.getvalue())
    with pytest.raises(DataError, match=r"red\.scene.*pickle"):
        list(simharness.open_scenes(saved))


def test_damage_gives_an_error_that_names_the_file(saved):
    content, (about, arrays), random = saved.read_bytes(), read_archive(saved), np.random.default_rng(0)
    del arrays["about"]

    def is_refused():
        try:
            open_run(saved).replay("red-light+1")
        except SimharnessError as error:
            return saved.name in str(error)
        return False

    for cut in random.integers(len(content), size=10):
        saved.write_bytes(content[:cut])
        assert is_refused()
    for key in about:
        write_archive(saved, about | {key: 7}, arrays)
        assert is_refused(), key
    for key in "ego_0", "detections_0", "heights_0", "lanes", "baselines", "blocks":
        write_archive(saved, about, arrays | {key: arrays[key][: len(arrays[key]) // 2]})
        assert is_refused(), key
