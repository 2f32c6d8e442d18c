import json
import math
import os
import pickle
import shutil
import signal
import subprocess
import time

import cv2
import numpy as np
import pytest
from helpers import COMMAND, cli, read_csv, results_of, rows_of, straight, summary_of
from navsim_files import dump, write_split

import simharness
from simharness import evaluate
from simharness.metrics.findings import METRICS
from simharness.metrics.totals import EPDMS
from simharness.runs import survey
from simharness.scenarios.errors import DataError, PolicyError, RunError, SettingError

POLICY = """
import os, pathlib, time
import numpy as np
import simharness

HERE = pathlib.Path(__file__).parent

def note(name):
    with open(HERE / name, "a") as file:
        print(os.getpid(), file=file)

note("imported")

class Cruise:
    sensors = simharness.NO_SENSORS

    def __init__(self, factor=1.0, fault=None):
        note("loaded")
        self.factor, self.fault = factor * float((HERE / "weights.txt").read_text()), fault

    def reset(self):
        self.calls = 0

    def __call__(self, obs):
        note("called")
        while (HERE / "hold").exists() and len((HERE / "called").read_text().split()) > 6:
            time.sleep(0.01)
        time.sleep(0.2 * (HERE / "hold").exists())
        self.calls += 1
        plan = np.outer(np.arange(1, 9) / 2, [obs["ego"][-1, 3] * self.factor - 0.1 * self.calls, 0, 0])
        return eval(self.fault) if self.fault and obs["ego"][-1, 3] > 9.5 else plan

def looking(obs):
    return np.outer(np.arange(1, 9), [obs["camera"].mean() / 40, 0, 0])
"""


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "weights.txt").write_text("1.0")
    (tmp_path / "mine.py").write_text(POLICY)
    return f"{tmp_path}/mine.py:Cruise"


def count(path):
    return len(path.read_text().split()) if path.exists() else 0


def test_eval_prints_a_table_and_writes_a_run(data, tmp_path):
    result = cli("eval", "--data", data, "--split", "few", "--policy", "constant-velocity", "--out", tmp_path)
    summary, rows = summary_of(tmp_path), rows_of(tmp_path)
    assert result.returncode == 0
    assert "18 scenes of few: one-stage, log traffic" in result.stdout
    assert f"{100 * summary['epdms']:.2f}" in result.stdout
    assert (summary["scenes"], summary["failed"], summary["complete"], summary["format_version"]) == (18, 0, True, 1)
    assert summary["epdms"] == pytest.approx(np.mean([row["epdms"] for row in rows.values()]))
    for row in rows.values():
        assert row["epdms"] == EPDMS.total(np.array([row[name] for name in METRICS]))
        assert math.isnan(row["ec"]) == (row["ec_reason"] is not None) == ("+" not in row["token"])
        assert {item["metric"] for item in row["infractions"]} == {m for m in METRICS if row[f"raw_{m}"] < 1}
    assert float(read_csv(tmp_path / "navsim.csv")[-1]["score"]) == summary["epdms"]


