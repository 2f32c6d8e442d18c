import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity

import simharness
from simharness.continuation.futures import checked_futures, likeliest
from simharness.continuation.saved import find_saved
from simharness.continuation.scores import score_futures
from simharness.continuation.task import Task
from simharness.metrics.continuation.likelihoods import bin_edges
from simharness.metrics.continuation.road_edges import distance_to_road_edge, index_road_edges
from simharness.metrics.continuation.spacing import distance_to_nearest_object
from simharness.metrics.continuation.worlds import BOX, LEAD_IN, POSE, Worlds
from simharness.scenarios.clips.outlines import road_edges_around
from simharness.scenarios.errors import DataError

BLOCKS = {
    "av2": ("av2_union", "v1.6.7_config2024", 48),
    "av2-paper": ("av2_paper", "v1.6.4_config2024", 48),
    "waymo-paper": ("waymo5s", "v1.6.4_config2024", 25),
    "wosac-2024": ("wosac", "v1.6.7_config2024", 33),
    "wosac-2025": ("wosac", "v1.6.7_config2025", 33),
}
OUR_NAMES = {
    **dict.fromkeys(("metametric", "realism_meta_metric"), "realism"),
    **dict.fromkeys(("min_average_displacement_error", "min_ade"), "min_ade_sim_agents"),
    "average_displacement_error": "ade_sim_agents",
    "kinematic_metrics": "kinematic",
    "interactive_metrics": "interactive",
    "map_based_metrics": "map",
}


@pytest.fixture(scope="module")
def scenes(shared):
    folders = (shared / "sim-agents/data" / name for name in ("av2", "waymo", "waymo_rebuilt"))
    return {token: scene for folder in folders for token, scene in simharness.open_scenes(folder).items()}


def cases_of(shared, scenes, protocol):
    """Each with its task and a function that reads its rollouts."""
    folder, _, count = BLOCKS[protocol]
    paths = sorted((shared / "sim-agents/expected/cases" / folder).iterdir())
    assert len(paths) == count
    for case in (json.loads(path.read_text()) for path in paths):
        task = Task.of(scenes[case["scenario_id"]], protocol)
        yield case, task, find_saved(shared / "sim-agents" / case["rollouts"], None)[case["scenario_id"]].read(task)


@pytest.mark.parametrize("protocol", BLOCKS)
def test_every_field_of_every_case_is_the_official_one(shared, scenes, protocol):
    for case, task, futures in cases_of(shared, scenes, protocol):
        if "error" in case:
            with pytest.raises(DataError, match=rf"{case['scenario_id']}: the scored agents \[713\] are absent"):
                score_futures(task, futures)
            continue
        scores, block, derived = score_futures(task, futures), case[BLOCKS[protocol][1]], case["derived"]
        official = (block["metrics"] | block["buckets"]).items()
        expected = {OUR_NAMES.get(name, name.removeprefix("simulated_")): value for name, value in official}
        expected |= {"min_ade": derived["future_min_ade_joint"], "coverage": derived["coverage_evaluated"]}
        expected |= {"min_ade_per_agent": derived["future_min_ade_marginal"]}
        assert {name: scores.as_dict()[name] for name in expected} == pytest.approx(expected, rel=0, abs=1e-4), case
        assert scores.scored_ids.tolist() == case["evaluated_ids"]


def test_the_likeliest_samples_have_argoverses_own_errors(shared, scenes):
    for case, task, futures in cases_of(shared, scenes, "av2"):
        for key in case["av2"].keys() & {"k1", "k6", "k32"}:
            scores, world = score_futures(task, likeliest([futures], int(key[1:]))), case["av2"][key]["world"]
            agents = case["av2"][key]["per_agent"].values()
            ours = scores.min_fde, scores.miss_rate, scores.min_fde_per_agent, scores.miss_rate_per_agent
            each = np.mean([(agent["min_fde"], agent["missed"]) for agent in agents], axis=0)
            assert ours == pytest.approx((world["min_fde"], world["miss_rate_at_best_fde"], *each), rel=0, abs=1e-4)
            assert scores.brier_min_fde == pytest.approx(world["brier_fde_at_best_fde"], rel=0, abs=1e-4), (case, key)


