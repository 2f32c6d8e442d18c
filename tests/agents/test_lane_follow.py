import numpy as np
import pytest
from clip_files import GREEN, RED, waymo_scenario, write_shard
from helpers import straight

import simharness
from simharness.agents.lane_follow.model import lane_follow
from simharness.course import Course, Rules
from simharness.episode import Episode
from simharness.scenarios.clip import SIGNAL, AgentType, LaneType


def street(agents, light=None):
    """Lanes along x that meet at 50, and one along y that crosses at 70. An agent is x, y, heading, speed and type."""
    x, y, heading, speed, types = np.array(agents, float).T
    now = np.column_stack([x, y, 0 * x, heading, speed * np.cos(heading), speed * np.sin(heading)])
    history = now[:, None] + np.arange(-10, 1)[:, None] * 0.1 * np.pad(now[:, None, 4:], ((0, 0), (0, 0), (0, 4)))
    lanes = [
        np.linspace(*ends, 50)
        for ends in ([(-99, 0, 0), (50, 0, 0)], [(50, 0, 0), (300, 0, 0)], [(70, -99, 0), (70, 99, 0)])
    ]
    streets = {"lanes": lanes, "lane_ids": np.arange(3), "lane_types": np.full(3, LaneType.STREET)}
    return {
        "samples": 32,
        "steps": 80,
        "seed": 1,
        "types": types,
        "sizes": np.where(types[:, None] == AgentType.PEDESTRIAN, 0.6, (4.6, 2.0, 1.5)),
        "history": history,
        "valid": np.ones(history.shape[:2], bool),
        "signals": np.array([(10, 1, light, 50, 0)] if light else [], SIGNAL),
        "map": streets | {"speed_limits": np.full(3, 12.0), "successors": np.array([[0, 1]])},
    }


CAR = (10, 0, 0, 10, AgentType.VEHICLE)


def test_it_stops_at_a_red_light_and_not_at_a_green_one():
    red, green = (lane_follow(street([CAR], light))[:, 0, -1, 0] for light in (RED, GREEN))
    assert 30 < red.min() <= red.max() < 48.5
    assert np.median(green) > 70


def test_it_waits_behind_what_blocks_its_lane_and_passes_what_only_reaches_into_it():
    blocked, passing = (lane_follow(street([CAR, (45, y, 0, 0, AgentType.OTHER)]))[:, 0] for y in (0, -1.8))
    assert blocked[..., 0].max() < 45 - 4.6
    assert np.median(passing[:, -1, 0]) > 70
    assert np.median(passing[np.abs(passing[..., 0] - 45) < 4, 1]) > 0.4


@pytest.mark.parametrize(
    "other", [(70, -25, np.pi / 2, 8, AgentType.VEHICLE), (70, -4, np.pi / 2, 1.3, AgentType.PEDESTRIAN)]
)
def test_it_yields_to_crossing_traffic(other):
    states = lane_follow(street([(40, 0, 0, 9, AgentType.VEHICLE), other]))
    apart = np.abs(states[:, 0, :, :2] - states[:, 1, :, :2])
    reach = (3.3, 3.3) if other[-1] == AgentType.VEHICLE else (2.6, 1.3)
    assert (apart < reach).all(axis=-1).any(axis=1).mean() < 0.1


def test_it_is_seeded_and_needs_no_lanes(tmp_path):
    message = waymo_scenario("a")
    del message.features[:]
    scene = simharness.open_scenes(write_shard(tmp_path / "a.tfrecord", [message]))["a"]
    first, again, other = (lane_follow(simharness.observe_history(scene, seed=seed)) for seed in (0, 0, 1))
    assert (first == again).all() and (first != other).any() and np.isfinite(first).all()
    assert len(np.unique(first[:, 0, -1, 0])) == 32


@pytest.mark.parametrize(
    ("folders", "protocol", "least"), [(["av2"], "av2-paper", 0.75), (["waymo", "waymo_rebuilt"], "wosac-2024", 0.68)]
)
def test_it_is_realistic_on_real_scenes(shared, tmp_path, folders, protocol, least):
    def means(model):
        data = shared / "sim-agents/data"
        runs = [
            simharness.evaluate_continuations(
                data=data / name, model=model, protocol=protocol, out=tmp_path / model / name
            )
            for name in folders
        ]
        return np.average([(run["realism"], run["min_ade"]) for run in runs], 0, [run["scenes"] for run in runs])

    (realism, min_ade), (_, baseline) = means("lane-follow"), means("constant-velocity")
    assert realism >= least
    assert min_ade < baseline


def test_as_traffic_it_stops_behind_a_standing_ego_and_treats_plans_alike_in_any_batch(tmp_path):
    message = waymo_scenario("a")
    follower = message.tracks[1]
    follower.CopyFrom(message.tracks[0])
    follower.id = 101
    for state in follower.states:
        state.x -= 14
    scene = simharness.open_scenes(write_shard(tmp_path / "a.tfrecord", [message]))["a"]
    speed, gaps = scene.start["vx"][0], {}
    for traffic in "log", "lane-follow":
        episode = Episode(Course(scene, Rules(traffic, 70, 40)))
        episode.advance(straight(speed, acceleration=-3))
        episode.advance(np.zeros((8, 3)))
        row = episode.traffic.objects["track"].tolist().index(1) if traffic == "log" else 0
        gaps[traffic] = (episode.rollout["x"][0] - episode.traffic.tracks.states["x"][0, row]).min()
    assert gaps["log"] < 0 < 3.5 < gaps["lane-follow"]
    plans = [straight(speed), straight(speed, acceleration=-3), straight(speed, left=2)]
    alone = [simharness.score(scene, [plan], traffic="lane-follow").epdms[0] for plan in plans]
    assert simharness.score(scene, plans, traffic="lane-follow").epdms.tolist() == alone