def test_the_demo_prints_scores_and_writes_a_picture(tmp_path):
    result = cli("demo", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "EPDMS" in result.stdout and "blocked-lane" in result.stdout
    assert cv2.imread(str(tmp_path / "simharness-demo/demo.png")).std() > 30


@pytest.mark.parametrize("closed_loop", [False, True])
def test_workers_change_nothing_and_a_policy_with_state_loads_once(data, tmp_path, policy, closed_loop):
    options = {"data": data, "split": "few", "policy": policy, "closed_loop": closed_loop}
    summary = evaluate(out=tmp_path / "three", workers=3, **options)
    assert count(tmp_path / "loaded") == 1
    assert (summary["traffic"], (tmp_path / "three/navsim.csv").exists()) == (
        ("reactive", False) if closed_loop else ("log", True)
    )
    evaluate(out=tmp_path / "one", workers=1, **options)
    evaluate(out=tmp_path / "copies", workers=2, policy_per_worker=True, **options)
    assert results_of(tmp_path / "one") == results_of(tmp_path / "three") == results_of(tmp_path / "copies")


@pytest.mark.parametrize(
    ("fault", "account"),
    [("1 / 0", 'mine.py", line'), ("exit(3)", "SystemExit"), ("plan * np.nan", "NaN"), ("plan[:4]", "too short")],
)
def test_a_failing_scene_scores_zero_and_keeps_its_cause(data, tmp_path, policy, fault, account):
    where = "--data", data, "--split", "few", "--out", tmp_path / "run"
    result = cli("eval", *where, "--policy", policy, "--policy-arg", f"fault={fault}")
    summary, rows = summary_of(tmp_path / "run"), rows_of(tmp_path / "run")
    assert result.returncode == 1 and "FAILED: 2 scenes" in result.stdout and account in result.stderr
    assert (summary["scenes"], summary["failed"], summary["complete"]) == (18, 2, False)
    assert summary["epdms"] == pytest.approx(sum(row["epdms"] for row in rows.values()) / 18)
    assert [token for token, row in rows.items() if row["error"] and account in row["error"]] == ["cut-in", "cut-in+1"]
    assert rows["cut-in"]["epdms"] == 0 and "failed" in rows["cut-in+2"]["ec_reason"]


@pytest.mark.parametrize(
    ("split", "gone", "listed"),
    [
        ("few", "navsim_logs/test/curve.pkl", r"Missing logs \(1\):\n  curve\nMissing scenes \(3\)"),
        ("few", "maps/curve/1.0/map.gpkg", r"Missing maps \(1\):\n  curve"),
        (
            "staged",
            "navhard_two_stage/synthetic_scene_pickles/file-second-1-11.pkl",
            "synthetic scenes.*\n  second-1-11",
        ),
    ],
)
def test_what_is_missing_is_listed_before_the_policy_is_imported(own_data, tmp_path, policy, split, gone, listed):
    assert cli("check-data", "--data", own_data, "--split", split).returncode == 0
    (own_data / gone).unlink()
    with pytest.raises(DataError, match=listed):
        evaluate(out=tmp_path / "run", data=own_data, split=split, policy=policy)
    assert not (tmp_path / "imported").exists() and not (tmp_path / "run").exists()
    checked = cli("check-data", "--data", own_data, "--split", split)
    assert checked.returncode == 1 and "Missing" in checked.stdout


def test_a_scene_with_odd_data_costs_only_itself(own_data, tmp_path):
    path = own_data / "navsim_logs/test/curve.pkl"
    frames = pickle.loads(path.read_bytes())
    frames[4]["roadblock_ids"], frames[13]["traffic_lights"] = ["77"], [None]
    dump(path, frames)
    assert evaluate(out=tmp_path / "run", data=own_data, split="few", policy="human")["failed"] == 2
    rows = rows_of(tmp_path / "run")
    assert "roadblock '77'" in rows["curve+1"]["error"] and "well-formed lights" in rows["curve+2"]["error"]


def test_a_partial_run_says_so_and_is_completed_later(own_data, tmp_path):
    log, out = own_data / "navsim_logs/test/curve.pkl", tmp_path / "run"
    shutil.move(log, tmp_path / "away")
    command = "eval", "--data", own_data, "--split", "few", "--policy", "human", "--out", out, "--skip-missing"
    result = cli(*command)
    assert result.returncode == 1 and "INCOMPLETE" in result.stdout
    assert (summary_of(out)["scenes"], summary_of(out)["complete"]) == (15, False)
    shutil.move(tmp_path / "away", log)
    assert cli(*command).returncode == 0
    assert (summary_of(out)["scenes"], summary_of(out)["complete"]) == (18, True)


def test_images(own_data, tmp_path, policy):
    write_split(own_data, "two", {"frame_interval": 1, "tokens": ["curve", "cut-in"]})
    options = {"data": own_data, "split": "two", "policy": policy.replace("Cruise", "looking"), "out": tmp_path / "run"}
    with pytest.raises(DataError, match=r"(?s)has no images.*--cameras rendered"):
        evaluate(**options)
    for scene in simharness.open_scenes(own_data, "two").values():
        for name in "CAM_L0", "CAM_F0", "CAM_R0":
            (image := scene.shot(name).image).parent.mkdir(parents=True)
            cv2.imwrite(str(image), np.full((1080, 1920, 3), 120, np.uint8))
    image.rename(tmp_path / "away")
    with pytest.raises(DataError, match=r"Missing images \(1\):\n.*CAM_R0/cut-in\.jpg"):
        evaluate(**options)
    (tmp_path / "away").rename(image)
    assert evaluate(**options)["cameras"] == "recorded"
    row = rows_of(tmp_path / "run")["curve"]
    assert row["plan_end_x"] - row["start_x"] == pytest.approx(8 * 120 / 40)


def test_subsets_are_labelled(data, tmp_path):
    limited = evaluate(out=tmp_path / "a", data=data, split="few", policy="human", limit=5)
    assert (limited["scenes"], limited["subset"], limited["complete"]) == (5, True, False)
    logged = evaluate(out=tmp_path / "b", data=data, policy="human", closed_loop=True, horizon=11.5, replan_interval=4)
    assert logged["left_out"] == {"synthetic, so no human drove them": 4, "under 11.5 s of log ahead": 90}
    with pytest.raises(SettingError, match="synthetic scenes of staged"):
        evaluate(out=tmp_path / "c", data=data, split="staged", policy="human")


def start_and_hold(tmp_path, arguments):
    """A run that stops inside its policy, with some scenes on disk."""
    (tmp_path / "hold").touch()
    process = subprocess.Popen(
        [*COMMAND, *map(str, arguments)], start_new_session=True, stderr=subprocess.PIPE, text=True
    )
    deadline = time.monotonic() + 200
    while count(tmp_path / "called") <= 6:
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.05)
    return process


