import itertools
import json
import math
import os
import pickle
from dataclasses import replace

import numpy as np
import pytest
from helpers import DEVKIT_COLUMNS, read_csv, rows_of, straight
from hypothesis import given, settings
from hypothesis import strategies as st
from situations import on_avenue

import simharness
from simharness.course import Course, Rules, prepare_course
from simharness.debugging.explanation import explain, explain_row
from simharness.debugging.replay import Replay
from simharness.debugging.run import open_run
from simharness.debugging.search import search
from simharness.debugging.variations import families
from simharness.environment import DriveEnv
from simharness.metrics.costs import costs
from simharness.metrics.findings import METRICS
from simharness.metrics.totals import EPDMS, SAFETY
from simharness.runs.rows import scored_row
from simharness.scenarios.errors import DataError, UnknownSceneError
from simharness.scenarios.tracks import Kind

PROTOCOLS = ["one-stage", "two-stage", "closed-loop"]


def account_of(scene, plan, traffic="log", with_search=True, **more):
    replay = Replay.of(prepare_course(scene, Rules(traffic)), [plan])
    row = scored_row(replay.scores, traffic, [plan]) | replay.scores.as_dict() | more
    return explain_row(row, replay, with_search).account


def lost(account, metric):
    (item,) = (item for item in account["infractions"] if item["metric"] == metric)
    return item


def test_every_reference_case_is_explained_at_the_devkits_steps(shared):
    scenes, expected = simharness.open_scenes(shared / "navsim/data"), shared / "navsim/expected/cases"
    cases = dict(np.load(expected / "trajectories.npz"))
    rows = [
        r for r in read_csv(expected / "scores.csv") if (r["reference"], r["human_filter"]) == ("isolated", "False")
    ]
    assert len({row["case"] for row in rows}) == len(cases["poses"]) == 3070
    for row in rows:
        plan = cases["poses"][int(row["case"]), : cases["num_poses"][int(row["case"])]]
        traffic = "idm" if row["traffic"] == "reactive" else "log"
        items = account_of(scenes[row["token"]], plan, traffic, False, human_reason="not needed")["infractions"]
        times = {item["metric"]: item["time"] for item in items}
        assert set(times) >= {name for name, column in DEVKIT_COLUMNS.items() if float(row[column]) < 1 - 1e-4}, row
        assert all(item["message"] and item["cause"] and item["where"] for item in items), row
        for name, column in ("nc", "collision_step"), ("ttc", "ttc_step"):
            assert times.get(name, math.inf) == pytest.approx(float(row[column]) / 10), row


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_lost_sub_score_of_a_run_is_explained_and_the_costs_add_up(runs, command, protocol):
    rows = rows_of(runs / protocol)
    assert min(row["epdms"] for row in rows.values()) == 0
    for token, row in rows.items():
        account = json.loads(command("explain", runs / protocol, token, "--json", "--no-search"))
        items = account["infractions"]
        assert {item["metric"] for item in items} == {name for name in METRICS if row[f"raw_{name}"] < 1}
        assert all(isinstance(item["time"], float) and item["message"] and item["cause"] for item in items)
        assert sum(item["cost"] for item in items) == pytest.approx(1 - row["epdms"])
        assert (account["group"] is not None) == (protocol == "two-stage") and not account["notes"]


def test_the_command_names_time_object_margin_cost_and_human(runs, command):
    printed = command("explain", runs / "one-stage", "blocked-lane")
    for words in "NC 0.5 at", "traffic cone blocked-lane-", "overlap by", "points", "m ahead", "The human passed":
        assert words in printed
    assert "The smallest change that passes" in printed


