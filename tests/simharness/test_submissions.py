import pickle
import pickletools

import numpy as np
import pytest
from helpers import cli, results_of, rows_of, straight
from navsim_files import devkit_classes, dump, write_split, write_submission

import simharness
from simharness import evaluate
from simharness.scenarios.errors import DataError


@pytest.mark.parametrize("split", ["few", "staged"])
def test_an_exported_run_scores_the_same_as_a_submission(data, tmp_path, split):
    evaluate(out=tmp_path / "run", data=data, split=split, policy="pdm-closed")
    assert cli("export", tmp_path / "run", "--out", tmp_path / "s.pkl", "--team", "Ünï").returncode == 0
    evaluate(out=tmp_path / "again", data=data, split=split, submission=tmp_path / "s.pkl")
    assert results_of(tmp_path / "again") == results_of(tmp_path / "run")
    if split == "staged":  # a plain mean over both stages would look like the leaderboard's score
        assert (
            "only a split links"
            in cli("eval", "--data", data, "--submission", tmp_path / "s.pkl", "--out", tmp_path / "x").stderr
        )
    assert "exists" in cli("export", tmp_path / "run", "--out", tmp_path / "s.pkl").stderr

    content = (tmp_path / "s.pkl").read_bytes()
    assert not [name for _, name, _ in pickletools.genops(content) if "numpy._core" in str(name)]  # NumPy 1 lacks it
    with devkit_classes() as make:
        make("navsim.common.dataclasses.Trajectory")
        make("nuplan.planning.simulation.trajectory.trajectory_sampling.TrajectorySampling")
        loaded = pickle.loads(content)
    trajectory = loaded["first_stage_predictions"][0]["curve"]
    assert (loaded["team_name"], trajectory.poses.shape) == ("Ünï", (40, 3))
    assert vars(trajectory.trajectory_sampling) == {"num_poses": 40, "time_horizon": 4.0, "interval_length": 0.1}
    assert ("predictions" in loaded, len(loaded["second_stage_predictions"][0])) == (
        (True, 0) if split == "few" else (False, 4)
    )


def test_export_says_what_a_leaderboard_would_object_to(data, tmp_path):
    evaluate(out=tmp_path / "run", data=data, split="few", policy="human", limit=2)
    printed = cli("export", tmp_path / "run", "--out", tmp_path / "s.pkl", "--team", "T").stdout
    assert "not a whole split" in printed and "also needs: authors, email" in printed


@pytest.mark.parametrize(("interval", "poses"), [(0.5, 8), (0.5, 10), (0.1, 50), (0.25, 16)])
def test_a_v1_submission_at_any_rate_gets_pdms(data, tmp_path, interval, poses):
    plan = np.outer(np.arange(1, poses + 1) * interval, [7, 0, 0])
    path = write_submission(tmp_path / "s.pkl", interval, predictions={"cut-in": plan})
    summary = evaluate(out=tmp_path / "run", data=data, submission=path)
    expected = simharness.score(simharness.open_scenes(data)["cut-in"], straight(7))
    assert (summary["scenes"], summary["epdms"], summary["pdms"]) == pytest.approx(
        (1, expected.epdms[0], expected.pdms[0]), abs=1e-5
    )


def test_missing_tokens_wrong_shapes_and_nan_are_all_named(data, tmp_path):
    plans = {token: straight(7) for token in simharness.open_scenes(data, "few") if token != "curve"}
    plans |= {"cut-in": straight(7) * np.nan, "cut-in+1": straight(7)[:, :2], "cut-in+2": straight(7)[:4]}
    path = write_submission(tmp_path / "s.pkl", first_stage_predictions=plans, second_stage_predictions={})
    with pytest.raises(DataError) as refusal:
        evaluate(out=tmp_path / "run", data=data, split="few", submission=path)
    for named in (
        "cut-in: The plan has NaN",
        "cut-in+1: Its poses have shape (8, 2)",
        "cut-in+2: 4 poses",
        "(1):\n  curve",
    ):
        assert named in str(refusal.value)


def test_a_split_without_annotations_or_maps_is_planned_for_and_exported(data, tmp_path):
    frames = pickle.loads((data / "navsim_logs/test/curve.pkl").read_bytes())
    for frame in frames:
        del frame["anns"]
    hidden = tmp_path / "hidden"
    for folder, clip in (
        ("navsim_logs/private_test_hard", frames[4::-1]),
        ("private_test_hard_two_stage/openscene_meta_datas", frames[8:13]),
    ):
        (hidden / folder).mkdir(parents=True)
        dump(hidden / folder / "clip.pkl", clip)
    listed = {"tokens": ["curve", "curve+1"], "reactive_synthetic_initial_tokens": ["curve+8", "curve+9"]}
    write_split(hidden, "secret", listed | {"include_synthetic_scenes": True}, data_split="private_test_hard")
    result = cli(
        "eval", "--data", hidden, "--split", "secret", "--policy", "constant-velocity", "--out", tmp_path / "run"
    )
    assert result.returncode == 0 and "no annotations" in result.stdout, result.stderr
    assert [row["synthetic"] for row in rows_of(tmp_path / "run").values()] == [False, False, True, True]
    assert "Wrote 4 plans" in cli("export", tmp_path / "run", "--out", tmp_path / "s.pkl").stdout
    assert evaluate(out=tmp_path / "scored", data=data, submission=tmp_path / "s.pkl")["scenes"] == 4