@pytest.mark.parametrize(("how", "workers"), [(signal.SIGKILL, 1), (signal.SIGKILL, 2), (signal.SIGINT, 2)])
def test_a_killed_run_resumes_to_the_same_results(data, tmp_path, policy, how, workers):
    out = tmp_path / "run"
    arguments = "eval", "--data", data, "--split", "few", "--policy", policy, "--out", out, "--workers", workers
    process = start_and_hold(tmp_path, arguments)
    assert "Another process is writing" in cli(*arguments).stderr
    os.killpg(process.pid, how)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode != 0 and summary_of(out)["complete"] is False
    assert "has not finished" in cli("rescore", out).stderr

    (tmp_path / "hold").unlink()
    (tmp_path / "called").unlink()
    (out / "parts/.00000009.parquet.tmp").write_bytes(b"cut short")
    assert cli(*arguments).returncode == 0
    assert 11 < count(tmp_path / "called") < 18
    evaluate(out=tmp_path / "whole", data=data, split="few", policy=policy)
    assert results_of(out) == results_of(tmp_path / "whole")


def test_a_kill_at_any_write_resumes_to_the_same_results(data, tmp_path, monkeypatch):
    options = {"data": data, "split": "staged", "policy": "constant-velocity"}
    evaluate(out=tmp_path / "whole", **options)
    sync, states = os.fsync, []

    def copy_state(descriptor):
        states.append(shutil.copytree(tmp_path / "run", tmp_path / f"state-{len(states)}"))
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", copy_state)
        for _ in "first run", "run again when finished":
            evaluate(out=tmp_path / "run", **options)
    assert len(states) > 12
    for state in states:
        evaluate(out=state, **options)
        assert results_of(state) == results_of(tmp_path / "whole")


def test_a_dead_worker_ends_the_run_with_a_message(data, tmp_path, policy):
    options = {"policy_args": {"fault": "os._exit(9)"}, "policy_per_worker": True, "workers": 2}
    with pytest.raises(RunError, match="worker died with exit code 9"):
        evaluate(out=tmp_path / "run", data=data, split="few", policy=policy, **options)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"traffic": "idm"}, "traffic was log, not idm"),
        ({"policy_args": {"factor": 2}}, "policy_args was"),
        ("mine.py", "mine.py has changed"),
        ("weights.txt", "weights.txt has changed"),
        ("data/splits/scene_filter/few.yaml", "the split differs"),
    ],
)
def test_another_run_is_never_mixed_in(own_data, tmp_path, policy, change, cause):
    options = {"out": tmp_path / "run", "data": own_data, "split": "few", "policy": policy}
    evaluate(**options)
    before = {path: path.read_bytes() for path in (tmp_path / "run").glob("[!.]*")}
    if isinstance(change, str):
        with (tmp_path / change).open("a") as file:
            file.write("- curve+3\n" if "yaml" in change else "5\n")
    with pytest.raises(RunError, match=cause):
        evaluate(**options | (change if isinstance(change, dict) else {}))
    assert before == {path: path.read_bytes() for path in (tmp_path / "run").glob("[!.]*")}