@settings(max_examples=15)
@given(st.lists(st.sampled_from([0.0, 0.37, 0.5, 1.0, 1.0]), min_size=9, max_size=9), st.booleans())
def test_a_cost_is_the_mean_gain_over_all_orders_of_mending(values, lacks_ec):
    values = np.array([*values[:-1], np.nan if lacks_ec else values[-1]])
    below, expected = np.flatnonzero(values < 1).tolist(), np.zeros(9)
    for metric in below:
        others = [other for other in below if other != metric]
        for mended in itertools.chain(*(itertools.combinations(others, n) for n in range(len(below)))):
            before = np.where(np.isin(range(9), mended), 1.0, values)
            gain = EPDMS.total(np.where(np.arange(9) == metric, 1.0, before)) - EPDMS.total(before)
            expected[metric] += gain / len(below) / math.comb(len(others), len(mended))
    np.testing.assert_allclose(costs(values), expected, atol=1e-12)


def test_a_plan_that_looks_right_is_blamed_on_tracking():
    """navsim#56, #185: the plan as drawn clears a standing car, but no vehicle can step aside like that."""
    scene = on_avenue((52, 0, 0, {}), speed=10)
    sidestep = straight(10) + np.array([0, 3.0, 0])
    item = lost(account_of(scene, sidestep), "nc")
    assert (item["cause"], item["subject"], item["human_failed"]) == ("tracking", "vehicle avenue-0", True)
    assert 0 < item["time"] < 1 and item["measured"] > 0 and item["forgiven"] and item["cost"] == 0
    assert lost(account_of(scene, straight(10)), "nc")["cause"] == "plan"


def test_leaving_the_road_names_the_corner_and_its_place():
    item = lost(account_of(on_avenue(), straight(8, left=-1.0)), "dac")
    assert (item["subject"], item["cause"], item["human_failed"]) == ("front right", "plan", False)
    assert item["where"]["y"] == pytest.approx(-7.2 - item["measured"])  # two lanes of 3.6 m, along the x axis


def test_a_failure_at_the_start_is_marked_and_not_searched():
    """alpasim#59: the ego starts off the road."""
    scene = on_avenue()
    off_road = families(scene, None, Course(scene, Rules()).route.centerline)[0].make(0.0, -2.0)
    account = account_of(off_road, straight(8, left=2.0))
    assert (lost(account, "dac")["cause"], lost(account, "dac")["time"]) == ("start", 0.0)
    assert account["search"] is None


def test_a_later_and_worse_collision_is_named_too():
    scene = on_avenue((55, 0, 0, {"kind": Kind.TRAFFIC_CONE}), (68, 0, 0, {}), speeds=[(0, 8), (1.5, 0)])
    item = lost(account_of(scene, straight(8), with_search=False), "nc")
    assert (item["value"], item["subject"]) == (0, "traffic cone avenue-0") and "road user" in item["message"]
    assert [(later["subject"], later["time"] > item["time"]) for later in item["later"]] == [("vehicle avenue-1", True)]


@pytest.mark.parametrize("traffic", ["log", "idm", "reactive"])
def test_the_alternative_passes_when_scored_on_its_own(demo, traffic):
    for token, scene in demo.items():
        plan = straight(float(scene.start["vx"][0]) + 1)
        found = account_of(scene, plan, traffic)["search"]
        if all(simharness.score(scene, plan, traffic).as_dict()[name] == 1 for name in SAFETY):
            continue
        again = simharness.score(scene, found["alternative"]["plans"], traffic).as_dict()
        assert found["passes"] and [again[name] for name in SAFETY] == [1] * 5, token
        assert again["epdms"] == pytest.approx(found["alternative"]["scores"]["epdms"])


def test_a_closed_loop_alternative_passes_in_the_environment(runs, data):
    run = open_run(runs / "closed-loop")
    env = DriveEnv(data, "few", cameras="none", horizon=5)
    for token in "curve", "red-light", "blocked-lane":
        found = explain(run, token).account["search"]
        env.reset(options={"token": token})
        *_, info = [env.step(np.array(plan)) for plan in found["alternative"]["plans"]][-1]
        assert min(run.row(token)[name] for name in SAFETY) < 1 == min(info["scores"][name] for name in SAFETY)


