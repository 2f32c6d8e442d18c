import re
import tarfile
from pathlib import Path

import numpy as np
import pytest
from clip_files import waymo_scenario, write_argoverse, write_shard
from helpers import cli, rows_of, summary_of

import simharness
from simharness.agents.model import constant_velocity
from simharness.continuation.exporting import export_rollouts
from simharness.debugging.fans import open_any_run
from simharness.scenarios.clips.waymo_messages import message_class
from simharness.scenarios.errors import DataError, PlanError, RunError, SettingError

MODELS = """
import os, pickle
import numpy as np

def note(text):
    with open(__file__ + ".notes", "a") as file:
        file.write(text + "\\n")

def stepped(obs):
    now = obs["history"][:, -1]
    last = obs["simulated"][:, :, -1] if obs["simulated"].shape[2] else np.tile(now[:, :4], (obs["samples"], 1, 1))
    return last + np.pad(now[:, 4:] * 0.1, ((0, 0), (0, 2)))

class Counting:
    def __init__(self):
        note("loaded")
    def reset(self):
        self.steps = 0
    def __call__(self, obs):
        assert self.steps == obs["simulated"].shape[2]
        self.steps += 1
        return stepped(obs)

def standing(obs, shifts=(0,)):
    note(obs["scene"])
    if os.path.exists(f"{__file__}.{obs['scene']}"):
        raise ValueError("not today")
    states = np.tile(obs["history"][None, :, -1:, :4], (len(shifts), 1, obs["steps"], 1))
    states[..., 1] += np.reshape(shifts, (-1, 1, 1))
    return states

def near(obs):
    return standing(obs, (1, 2, 3)), [1, 7, 2]

def far(obs):
    return standing(obs, (10, 20)), [0.45, 0.55]

def short(obs):
    return standing(obs)[:, :, 1:]

def spy(obs, out):
    with open(out, "wb") as file:
        pickle.dump(obs, file)
    return standing(obs)
"""
run = simharness.evaluate_continuations


@pytest.fixture(scope="module")
def waymo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waymo")
    write_shard(folder / "validation.tfrecord-00000-of-00001", (waymo_scenario(f"s{n}", seed=n) for n in range(10)))
    return folder


@pytest.fixture
def models(tmp_path):
    (tmp_path / "models.py").write_text(MODELS)
    return tmp_path / "models.py"


@pytest.fixture(scope="module")
def baseline(waymo, tmp_path_factory):
    out = tmp_path_factory.mktemp("baseline")
    run(data=waymo, model="constant-velocity", samples=3, out=out)
    return out


def scores_of(folder, name="realism"):
    return {token: row[name] for token, row in rows_of(folder).items()}