def test_bin_edges_are_the_official_ones_bit_for_bit(shared):
    estimators = json.loads((shared / "sim-agents/expected/estimators.json").read_text())
    expected = {name: about["edges_float32"] for name, about in estimators.items() if "edges_float32" in about}
    assert {name: bin_edges(name).tolist() for name in expected} == expected
    assert len(expected) == 7


def test_the_order_of_agents_and_the_egos_name_do_not_matter(shared, scenes):
    case, task, futures = next(cases_of(shared, scenes, "av2"))
    names = ["AV" if name == 0 else str(name) for name in task.ids[::-1]]
    scores = simharness.score_continuation(scenes[case["scenario_id"]], names, futures.states[:, ::-1], protocol="av2")
    assert scores.as_dict() == score_futures(task, checked_futures(task, task.ids, futures.states)).as_dict()


def one_step(places, sizes):
    """Worlds in which agent 0 is scored. Each place is x, y, z and heading."""
    poses = np.array(places, np.float32)[None, :, None].repeat(LEAD_IN + 1, axis=2).view(POSE)[..., 0]
    return Worlds(poses, np.ones(poses.shape[1:], bool), np.array(sizes, np.float32).view(BOX)[:, 0], np.array([0]))


def rectangle(place, length, width):
    box = shapely.box(-length / 2, -width / 2, length / 2, width / 2)
    return affinity.translate(affinity.rotate(box, place[3], use_radians=True), *place[:2])


PLACES = st.tuples(st.floats(-9, 9), st.floats(-9, 9), st.just(0.0), st.floats(-4, 4))
SIZES = st.tuples(st.floats(0.5, 12), st.floats(0.5, 3), st.just(1.0))


@given(st.lists(st.tuples(PLACES, SIZES), min_size=2, max_size=6))
def test_spacing_is_the_distance_to_the_edge_of_a_minkowski_sum(agents):
    radii = [0.35 * min(size[:2]) for _, size in agents]
    cores = [rectangle(place, size[0] - 2 * r, size[1] - 2 * r) for (place, size), r in zip(agents, radii)]
    own, origin, expected = shapely.get_coordinates(cores[0]), shapely.Point(0, 0), []
    for core, radius in zip(cores[1:], radii[1:]):
        hull = shapely.multipoints((own[:, None] - shapely.get_coordinates(core)).reshape(-1, 2)).convex_hull
        expected.append(hull.exterior.distance(origin) * (-1 if hull.contains(origin) else 1) - radii[0] - radius)
    assert distance_to_nearest_object(one_step(*zip(*agents))).item() == pytest.approx(min(expected), abs=1e-4)


@given(PLACES, SIZES, st.integers(0, 1000))
def test_the_distance_to_the_road_edge_is_shapelys(place, size, seed):
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    radii = np.random.default_rng(seed).uniform(6, 9, len(angles))
    road = shapely.Polygon(radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))
    corners = shapely.points(shapely.get_coordinates(rectangle(place, *size[:2])))
    expected = (road.exterior.distance(corners) * np.where(road.contains(corners), -1, 1)).max()
    edges = index_road_edges(road_edges_around(road))
    assert distance_to_road_edge(one_step([place], [size]), edges).item() == pytest.approx(expected, abs=1e-4)


def test_an_edge_on_another_level_is_not_the_nearest():
    below, above = np.array([[-50, -5, 0], [50, -5, 0]]), np.array([[50, -2, 6], [-50, -2, 6]])
    edges, size = index_road_edges([below, above]), (4, 2, 1)
    distances = [distance_to_road_edge(one_step([(0, 0, z, 0)], [size]), edges).item() for z in (0.5, 6.5)]
    assert distances == pytest.approx([-4, 3])
