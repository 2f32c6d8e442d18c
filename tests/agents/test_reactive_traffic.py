import math

import gymnasium
import numpy as np
import pytest
from helpers import play, straight, summary_of
from hypothesis import given, settings
from hypothesis import strategies as st
from situations import Crossroads, on_avenue, seen_only
from traffic_checks import EGO, braking, contacts, drive, pausing, with_braking_ego, with_ego_on_log

import simharness
from simharness.agents.planners.baselines import Human
from simharness.course import Course, Rules
from simharness.scenarios.generated.script import Actor, scripted_scene
from simharness.scenarios.generated.town import Town, course_line
from simharness.scenarios.geometry import to_local
from simharness.scenarios.tracks import Kind

EGO_TAIL_M, CAR_HALF_M = 1.127, 2.3


def track(episode, number):
    objects, states = episode.traffic.tracks
    return states[0, objects["track"].tolist().index(number)]


def speeds(states):
    return np.hypot(np.diff(states["x"]), np.diff(states["y"])) * 10


def test_with_the_ego_on_its_log_everybody_is_on_theirs(demo):
    for scene in demo.values():
        ours, logged = (drive(scene, Human(), traffic, 12).traffic.tracks for traffic in ("reactive", "log"))
        assert ours.states.tolist() == logged.states.tolist()


def test_a_queue_brakes_within_limits_waits_and_resumes():
    scene = on_avenue((28, 0, 8, {}), (18, 0, 8, {}), (30, 3.6, 8, {}))
    episode = drive(scene, pausing(6, then=8), seconds=12)
    assert contacts(episode) == {} != contacts(drive(scene, pausing(6, then=8), "log", 12))
    for follower in track(episode, 0), track(episode, 1):
        assert speeds(follower)[58] < 0.2 and speeds(follower)[-1] > 6
        assert np.diff(speeds(follower)).min() * 10 > -8.01 and np.diff(speeds(follower)).max() * 10 < 2.01
        assert np.ptp(follower["y"]) < 1e-9
    assert speeds(track(episode, 2)) == pytest.approx(8)


@pytest.mark.parametrize("log_ends", [0.0, 1.0, 3.0, 12.0])
def test_a_vehicle_stops_behind_a_stopped_ego_also_where_its_path_ends(log_ends):
    episode = drive(seen_only(on_avenue((8, 0, 8, {})), {0: (-2, log_ends)}), braking(6), seconds=10)
    follower = track(episode, 0)
    assert follower["valid"].all() and speeds(follower)[-1] < 0.1
    assert 0.9 < episode.rollout[0, -1]["x"] - EGO_TAIL_M - follower["x"][-1] - CAR_HALF_M < 2


@pytest.mark.parametrize(("red_ways", "stops"), [(["we"], True), (["wn", "ws"], False)])
def test_a_late_vehicle_stops_at_its_own_red_light_and_leaves_on_green(red_ways, stops):
    roads = Crossroads()
    follower = roads.actor("we", 22, [(0, 7)])
    scene = roads.scene("we", 6, [(0, 7)], [follower], red=lambda time: red_ways if 4 <= time < 10 else ())
    nose = track(drive(scene, pausing(4, then=9), seconds=12), 0)["x"] + CAR_HALF_M
    assert (nose[99] < -11) == stops and nose[40] < -11 < nose[-1]


def test_a_vehicle_on_time_runs_the_red_light_that_it_ran_in_the_log():
    roads = Crossroads()
    scene = roads.scene("we", 60, [(0, 0)], [roads.actor("se", 15, [(0, 6)])], red=lambda time: ["se"])
    assert speeds(track(drive(scene, Human()), 0)).min() > 5.5


@pytest.mark.parametrize("leaves_at", np.arange(2.0, 6.0, 0.5))
def test_a_late_vehicle_gives_way_at_a_crossing(leaves_at):
    roads = Crossroads()
    others = [roads.actor("we", 12, [(0, 8)]), roads.actor("sn", 62, [(0, 9)])]
    scene = roads.scene("we", 2, [(0, 8)], others)

    episode = drive(scene, pausing(leaves_at, then=12), seconds=12)
    assert contacts(episode) == {}
    assert track(episode, 0)["x"][-1] > 5


@pytest.mark.parametrize("steps_out_at", [5.0, 6.0, 7.0, 8.0])
def test_a_late_vehicle_yields_to_a_pedestrian(steps_out_at):
    town = Town("street", speed_limit=10.0)
    road = town.road(course_line(0, 0, 0, (300, 0)), lanes=1)
    lane, across = town.line_through([road.forward], 0), course_line(44, -20, math.pi / 2, (40, 0))
    walker = Actor(across, 16.4 - 1.2 * steps_out_at, [(0, 1.2)], Kind.PEDESTRIAN)
    others = [Actor(lane, 25, [(0, 8)]), walker]
    scene = scripted_scene("street", town.road_map(), [road.forward], Actor(lane, 36, [(0, 8)]), others)
    episode = drive(scene, pausing(3.5, then=12), seconds=12)
    assert contacts(episode) == {}
    assert speeds(track(episode, 1)) == pytest.approx(1.2)


def test_a_pedestrian_waits_for_an_ego_that_stands_in_the_way():
    town = Town("street", speed_limit=10.0)
    road = town.road(course_line(0, 0, 0, (300, 0)), lanes=1)
    walker = Actor(course_line(49, -20, math.pi / 2, (40, 0)), 12, [(0, 1.2)], Kind.PEDESTRIAN)
    ego = Actor(town.line_through([road.forward], 0), 40, [(0, 8)])
    scene = scripted_scene("street", town.road_map(), [road.forward], ego, [walker])
    assert (EGO, 0) in contacts(drive(scene, braking(6), "log")) and contacts(drive(scene, braking(6))) == {}


