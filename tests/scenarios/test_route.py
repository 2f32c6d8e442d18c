from dataclasses import replace

import numpy as np
import pytest

from simharness.scenarios.errors import DataError
from simharness.scenarios.lane_search import fewest_blocks
from simharness.scenarios.paths import pose_at
from simharness.scenarios.route import command_along, find_route
from simharness.scenarios.scene import LEFT, STRAIGHT, Scene


def with_route(scene, ids):
    return Scene(replace(scene.log, routes=[ids] * len(scene.log.routes)), scene.frame)


@pytest.mark.parametrize("kept", [(0, 2), (1, 2), (2,)], ids=["gap", "starts ahead", "starts far ahead"])
def test_a_broken_route_is_repaired(demo, kept):
    scene = demo["left-turn"]
    ids = scene.log.routes[scene.frame]
    assert find_route(with_route(scene, [ids[index] for index in kept])).blocks == scene.logged_route


def test_a_route_that_cannot_be_reached_is_kept(demo):
    scene = demo["curve"]
    oncoming = with_route(scene, [scene.map.blocks[1].id])
    assert find_route(oncoming).blocks == (1,)


def test_an_unknown_roadblock_is_named(demo):
    with pytest.raises(DataError, match=r"scene curve.*'77'.*map curve"):
        find_route(with_route(demo["curve"], ["77"]))


def test_the_search_visits_each_block_of_a_cyclic_graph_once():
    visits = []

    def everyone(block):
        visits.append(block)
        return range(40)

    assert fewest_blocks(0, {99}, everyone, longest=30) is None
    assert sorted(visits) == list(range(40))


def test_of_equal_chains_the_last_found_is_kept():
    graph = {0: [1, 2], 1: [3], 2: [3], 3: []}
    assert fewest_blocks(0, {3}, graph.get, longest=3) == [0, 2, 3]
    assert fewest_blocks(0, {3}, graph.get, longest=2) is None


def test_the_command_follows_the_route_wherever_the_ego_drifts_or_points(demo):
    centerline = find_route(demo["left-turn"]).centerline
    for arc, command in (100.0, STRAIGHT), (155.0, LEFT), (200.0, STRAIGHT):
        pose = np.array(pose_at(centerline, arc))
        for drift in (0, 0, 0), (0, 3, 1.0), (0, -3, -2.0):
            assert command_along(centerline, pose + drift) == command
