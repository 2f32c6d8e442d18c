import json

import numpy as np
import pytest
from situations import on_avenue

from simharness.course import Course, Rules
from simharness.debugging.run import open_run
from simharness.debugging.variations import families
from simharness.episode import first_observation
from simharness.scenarios.errors import RunError, SettingError
from simharness.scenarios.vehicle import AXLE_TO_CENTRE_M, LENGTH_M


@pytest.fixture(scope="module")
def grids():
    scene = on_avenue(speed=8)
    return {family.name: family for family in families(scene, None, Course(scene, Rules()).route.centerline)}


def variants_in(folder):
    return json.loads((folder / "stress.json").read_text())["variants"]


def test_a_varied_start_has_a_history_that_fits(grids):
    turned, faster = grids["pose"].make(10.0, 1.5), grids["speed"].make(4.0, 0.0)
    np.testing.assert_allclose(turned.pose, [40, -5.4 + 1.5, np.radians(10)], atol=1e-9)
    for scene, speed in (turned, 8), (faster, 12):
        expected = [[speed * time, 0, 0, speed] for time in (-1.5, -1, -0.5, 0)]
        np.testing.assert_allclose(first_observation(scene)["ego"][:, :4], expected, atol=1e-4)


def test_the_added_vehicles_do_as_their_cell_says(grids):
    leader = grids["leader"].make(4.0, 12.0).tracks(40).states[0, 0]
    assert leader["x"][0] - 4.6 / 2 - (40 + AXLE_TO_CENTRE_M + LENGTH_M / 2) == pytest.approx(12)
    assert leader["x"][40] - leader["x"][0] == pytest.approx(8 * 0.5 + 8**2 / (2 * 4), abs=0.05)
    cutting = grids["cut-in"].make(5.0, 8.0).tracks(40).states[0, 0]
    np.testing.assert_allclose(cutting["y"][[0, 5, 15, 25, 40]] + 5.4, [3.5, 3.5, 1.75, 0, 0], atol=1e-6)


def test_a_blind_policy_fails_where_the_reference_passes(tmp_path, command):
    outcomes = {}
    for policy in "constant-velocity", "pdm-closed":
        options = "--policy", policy, "--vary", "leader", "--closed-loop", "--horizon", 3, "--out", tmp_path / policy
        assert "A leader at 8 m/s brakes" in command("stress", "red-light", *options)
        outcomes[policy] = {(v["braking"], v["gap"]): v["outcome"] for v in variants_in(tmp_path / policy)}
    assert (outcomes["constant-velocity"][6, 12], outcomes["pdm-closed"][6, 12]) == ("failed", "passed")
    with pytest.raises(RunError, match="holds a stress test"):
        command("stress", "red-light", *options)


def test_a_run_gives_the_settings_also_for_a_synthetic_scene(runs, tmp_path, command):
    command("stress", "second-0-12", "--run", runs / "two-stage", "--vary", "leader", "--out", tmp_path)
    account = json.loads((tmp_path / "stress.json").read_text())
    assert (account["policy"], account["traffic"], len(account["variants"])) == ("constant-velocity", "idm", 30)
    assert not any(variant["error"] for variant in account["variants"])


def test_a_changed_policy_and_a_scene_that_fails_anyway_are_noted(tmp_path, command):
    (file := tmp_path / "mine.py").write_text("plan = lambda obs: [[5 * k, 0, 0] for k in range(1, 9)]\n")
    file.write_text(file.read_text() + "plan.sensors = {'front': False}\n")
    command("eval", "--policy", f"{file}:plan", "--out", tmp_path / "run")
    file.write_text(file.read_text().replace("5 * k", "6 * k"))
    printed = command("stress", "curve", "--run", tmp_path / "run", "--vary", "leader", "--out", tmp_path / "stress")
    assert "mine.py has changed" in printed and "also fails the scene as it is" in printed


def test_a_synthetic_scene_keeps_its_moving_traffic_beside_the_added_vehicle(runs):
    replay = open_run(runs / "two-stage").replay("second-0-12")
    leader = families(replay.scene, lambda: replay.episode, replay.course.route.centerline)[2].make(1.0, 30.0)
    driven, logged = (tracks.states[0, :, ::5] for tracks in (replay.episode.traffic.tracks, leader.tracks(40)))
    driven, logged = (states[states["valid"].all(axis=1)] for states in (driven, logged))
    assert len(logged) == len(driven) + 1 > 1 and np.ptp(driven["x"][0]) > 10
    np.testing.assert_allclose(logged["x"][:-1], driven["x"])


def test_photographs_are_refused(data, tmp_path, command):
    with pytest.raises(SettingError, match="--cameras rendered"):
        command("stress", "curve", "--data", data, "--policy", "vision", "--out", tmp_path)