def test_the_smallest_change_is_found():
    cone = (62, -1.0, 0, {"kind": Kind.TRAFFIC_CONE})  # it reaches 0.35 m into the ego's path
    scene = on_avenue(cone, speeds=[(0, 8), (2, 0)])
    assert account_of(scene, straight(8))["search"]["alternative"]["change"] == "keep 0.4 m to the left"


def test_where_braking_only_puts_it_off_steering_is_offered_too(demo):
    found = account_of(demo["blocked-lane"], straight(8))["search"]
    assert found["alternative"]["change"].startswith("brake") and "to the left" in found["steering"]["change"]
    assert simharness.score(demo["blocked-lane"], found["steering"]["plans"]).nc[0] == 1


def test_late_braking_is_told_to_brake_earlier():
    wall = [(66, left, 0, {"size": (2.0, 3.6, 2.0)}) for left in (0.0, 3.6)]
    times = np.arange(1, 9) / 2
    braking = np.clip(times - 1.2, 0, 2.5)
    plan = np.outer(10 * np.minimum(times, 1.2) + 10 * braking - 2 * braking**2, [1, 0, 0])
    account = account_of(on_avenue(*wall, speeds=[(0, 10), (2, 0)]), plan)
    assert "s earlier" in account["search"]["alternative"]["change"]


def test_it_says_when_nothing_passes():
    scene, plan = on_avenue((62, 0, 0, {"size": (2.0, 14.0, 2.0)}), speed=18), straight(18)
    replay = Replay.of(Course(scene, Rules()), [plan])
    unforgiven = replace(replay, scores=simharness.score(scene, plan, human_filter=False))  # the human crashes too
    result = search(unforgiven)
    assert result.found is None and result.tried > 2000


def test_a_moved_data_set_gives_the_stored_account_until_it_is_named(own_run, own_data, command):
    whole = json.loads(command("explain", own_run, "curve", "--json"))
    moved = own_data.rename(own_data.with_name("moved"))
    stored = json.loads(command("explain", own_run, "curve", "--json"))
    assert [item["message"] for item in stored["infractions"]] == [item["message"] for item in whole["infractions"]]
    assert stored["search"] is None and "--data" in stored["notes"][0]
    assert json.loads(command("explain", own_run, "curve", "--json", "--data", moved)) == whole


def test_a_changed_log_is_never_replayed_silently(own_run, own_data):
    log = own_data / "navsim_logs/test/blocked-lane.pkl"
    os.utime(log, (0, 0))
    assert "changed or copied" in open_run(own_run).replay("blocked-lane").notes[0]
    frames = pickle.loads(log.read_bytes())
    for frame in frames:
        frame["anns"]["gt_boxes"][:, 0] += 0.05
    log.write_bytes(pickle.dumps(frames))
    with pytest.raises(DataError, match=r"does not replay.*blocked-lane\.pkl"):
        open_run(own_run).replay("blocked-lane")
    account = explain(open_run(own_run), "blocked-lane").account
    assert "does not replay" in account["notes"][0] and account["infractions"][0]["where"] is None


def test_an_error_is_shown_and_an_unknown_token_gets_a_hint(tmp_path, command):
    (tmp_path / "broken.py").write_text("def plan(obs):\n    raise ValueError('no weights')\n")
    simharness.evaluate(out=tmp_path / "run", policy=f"{tmp_path}/broken.py:plan", cameras="none")
    assert "ValueError: no weights" in command("explain", tmp_path / "run", "curve")
    with pytest.raises(UnknownSceneError, match="Did you mean red-light"):
        command("explain", tmp_path / "run", "red")


def test_without_a_token_the_worst_scenes_are_listed(runs, command):
    listed = json.loads(command("explain", runs / "one-stage", "--json"))
    totals = sorted(row["epdms"] for row in open_run(runs / "one-stage").table.to_pylist())
    assert [account["scores"]["epdms"] for account in listed] == totals[:10]
    first = command("explain", runs / "one-stage").splitlines()[0]
    assert first.startswith(listed[0]["token"]) and listed[0]["infractions"][0]["message"] in first
