import contextlib
import json
import pickle
import shutil
from unittest import mock

import numpy as np
import pytest
from helpers import DEVKIT_COLUMNS, cli, straight, summary_of
from navsim_files import dump, write_split

import simharness
from simharness.labelling.run import label
from simharness.scenarios.errors import DataError, RunError

NAMES = (*DEVKIT_COLUMNS, "epdms")
PLANS = np.array([straight(speed, left) for speed in (0, 5, 9, 14) for left in (-4, 0, 3)], np.float32)


@pytest.fixture
def plans(tmp_path):
    np.save(tmp_path / "plans.npy", PLANS)
    return tmp_path / "plans.npy"


def arrays_of(folder):
    return {name: np.load(folder / f"{name}.npy", mmap_mode="r") for name in NAMES}


class Counter:
    """A progress bar that counts the scenes labelled, and may be interrupted."""

    def __init__(self, stop_at=None):
        self.count, self.stop_at = 0, stop_at

    def __call__(self, title, total):
        return contextlib.nullcontext(self.advance if title == "Labelling" else lambda: None)

    def advance(self):
        self.count += 1
        if self.count == self.stop_at:
            raise KeyboardInterrupt


def test_the_command_stores_what_score_gives(data, plans, tmp_path):
    options = "--split", "few", "--traffic", "reactive", "--human-filter", "--pdms", "--workers", 2
    result = cli("label", "--data", data, "--plans", plans, "--out", tmp_path / "out", *options)
    assert result.returncode == 0 and "18 scenes with 12 plans" in result.stdout, result.stderr
    scenes, tokens = simharness.open_scenes(data, "few"), np.load(tmp_path / "out/tokens.npy").tolist()
    assert tokens == list(scenes) and summary_of(tmp_path / "out")["complete"]
    for name in *NAMES, "pdms":
        expected = [getattr(simharness.score(scenes[token], PLANS, "reactive"), name) for token in tokens]
        np.testing.assert_array_equal(np.load(tmp_path / f"out/{name}.npy", mmap_mode="r"), np.float32(expected))


def test_labels_match_the_devkits(shared, tmp_path):
    expected = {path.stem: np.load(path) for path in shared.glob("navsim/expected/vocabulary/*.npz")}
    write_split(tmp_path, "two", {"frame_interval": 1, "tokens": list(expected)})
    where = {"data": shared / "navsim/data", "split": tmp_path / "splits/two.yaml"}
    assert label(shared / "published/vocabulary_8192.npy", tmp_path / "out", **where)["scenes"] == len(expected) == 2
    for row, token in enumerate(np.load(tmp_path / "out/tokens.npy")):
        for name, column in (DEVKIT_COLUMNS | {"ep": "ego_progress_pairwise"}).items():
            ours = arrays_of(tmp_path / "out")[name][row]
            np.testing.assert_allclose(ours, expected[token][column], 0, 1e-4 * (name == "ep"), err_msg=name)


def test_an_interrupted_run_shows_no_array_and_resumes(data, plans, tmp_path):
    label(plans, tmp_path / "whole", data=data, split="few")
    with pytest.raises(KeyboardInterrupt):
        label(plans, tmp_path / "out", data=data, split="few", progress=Counter(stop_at=7))
    assert not (tmp_path / "out/ep.npy").exists() and not summary_of(tmp_path / "out")["finished"]
    for expected in 11, 0:
        label(plans, tmp_path / "out", data=data, split="few", progress=(counter := Counter()))
        assert counter.count == expected
        np.testing.assert_equal(arrays_of(tmp_path / "out"), arrays_of(tmp_path / "whole"))


def test_a_failed_scene_is_nan_until_its_file_is_repaired(own_data, plans, tmp_path):
    path, out = own_data / "navsim_logs/test/curve.pkl", tmp_path / "out"
    frames = pickle.loads(path.read_bytes())
    dump(path, [frame | {"roadblock_ids": ["404"]} if frame["token"] == "curve" else frame for frame in frames])
    summary = label(plans, out, data=own_data, split="few")
    assert (summary["failed"], summary["complete"]) == (1, False) and "'404'" in summary["errors"]["curve"]
    assert np.isnan(arrays_of(out)["nc"]).any(axis=1).tolist() == (np.load(out / "tokens.npy") == "curve").tolist()
    dump(path, frames)
    assert label(plans, out, data=own_data, split="few", progress=(counter := Counter()))["complete"]
    assert counter.count == 3 and not np.isnan(arrays_of(out)["nc"]).any()


def test_a_damaged_array_is_scored_again(plans, tmp_path):
    label(plans, tmp_path / "out")
    before = (tmp_path / "out/ep.npy").read_bytes()
    (tmp_path / "out/ep.npy").write_bytes(before[:-9])
    label(plans, tmp_path / "out")
    assert (tmp_path / "out/ep.npy").read_bytes() == before


def test_a_folder_is_never_continued_with_other_settings(plans, tmp_path):
    label(plans, tmp_path / "out")
    for options, message in ({"traffic": "idm"}, "traffic was log"), ({"limit": 2}, "the selection differs"):
        with pytest.raises(RunError, match=message):
            label(plans, tmp_path / "out", **options)
    with pytest.raises(RunError, match="different run"):
        simharness.evaluate(out=tmp_path / "out", policy="human")
    np.save(plans, PLANS[::-1])
    with pytest.raises(RunError, match="the vocabulary differs"):
        label(plans, tmp_path / "out")
    (tmp_path / "out/summary.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(DataError, match="format version 99"):
        label(plans, tmp_path / "out")


def test_a_disk_that_is_too_small_is_refused_at_once(plans, tmp_path):
    with mock.patch.object(shutil, "disk_usage", lambda _: mock.Mock(free=99)), pytest.raises(RunError, match="GB"):
        label(plans, tmp_path / "out")


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_text("x,y,heading"), "numpy.save"),
        (lambda path: path.write_bytes(path.read_bytes()[:200]), "numpy.save"),
        (lambda path: np.save(path, np.array([{}])), "numpy.save"),
        (lambda path: np.save(path, PLANS[:, :4]), "too short"),
        (lambda path: np.save(path, PLANS * np.nan), "Plan 0 has NaN"),
        (lambda path: np.save(path, PLANS[:0]), "holds 0 plans"),
        (lambda path: np.save(path, np.zeros((70_000, 8, 3), np.int8)), "from 1 to 65536"),
    ],
)
def test_a_faulty_vocabulary_is_named(plans, tmp_path, write, message):
    write(plans)
    with pytest.raises(DataError, match=rf"plans\.npy.*{message}"):
        label(plans, tmp_path / "out")
    assert not (tmp_path / "out").exists()
