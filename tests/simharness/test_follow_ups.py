import shutil

import numpy as np
import pytest
from helpers import cli, rows_of, straight

import simharness
from simharness import evaluate
from simharness.scenarios.errors import DataError, RunError
from simharness.second_stage.follow_ups import write_follow_ups


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    out = tmp_path_factory.mktemp("built")
    assert cli("follow-ups", "--out", out, "--count", 5).returncode == 0
    return out


def test_starts_are_varied_valid_and_near_the_humans_end(built):
    scenes = simharness.open_scenes(built)
    assert len(scenes.split.groups) == 6
    for group in scenes.split.groups:
        human_end = scenes[group.first_stage[0]].human_poses(np.array([40]))[0, :2]
        starts = np.array([scenes[now].pose[:2] for now, _ in group.second_stage])
        distances = np.linalg.norm(starts[:, None] - starts, axis=2)
        assert len(starts) == 5 and np.sort(distances)[:, 1].min() > 0.25 and distances.max() > 2
        assert np.linalg.norm(starts - human_end, axis=1).min() < 4
        for token in group.tokens[2:]:
            lost = simharness.score(scenes[token], straight(0), "idm").infractions()
            assert scenes[token].synthetic and not [
                item for item in lost if item.time == 0 and item.metric in ("nc", "dac")
            ]


def test_eval_scores_them_in_two_stages_with_rendered_cameras(built, tmp_path):
    summary = evaluate(out=tmp_path, data=built, policy="vision", limit=1)
    assert (summary["protocol"], summary["cameras"], summary["scenes"], summary["failed"]) == (
        "two-stage",
        "rendered",
        12,
        0,
    )
    assert not np.isnan([row["ec"] for row in rows_of(tmp_path).values()]).any()


def test_the_folder_stands_alone_and_its_first_stage_scores_as_the_original(own_data, data, tmp_path):
    write_follow_ups(tmp_path / "saved", own_data, "few", count=2)
    shutil.rmtree(own_data)
    saved, original = simharness.open_scenes(tmp_path / "saved"), simharness.open_scenes(data)
    first_stage = [token for group in saved.split.groups for token in group.first_stage]
    assert len(first_stage) == len(set(first_stage)) and set(simharness.open_scenes(data, "few")) <= set(first_stage)
    for token in first_stage:
        ours, theirs = (simharness.score(scenes[token], straight(8, left=1), "idm") for scenes in (saved, original))
        assert (ours.values.tobytes(), ours.pdms[0]) == (theirs.values.tobytes(), theirs.pdms[0])


def test_the_seed_decides_the_starts(built, tmp_path):
    for seed in 0, 1:
        write_follow_ups(tmp_path / str(seed), count=5, seed=seed)
    tokens = [list(simharness.open_scenes(folder)) for folder in (built, tmp_path / "0", tmp_path / "1")]
    assert tokens[0] == tokens[1] != tokens[2]


def test_around_a_runs_failures(tmp_path):
    evaluate(out=tmp_path / "run", policy="constant-velocity")
    failed = {
        token
        for token, row in rows_of(tmp_path / "run").items()
        if min(row[m] for m in ("nc", "dac", "ddc", "tlc", "ttc")) < 1
    }
    write_follow_ups(tmp_path / "saved", run=tmp_path / "run", count=4)
    followed = {group.first_stage[1] for group in simharness.open_scenes(tmp_path / "saved").split.groups}
    assert followed == failed and len(failed) > 2


def test_nothing_is_overwritten(built):
    with pytest.raises(RunError, match="not empty"):
        write_follow_ups(built)


def test_damaged_and_newer_folders_are_refused_by_name(built, tmp_path):
    folder = shutil.copytree(built, tmp_path / "copy")
    (folder / "groups/000002.npz").write_bytes(b"PK\3\4")
    with pytest.raises(DataError, match=r"000002\.npz cannot be read"):
        len(simharness.open_scenes(folder))
    (folder / "scenes.json").write_text('{"format_version": 2}')
    with pytest.raises(DataError, match="format version 2"):
        simharness.open_scenes(folder)