def test_the_command_names_its_protocol_and_labels_the_log(tmp_path):
    write_argoverse(tmp_path / "data", "seen")
    write_argoverse(tmp_path / "data", "hidden", steps=50)
    done = cli("continue", "--data", tmp_path / "data", "--model", "log", "--out", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    assert re.search(
        r"(?s)1 scene of .*: av2, 32 samples of log.*CEILING.*1 scene left out: no logged future", done.stdout
    )
    summary = summary_of(tmp_path / "run")
    assert (summary["protocol"], summary["sees_future"], summary["coverage"]) == ("av2", True, 0)
    assert summary["min_ade"] < 1e-3 < 0.9 < summary["realism"]


def test_generated_and_navsim_scenes_can_be_continued_too(data, tmp_path):
    summary = run(data=data, model="log", samples=1, limit=2, out=tmp_path / "navsim")
    assert (summary["protocol"], summary["failed"], summary["min_ade"] < 1e-4) == ("navsim", 0, True)
    summary = run(model="constant-velocity", samples=1, out=tmp_path / "demo")
    assert summary["scenes"] == 6 and summary["complete"]
    assert rows_of(tmp_path / "demo")["red-light"]["traffic_light_violation_rate"] > 0


def test_a_stepped_model_loads_once_and_keeps_its_state_beside_workers(waymo, baseline, models, tmp_path):
    run(data=waymo, model=f"{models}:Counting", samples=3, workers=2, out=tmp_path / "run")
    assert scores_of(tmp_path / "run", "min_ade") == pytest.approx(scores_of(baseline, "min_ade"), abs=1e-3)
    assert models.with_suffix(".py.notes").read_text() == "loaded\n"


def test_a_model_runs_in_an_interpreter_with_numpy_alone(waymo, baseline, models, bare_python, tmp_path):
    summary = run(
        data=waymo, model=f"{models}:stepped", model_python=bare_python, samples=3, limit=1, out=tmp_path / "run"
    )
    assert summary["realism"] == pytest.approx(scores_of(baseline)["s0"], abs=1e-3)
    assert (summary["scenes"], summary["subset"], summary["unread_sources"]) == (1, True, 9)


def test_a_model_is_given_the_same_whatever_the_future_holds(models, tmp_path):
    changed = waymo_scenario("a")
    for track in changed.tracks:
        for state in track.states[11:]:
            state.x, state.length, state.valid = state.x + 5, 9, True
    for step in changed.signal_steps[11:]:
        step.signals[0].state = 1
    for name, message in {"a": waymo_scenario("a"), "b": changed, "c": waymo_scenario("a", steps=11)}.items():
        data, seen = write_shard(tmp_path / f"{name}.tfrecord", [message]), str(tmp_path / f"{name}.seen")
        summary = run(data=data, model=f"{models}:spy", model_args={"out": seen}, out=tmp_path / name)
        assert (summary["scored"], summary["failed"]) == (name != "c", 0)
    assert len({(tmp_path / f"{name}.seen").read_bytes() for name in "abc"}) == 1
    obs = simharness.observe_history(simharness.open_scenes(tmp_path / "a.tfrecord")["a"])
    assert all(
        value.base is None or value.base.nbytes == value.nbytes for value in obs.values() if hasattr(value, "base")
    )


def test_an_ensemble_is_reduced_to_its_likeliest_modes(waymo, models, tmp_path):
    run(data=waymo, model=[f"{models}:near", f"{models}:far"], samples=3, limit=1, out=tmp_path / "run")
    task, futures, *_ = open_any_run(tmp_path / "run").fan("s0")
    assert futures.states[:, 0, 0, 1] - task.clip.states["y"][0, 10] == pytest.approx([2, 20, 10], abs=1e-3)
    assert futures.probability[:, 0] == pytest.approx(np.array([0.7, 0.55, 0.45]) / 1.7)


def test_a_run_resumes_only_what_failed_and_only_as_itself(waymo, models, tmp_path):
    options, notes = (
        {"data": waymo, "model": f"{models}:standing", "out": tmp_path / "run"},
        models.with_suffix(".py.notes"),
    )
    (marker := models.with_suffix(".py.s4")).touch()
    summary = run(**options)
    assert (summary["failed"], summary["complete"]) == (1, False)
    assert "not today" in rows_of(tmp_path / "run")["s4"]["error"]
    with pytest.raises(RunError, match="1 scenes failed"):
        export_rollouts(tmp_path / "run", tmp_path / "submission.tar.gz", {})
    marker.unlink()
    notes.unlink()
    assert run(**options)["complete"]
    assert notes.read_text() == "s4\n"
    with pytest.raises(RunError, match="protocol was wosac-2025, not wosac-2024"):
        run(**options, protocol="wosac-2024")
    with pytest.raises(RunError, match="different run"):
        simharness.evaluate(data=waymo, policy="human", out=tmp_path / "run")
    assert summary_of(tmp_path / "run")["complete"]


@pytest.mark.parametrize("name", ["submission.tar.gz", "submission.binproto"])
def test_rollouts_score_the_same_from_a_run_and_from_its_submission(waymo, baseline, tmp_path, name):
    done = cli("export-waymo", baseline, "--out", tmp_path / name, "--account", "a@example.org", "--method", "cv")
    assert "takes only 32 samples" in done.stdout and "num_model_parameters" in done.stdout, done.stderr
    if name.endswith("gz"):
        with tarfile.open(tmp_path / name) as archive:
            message = message_class("Submission").FromString(
                archive.extractfile("submission.binproto-00000-of-00001").read()
            )
        assert (message.type, message.account_name, len(message.scenarios)) == (1, "a@example.org", 10)
    for source in tmp_path / name, baseline:
        assert run(data=waymo, rollouts=source, out=(out := tmp_path / f"from-{source.name}"))["complete"]
        assert scores_of(out) == scores_of(baseline)
        assert not (out / ".unpacked").exists()


def test_a_faulty_submission_is_named_with_its_scenarios_and_agents(waymo, baseline, tmp_path):
    export_rollouts(baseline, path := tmp_path / "mine.binproto", {})
    with pytest.raises(RunError, match="exists"):
        export_rollouts(baseline, path, {})
    message = message_class("Submission").FromString(path.read_bytes())
    for sample in message.scenarios[0].samples:
        del sample.trajectories[2:4]
    del message.scenarios[1].samples[2].trajectories[5]
    message.scenarios[2].samples[0].trajectories[1].z = bytes(4 * 79)
    path.write_bytes(message.SerializeToString())
    done = cli("continue", "--data", waymo, "--rollouts", path, "--out", tmp_path / "run")
    assert done.returncode == 1 and "FAILED: 3 scenes" in done.stdout and "Traceback" not in done.stderr
    for cause in (
        "s0: .*agents 102, 103 are missing",
        "s1: sample 2 lacks the agents 105",
        "s2: the agents 101 do not have 80",
    ):
        assert re.search(rf"mine\.binproto: Scenario {cause}", done.stderr)
    path.write_bytes(path.read_bytes()[:-9000])
    with pytest.raises(DataError, match=r"mine\.binproto is truncated or corrupt after scenario s8"):
        run(data=waymo, rollouts=path, out=tmp_path / "other")


def test_faulty_npz_files_are_named(waymo, baseline, tmp_path):
    with np.load(baseline / "rollouts/s0.npz") as archive:
        good = dict(archive)
    faults = {
        "has no z": {name: part for name, part in good.items() if name != "z"},
        r"s0: .*100, 101.*have shape \(3, 11, 79, 4\)": good
        | {n: good[n][..., 1:] for n in ("x", "y", "z", "heading")},
        "s0: The agents 103 have values that are not finite": good
        | {"x": np.where(good["object_id"][:, None] == 103, np.nan, good["x"])},
        "allow_pickle": good | {"object_id": good["object_id"].astype(object)},
    }
    for cause, content in faults.items():
        np.savez(tmp_path / "mine.npz", **content)
        assert run(data=waymo, rollouts=tmp_path / "mine.npz", out=tmp_path / "run")["failed"] == 1
        assert re.search(rf"mine\.npz: .*{cause}", rows_of(tmp_path / "run")["s0"]["error"])
    (tmp_path / "mine.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(DataError, match=r"mine\.npz cannot be read"):
        run(data=waymo, rollouts=tmp_path / "mine.npz", out=tmp_path / "run")


def test_what_a_split_lists_must_be_there(waymo, baseline, tmp_path):
    (split := tmp_path / "ids.txt").write_text("s0\ns1\nelsewhere\n")
    options = {"data": waymo, "split": split, "rollouts": baseline / "rollouts/s1.npz", "out": tmp_path / "run"}
    with pytest.raises(DataError, match=r"(?s)Missing scenes \(1\):\n  elsewhere.*missing from .*s1\.npz \(1\):\n  s0"):
        run(**options)
    summary = run(**options, skip_missing=True)
    assert (summary["scenes"], summary["complete"], sum(summary["missing"].values())) == (1, False, 2)


def test_wrong_answers_and_settings_are_explained(waymo, models, tmp_path):
    run(data=waymo, model=f"{models}:short", limit=1, out=tmp_path / "run")
    assert re.search(r"s0: .*\(samples, 11, 80, 4\).*\(1, 11, 79, 4\)", rows_of(tmp_path / "run")["s0"]["error"])
    scene = simharness.open_scenes(waymo)["s0"]
    obs = simharness.observe_history(scene)
    ids, states = obs["object_ids"], constant_velocity(obs)
    with pytest.raises(PlanError, match=r"agents 100 are missing; the agents 111 are not in the scenario at step 10"):
        simharness.score_continuation(scene, ids + 1, states)
    with pytest.raises(PlanError, match="softmax"):
        simharness.score_continuation(scene, ids, states, probability=-np.ones(32))
    with pytest.raises(SettingError, match="no protocol 'av2' for Waymo scenes"):
        simharness.score_continuation(scene, ids, states, protocol="av2")


def test_a_stored_run_of_format_1_opens_and_scores_as_it_did(tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "continuation-1"
    assert list(rows_of(stored)) == ["curve"]
    assert run(rollouts=stored, out=tmp_path)["realism"] == pytest.approx(summary_of(stored)["realism"])