def test_a_finished_run_is_redone_only_where_the_data_changed(own_data, tmp_path, policy):
    options = {"out": tmp_path / "run", "data": own_data, "split": "few", "policy": policy}
    evaluate(**options)
    os.utime(own_data / "navsim_logs/test/curve.pkl", (0, 0))
    evaluate(**options)
    assert count(tmp_path / "called") == 18 + 3


def test_a_rerun_says_what_it_kept_and_overwrite_starts_again(tmp_path, policy):
    command = "eval", "--policy", policy, "--out", tmp_path / "run"
    assert "6 scenes of the demo" in cli(*command).stdout
    assert "6 scenes kept from before" in cli(*command).stdout and count(tmp_path / "called") == 6
    (tmp_path / "run/report.html").touch()
    assert "give --overwrite" in cli(*command, "--limit", 2).stderr
    assert "kept from" not in cli(*command, "--limit", 2, "--overwrite").stdout
    assert (len(rows_of(tmp_path / "run")), count(tmp_path / "called")) == (2, 8)
    assert not (tmp_path / "run/report.html").exists()


def test_a_run_in_which_nothing_succeeded_makes_way_for_the_repaired_policy(tmp_path):
    options = {"out": tmp_path / "run", "policy": f"{tmp_path}/mine.py:plan", "cameras": "none"}
    for body, failed in ("1 / 0", 6), ("[[k, 0, 0] for k in range(1, 9)]", 0):
        (tmp_path / "mine.py").write_text(f"plan = lambda obs: {body}")
        assert evaluate(**options)["failed"] == failed


@pytest.mark.parametrize("where", ["here", "workers", "another interpreter"])
def test_a_file_that_is_read_at_the_first_call_belongs_to_the_policy(tmp_path, bare_python, where):
    source = f"plan = lambda obs: [[k * float(open({str(tmp_path / 'pace')!r}).read()), 0, 0] for k in range(1, 9)]"
    (tmp_path / "mine.py").write_text(source)
    (tmp_path / "pace").write_text("3")
    options = {"out": tmp_path / "run", "policy": f"{tmp_path}/mine.py:plan", "cameras": "none"}
    options |= {"workers": {"policy_per_worker": True, "workers": 2}}.get(where, {})
    options |= {"policy_python": bare_python} if where == "another interpreter" else {}
    assert [evaluate(**options)["reused_scenes"] for _ in range(2)] == [0, 6]
    (tmp_path / "pace").write_text("4")
    with pytest.raises(RunError, match="pace has changed"):
        evaluate(**options)


def test_a_policy_in_memory_is_run_and_never_resumed(tmp_path):
    options = {"out": tmp_path, "cameras": "none", "workers": 2}
    slow = evaluate(policy=lambda obs: straight(2), **options)
    with pytest.raises(RunError, match="overwrite=True"):
        evaluate(policy=lambda obs: straight(7), **options)
    assert evaluate(policy=lambda obs: straight(7), overwrite=True, **options)["ep"] > slow["ep"] > 0
    with pytest.raises(SettingError, match="needs the policy's name"):
        evaluate(policy=lambda obs: straight(7), policy_per_worker=True, **options)


def test_a_privileged_policy_in_memory_stays_with_its_world(tmp_path):
    def policy(obs, world):
        return straight(world.ego["vx"][0])

    policy.privileged = True
    summary = evaluate(out=tmp_path, policy=policy, cameras="none", workers=2)
    assert (summary["scenes"], summary["failed"]) == (6, 0)


def test_starting_again_deletes_only_what_a_run_wrote(tmp_path):
    evaluate(out=tmp_path, policy="human")
    (own := tmp_path / "rollouts/mine.txt").parent.mkdir()
    own.touch()
    evaluate(out=tmp_path, policy="human", overwrite=True)
    assert own.exists()
    (tmp_path / "summary.json").write_text(foreign := '{"format_version": 1}')
    with pytest.raises(RunError, match="of another command"):
        evaluate(out=tmp_path, policy="human")
    assert (tmp_path / "summary.json").read_text() == foreign


