import json

import numpy as np
import pytest
from helpers import read_csv, rows_of, summary_of

from simharness import evaluate
from simharness.debugging.comparison import compare
from simharness.debugging.intervals import paired_intervals
from simharness.metrics.totals import SAFETY
from simharness.scenarios.errors import DataError, SettingError


def test_two_runs(runs, command):
    first, second = runs / "one-stage", runs / "human"
    account = json.loads(command("compare", first, second, "--json"))
    assert account["difference"] == pytest.approx(summary_of(second)["epdms"] - summary_of(first)["epdms"])
    assert 0 < account["interval"][0] < account["difference"] < account["interval"][1] and account["logs"] == 6
    failed = {token for token, row in rows_of(first).items() if min(row[name] for name in SAFETY) < 1}
    assert failed and (set(account["fixed"]), account["broken"]) == (failed, [])
    backwards = compare(second, first).account
    assert (set(backwards["broken"]), backwards["difference"]) == (failed, -account["difference"])
    assert "so the second is better" in command("compare", first, second, "--no-page")


def test_two_stages_are_compared_by_their_groups(runs, data, tmp_path):
    summary = evaluate(out=tmp_path, policy="pdm-closed", data=data, split="staged")
    account = compare(runs / "two-stage", tmp_path).account
    assert account["totals"] == pytest.approx([summary_of(runs / "two-stage")["epdms"], summary["epdms"]])
    assert account["interval"] is None and any("one log" in note for note in account["notes"])


def test_unlike_runs_are_refused_and_unshared_scenes_named(runs, data, tmp_path, command):
    with pytest.raises(SettingError, match="protocol one-stage against closed-loop"):
        compare(runs / "one-stage", runs / "closed-loop")
    evaluate(out=tmp_path / "idm", policy="human", data=data, split="few", traffic="idm", limit=1)
    with pytest.raises(SettingError, match="traffic log against idm"):
        compare(runs / "human", tmp_path / "idm")
    evaluate(out=tmp_path / "part", policy="human", data=data, split="few", limit=16)
    left_out = sorted(rows_of(runs / "human").keys() - rows_of(tmp_path / "part").keys())
    account = compare(runs / "human", tmp_path / "part").account
    assert (account["only_in_first"], account["scenes"], account["difference"]) == (left_out, 16, 0)
    assert ", ".join(left_out) in command("compare", runs / "human", tmp_path / "part", "--no-page")


@pytest.mark.parametrize("logs", [6, 40])
def test_the_interval_covers_the_truth_although_scenes_of_a_log_go_together(logs):
    random, names = np.random.default_rng(1), np.repeat(np.arange(logs), 10).astype(str)
    differences = 0.3 + random.normal(size=(logs, 400)).repeat(10, axis=0) + random.normal(0, 0.3, (10 * logs, 400))
    low, high = paired_intervals(differences, names).T  # 400 experiments, one in each column
    assert 0.92 <= np.mean((low < 0.3) & (high > 0.3)) <= 0.98


def test_a_csv_lists_each_scene_that_differs(runs, tmp_path, command):
    assert compare(runs / "two-stage", runs / "two-stage/navsim.csv").account["differing"] == []
    printed = command("compare", runs / "one-stage", runs / "human/navsim.csv")
    ours, theirs = rows_of(runs / "one-stage"), rows_of(runs / "human")
    differing = {token for token in ours if abs(ours[token]["epdms"] - theirs[token]["epdms"]) > 1e-4}
    assert len(differing) > 10 and all(f"\n  {token}  " in printed for token in differing)
    text = (runs / "human/navsim.csv").read_text()
    (tmp_path / "edited.csv").write_text(
        text.replace(f",{read_csv(runs / 'human/navsim.csv')[0]['score']}\n", ",0.25\n", 1)
    )
    account = compare(runs / "human", tmp_path / "edited.csv").account
    assert (account["version"], [list(scene["scores"]) for scene in account["differing"]]) == ("epdms", [["epdms"]])


def test_a_token_that_a_spreadsheet_rounded_is_refused(runs, tmp_path):
    (tmp_path / "saved.csv").write_text((runs / "human/navsim.csv").read_text().replace(",curve,", ",1.23457E+15,"))
    with pytest.raises(DataError, match=r"spreadsheet.*1\.23457E\+15"):
        compare(runs / "human", tmp_path / "saved.csv")


def test_a_v1_csv_needs_a_run_with_pdms(runs, data, tmp_path):
    columns = "no_at_fault_collisions,drivable_area_compliance,ego_progress,time_to_collision_within_bound,comfort"
    (tmp_path / "v1.csv").write_text(f"token,{columns},score\ncurve,1,0,0,1,1,0\n")
    with pytest.raises(SettingError, match="score versions differ"):
        compare(runs / "one-stage", tmp_path / "v1.csv")
    with pytest.raises(SettingError, match="score version epdms against pdms"):
        compare(runs / "one-stage/navsim.csv", tmp_path / "v1.csv")
    evaluate(out=tmp_path / "run", policy="constant-velocity", data=data, split="few", pdms=True)
    account = compare(tmp_path / "run", tmp_path / "v1.csv").account
    assert (account["version"], account["scenes"], account["differing"]) == ("pdms", 1, [])


def test_the_devkits_own_csvs(shared, tmp_path):
    scripts, data = shared / "navsim/expected/entry_scripts", shared / "navsim/data"
    evaluate(out=tmp_path, data=data, split="navhard_two_stage_mini", submission=scripts / "submission.pkl")
    account = compare(scripts / "two_stage_submission.csv", tmp_path).account
    assert account["scenes"] == 112 and abs(account["difference"]) < 1e-4
    # The devkit's reference for this scene depends on the order in which it cached its scenes.
    assert [scene["token"] for scene in account["differing"]] == ["1dfcfe87e6187487e"]


def test_totals_from_before_the_devkits_fix_are_compared_as_such(shared, tmp_path):
    evaluate(out=tmp_path / "run", data=shared / "navsim/data", split="navtest_mini_small", policy="constant-velocity")
    rows, lines = rows_of(tmp_path / "run"), (tmp_path / "run/navsim.csv").read_text().splitlines()
    scenes = [f"{line.rpartition(',')[0]},{row['epdms_pre_fix']}" for line, row in zip(lines[1:], rows.values())]
    (tmp_path / "old.csv").write_text("\n".join([lines[0], *scenes]))
    account = compare(tmp_path / "run", tmp_path / "old.csv").account
    assert (account["version"], account["differing"]) == ("epdms_pre_fix", [])
    with pytest.raises(SettingError, match="score version"):
        compare(tmp_path / "run/navsim.csv", tmp_path / "old.csv")