def test_a_vehicle_whose_log_ends_follows_the_lanes_through_a_junction():
    roads = Crossroads()
    scene = seen_only(roads.scene("we", 100, [(0, 0)], [roads.actor("sw", 5, [(0, 6)])]), {0: (-2, 2.5)})
    vehicle = track(drive(scene, Human()), 0)
    assert vehicle["valid"].all() and vehicle["x"][-1] < -30
    assert (vehicle["y"][-1], abs(vehicle["heading"][-1])) == pytest.approx((1.8, math.pi), abs=0.05)
    assert np.abs(np.diff(speeds(vehicle))).max() * 10 < 3


def test_parked_cars_stay_parked_and_a_false_detection_does_not_stay():
    scene = seen_only(on_avenue((60, -3, 0, {}), (70, -3, 0, {}), (80, 3.6, 0, {})), {1: (-2, 1), 2: (2, 2)})
    episode = drive(scene, braking(3))
    for parked in track(episode, 0), track(episode, 1):
        assert parked["valid"].all() and not speeds(parked).any()
    assert np.flatnonzero(track(episode, 2)["valid"]).tolist() == [20]


def test_a_guess_makes_way_for_the_log():
    """One standing car's track ends on the ego's logged path, and another's on that of a logged vehicle."""
    scene = on_avenue((85, 0, 0, {}), (85, 3.6, 0, {}), (40, 3.6, 8, {}))
    episode = drive(seen_only(scene, {0: (-2, 1), 1: (-2, 1)}), Human())
    assert contacts(episode) == {} and speeds(track(episode, 2)) == pytest.approx(8)
    assert track(episode, 0)["valid"][20] and track(episode, 1)["valid"][20]


@pytest.mark.parametrize("enters_at", [2.0, 3.0, 3.5, 4.0, 5.0])
def test_nobody_appears_inside_another(enters_at):
    scene = seen_only(on_avenue((29, 0, 8, {}), (16, 0, 8, {})), {1: (enters_at, 12)})
    episode = drive(scene, braking(6))
    assert contacts(episode) == {} and track(episode, 1)["valid"].any()


@settings(max_examples=25)
@given(st.integers(0, 9999))
def test_random_queues_never_collide_or_pass_their_log(seed):
    random = np.random.default_rng(seed)
    pace, gaps = random.uniform(2, 16), random.uniform(7.5, 12, 3)
    scene = on_avenue(*[(x, random.uniform(-0.5, 0.5), pace, {}) for x in 41 - gaps.cumsum()], speed=pace)
    episode = drive(scene, braking(random.uniform(1, 8)))
    assert contacts(episode) == {}
    assert (episode.traffic.tracks.states["x"] <= scene.tracks(80).states["x"] + 1e-9).all()


def test_stepping_in_parts_gives_what_one_call_gives():
    scene = seen_only(on_avenue((28, 0, 8, {}), (18, 0, 8, {})), {1: (1, 3)})
    episode = drive(scene, pausing(3, then=8))
    worlds = Course(scene, Rules("reactive", 80, 5)).traffic.start(1)
    worlds.advance(episode.rollout, 0, 80)
    assert worlds.tracks.states.tolist() == episode.traffic.tracks.states.tolist()


def test_it_is_the_closed_loops_default(tmp_path):
    env = gymnasium.make("simharness/Drive-v0", cameras="none")
    assert play(env, Human(), "cut-in")[0]["traffic"] == "reactive"
    simharness.evaluate(out=tmp_path, policy="constant-velocity", closed_loop=True)
    assert summary_of(tmp_path)["traffic"] == "reactive"


def test_score_lets_traffic_react_to_each_plan():
    """The ego pulls out just ahead of a faster car, which runs through it in the log."""
    scene, plan = on_avenue((22, 3.6, 13, {}), speed=5), straight(5, left=3.6)
    logged, reactive = (simharness.score(scene, plan, traffic) for traffic in ("log", "reactive"))
    assert (logged.nc[0], reactive.nc[0]) == (0, 1)


@pytest.mark.parametrize("left", [-4.0, 4.0])
def test_the_command_follows_the_route_also_after_drift(demo, left):
    for token, command in ("cut-in", 1), ("left-turn", 0):
        episode = drive(demo[token], lambda obs, world: straight(6, left), seconds=2.0)
        drifted = to_local(episode.world.pose[None], demo[token].pose)[0]
        assert abs(drifted[1]) > 1.5 and abs(drifted[2]) > 0.2
        assert episode.observation()["command"] == command


@pytest.fixture(scope="module", params=["navtest_mini", "more"])
def real_scenes(request, shared):
    where = ("data", "navtest_mini") if request.param == "navtest_mini" else ("more", None)
    scenes = simharness.open_scenes(shared / "navsim" / where[0], where[1], shared / "navsim/data/maps")
    return [scene for scene in scenes.values() if not scene.synthetic]


def test_real_traffic_stays_on_its_log_with_the_ego_on_its_own(real_scenes):
    results = [with_ego_on_log(scene) for scene in real_scenes]
    assert np.concatenate([result.distances[result.is_moving] for result in results]).mean() < 0.1
    assert sum(result.hidden for result in results) < 0.01 * sum(len(result.distances) for result in results)


def test_real_traffic_stops_for_an_ego_that_brakes(real_scenes):
    results = [with_braking_ego(scene, rate=3.0) for scene in real_scenes]
    assert 10 * sum(result.hits_ego for result in results) <= sum(result.log_hits_ego for result in results) > 50
    assert [result.new_pairs for result in results if result.new_pairs] == []