def test_a_limit_reads_only_the_first_files_of_a_large_data_set(own_data, tmp_path, monkeypatch):
    options = {"data": own_data, "split": "few", "policy": "human", "limit": 5}
    evaluate(out=tmp_path / "small", **options)
    monkeypatch.setattr(survey, "_QUICK_BYTES", 0)
    max(own_data.glob("navsim_logs/test/*.pkl")).write_bytes(b"damaged")
    summary = evaluate(out=tmp_path / "large", **options)
    assert (summary["unread_sources"], summary["subset"], summary["complete"]) == (3, True, False)
    assert results_of(tmp_path / "large") == results_of(tmp_path / "small")


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(RunError, match="other files"):
        evaluate(out=tmp_path, policy="human")
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("visoin", "one of: constant-velocity"),
        ("gone.py:f", "no such policy file"),
        ("json:gone", "has no 'gone'"),
        ("json:lods", "Did you mean 'loads'"),
        ("gone:f", "No module"),
    ],
)
def test_a_policy_that_cannot_be_found(tmp_path, name, cause):
    with pytest.raises(PolicyError, match=cause):
        evaluate(out=tmp_path, policy=name)


def test_errors_are_shown_without_a_traceback(tmp_path):
    result = cli("eval", "--data", tmp_path / "[red]x", "--policy", "human", "--out", tmp_path / "run")
    assert (result.returncode, result.stderr) == (1, f"Error: {tmp_path}/[red]x: no such data folder.\n")


def test_two_stages_multiply_within_each_group(data, tmp_path):
    summary = evaluate(out=tmp_path, data=data, split="staged", policy="pdm-closed")
    rows, products = rows_of(tmp_path), []
    for first, frame in ("curve+1", 12), ("curve", 11):
        following = [rows[f"second-{aside}-{frame}"] for aside in range(2)]
        assert sum(row["weight"] for row in following) == pytest.approx(1)
        products.append(rows[first]["epdms"] * sum(row["weight"] * row["epdms"] for row in following))
    assert summary["epdms"] == pytest.approx(np.mean(products))
    assert (summary["protocol"], summary["traffic"], summary["groups"]) == ("two-stage", "idm", 2)
    assert rows["curve"]["ec"] == rows["curve+1"]["ec"]


def test_rescore_gives_every_version_and_leaves_the_run_alone(own_data, tmp_path):
    options = {"data": own_data, "split": "few", "policy": "constant-velocity"}
    asked = evaluate(out=tmp_path / "asked", pdms=True, weights="equal", **options)
    assert evaluate(out=tmp_path / "plain", **options)["pdms"] is None
    rescored = json.loads(cli("rescore", tmp_path / "plain", "--weights", "equal", "--json").stdout)
    versions = "epdms", "epdms_pre_fix", "epdms_custom", "pdms"
    assert [rescored[name] for name in versions] == [asked[name] for name in versions]
    assert asked["epdms_custom"] != asked["epdms"] and summary_of(tmp_path / "plain")["pdms"] is None
    assert "custom weights" in cli("rescore", tmp_path / "plain", "--weights", "equal").stdout
    scene = simharness.open_scenes(own_data)["cut-in"]
    assert rows_of(tmp_path / "asked")["cut-in"]["pdms"] == simharness.score(scene, straight(10)).pdms[0]

    from_csv = json.loads(cli("rescore", tmp_path / "plain/navsim.csv", "--json").stdout)
    assert (from_csv["published"], from_csv["epdms"], from_csv["disagreeing"]) == pytest.approx(
        (asked["epdms"],) * 2 + (0,)
    )
    moved = shutil.move(own_data, tmp_path / "moved")
    assert "No PDMS: it needs the run's data" in cli("rescore", tmp_path / "plain").stdout
    assert json.loads(cli("rescore", tmp_path / "plain", "--data", moved, "--json").stdout)["pdms"] == asked["pdms"]


def test_a_newer_run_format_is_refused_by_name(tmp_path):
    (tmp_path / "summary.json").write_text('{"format_version": 99}')
    assert "format version 99" in cli("rescore", tmp_path).stderr
