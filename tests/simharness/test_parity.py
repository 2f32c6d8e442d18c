"""Against what the unmodified devkit computed on the reference data."""

import json
from collections import defaultdict

import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import DEVKIT_COLUMNS, cli, read_csv, rows_of

import simharness
from simharness.agents.planners.pdm_closed import scored_proposals
from simharness.agents.world import World
from simharness.course import Course, Rules
from simharness.metrics.findings import EP, NC, TTC
from simharness.metrics.totals import EPDMS, PDMS
from simharness.scenarios.vehicle import ego_states, ego_values

TRAFFIC = {"non_reactive": "log", "reactive": "idm"}


@pytest.fixture(scope="module")
def expected(shared):
    return shared / "navsim/expected"


@pytest.fixture(scope="module")
def scenes(shared):
    return simharness.open_scenes(shared / "navsim/data")


@pytest.fixture(scope="module")
def plans(expected):
    cases = np.load(expected / "cases/trajectories.npz")
    return [poses[:count] for poses, count in zip(cases["poses"], cases["num_poses"])]


def differences(ours, theirs):
    """EP and totals may differ by 1e-4; the other sub-scores not at all."""
    return {
        name: (ours[name], value)
        for name, value in theirs.items()
        if not np.isclose(ours[name], value, 0, 1e-4 if name in ("ep", "epdms", "pdms") else 0, equal_nan=True)
    }


def test_every_case_has_the_devkits_sub_scores_and_evidence(expected, scenes, plans):
    rows = [row for row in read_csv(expected / "cases/scores.csv") if row["reference"] == "isolated"]
    states = np.load(expected / "cases/ego_states.npz")["states"]
    assert len(rows) == 7156
    for row in rows:
        case, filtered = int(row["case"]), row["human_filter"] == "True"
        scores = simharness.score(scenes[row["token"]], plans[case], TRAFFIC[row["traffic"]], filtered)
        assert not differences(scores.as_dict(), {n: float(row[column]) for n, column in DEVKIT_COLUMNS.items()}), row
        assert np.abs(ego_values(scores.rollouts[0]) - states[case])[:, :2].max() < 1e-6, row
        if not filtered:
            found = scores.findings[0]
            assert found[EP]["measured"] == pytest.approx(float(row["progress_m"]), abs=1e-5)
            assert (found[TTC]["step"] if found[TTC]["value"] < 1 else np.inf) == float(row["ttc_step"])
            assert (found[NC]["step"] if found[NC]["value"] < 1 else np.inf) == float(row["collision_step"])


def test_totals_with_extended_comfort_with_and_without_the_filter(expected, scenes, plans):
    rows = read_csv(expected / "cases/epdms.csv")
    case_of = {(row["token"], row["policy"]): int(row["case"]) for row in rows}
    assert len(rows) == 2652
    for row in rows:
        before = row["previous_token"]
        previous = (scenes[before], plans[case_of[before, row["policy"]]]) if before else None
        scores = simharness.score(
            scenes[row["token"]], plans[int(row["case"])], TRAFFIC[row["traffic"]], True, previous
        )
        ours = {
            "ec": scores.ec[0],
            "epdms": (scores.epdms if row["human_filter"] == "True" else scores.epdms_pre_fix)[0],
        }
        theirs = {"ec": float(row["two_frame_extended_comfort"] or "nan"), "epdms": float(row["score"])}
        assert not differences(ours, theirs), row


def test_pdms_is_that_of_the_v1_branch(expected, scenes, plans):
    columns = {name: DEVKIT_COLUMNS[name] for name in ("nc", "dac", "ep", "ttc")} | {"hc": "comfort", "pdms": "score"}
    rows = read_csv(expected / "v1_1/scores.csv")
    assert len(rows) == 2040
    for row in rows:
        scores = simharness.score(scenes[row["token"]], plans[int(row["case"])])
        ours = dict(zip(DEVKIT_COLUMNS, scores.v1_values[0])) | {"pdms": scores.pdms[0]}
        assert not differences(ours, {name: float(row[column]) for name, column in columns.items()}), row


def test_routes_and_references(expected, scenes):
    stored, routes = (
        dict(np.load(expected / "scenes/reference.npz")),
        json.loads((expected / "scenes/routes.json").read_text()),
    )
    for index, row in enumerate(read_csv(expected / "scenes/scenes.csv")):
        course = Course(scenes[row["token"]], Rules())
        lanes = {course.scene.map.lanes[lane].id for lane in course.route.lanes}
        assert lanes == set(routes[row["token"]]["route_lane_ids"])
        np.testing.assert_allclose(course.reference_poses(EPDMS)[:, :2], stored["reference"][index, :41, :2], 0, 1e-6)
        if not np.isnan(stored["proposal_scores"][index]).any():
            world = World(course.scene, 0, course.scene.start, course.logged, course.route, course.road)
            np.testing.assert_allclose(scored_proposals(world)[1], stored["proposal_scores"][index], 0, 1e-6)
    v1 = np.load(expected / "v1_1/reference.npz")
    for token, reference in zip(v1["token"], v1["reference"]):
        np.testing.assert_allclose(
            Course(scenes[token], Rules()).reference_poses(PDMS)[:, :2], reference[:41, :2], 0, 1e-6
        )


def test_idm_vehicles_stay_within_a_millimetre(expected, scenes):
    stored, states = np.load(expected / "cases/idm_agents.npz"), np.load(expected / "cases/ego_states.npz")["states"]
    tokens = np.load(expected / "cases/trajectories.npz")["token"]
    cases = [int(key.split("/")[0]) for key in stored if key.endswith("/states")]
    assert len(cases) > 300
    for case in cases:
        scene = scenes[tokens[case]]
        worlds = Course(scene, Rules("idm")).traffic.start(1)
        worlds.advance(ego_states(states[case][None]), 0, 40)
        ids = [scene.log.detections.track_ids[track] for track in worlds.tracks.objects["track"]]
        ours = worlds.tracks.states[0, [ids.index(name) for name in stored[f"{case}/track_tokens"]]]
        positions = np.where(ours["valid"][..., None], np.stack([ours["x"], ours["y"]], axis=-1), np.nan)
        np.testing.assert_allclose(positions, stored[f"{case}/states"][..., :2], 0, 1e-3)


def test_a_vocabulary_in_one_batch(shared, expected, scenes):
    vocabulary, files = np.load(shared / "published/vocabulary_8192.npy"), sorted(expected.glob("vocabulary/*.npz"))
    assert len(files) == 2
    for path in files:
        scores, stored = simharness.score(scenes[path.stem], vocabulary, human_filter=False), np.load(path)
        for name, column in (DEVKIT_COLUMNS | {"ep": "ego_progress_pairwise"}).items():
            np.testing.assert_allclose(getattr(scores, name), stored[column], 0, 1e-4 * (name == "ep"), err_msg=name)


def csv_differences(ours, theirs):
    """The cells that differ by more than 1e-4, as (token, column)."""
    ours, theirs = ({row["token"]: row for row in read_csv(path)} for path in (ours, theirs))
    assert ours.keys() == theirs.keys()
    found = set()
    for token, row in theirs.items():
        assert (list(ours[token]), ours[token]["valid"]) == (list(row), row["valid"])
        for column in list(row)[3:]:
            if not np.isclose(*(float(r[column] or "nan") for r in (ours[token], row)), 0, 1e-4, equal_nan=True):
                found.add((token, column))
    return found


SCRIPTS = {
    "one_stage_non_reactive_constant_velocity": {"split": "navtest_mini", "policy": "constant-velocity"},
    "one_stage_non_reactive_human": {"split": "navtest_mini", "policy": "human"},
    "one_stage_reactive_constant_velocity_small": {
        "split": "navtest_mini_small",
        "policy": "constant-velocity",
        "traffic": "idm",
    },
    "one_stage_reactive_human_small": {"split": "navtest_mini_small", "policy": "human", "traffic": "idm"},
    "two_stage_constant_velocity": {"split": "navhard_two_stage_mini", "policy": "constant-velocity"},
    "two_stage_submission": {"split": "navhard_two_stage_mini"},
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_runs_equal_the_devkits_scripts(shared, expected, tmp_path, monkeypatch, script):
    options, theirs = SCRIPTS[script] | {"data": shared / "navsim/data"}, expected / f"entry_scripts/{script}.csv"
    if "policy" not in options:
        options["submission"] = expected / "entry_scripts/submission.pkl"
    cached_as = options["split"].removesuffix("_small")
    order = read_csv(expected / "scenes/caching_order.csv")
    carried = {row["token"] for row in order if row["split"] == cached_as and row["reference_differs"] == "True"}

    simharness.evaluate(out=tmp_path / "own", **options)
    for token, column in csv_differences(tmp_path / "own/navsim.csv", theirs):
        assert token in carried and column.startswith(("ego_progress", "score")), (token, column)

    # The devkit's planner carries state from scene to scene. Given its references, those scenes match too.
    references, own_reference = np.load(expected / "scenes/reference_carried.npz"), Course.reference_poses

    def carried_reference(course, version):
        token = course.scene.token
        return references[f"{cached_as}/{token}"][:41, :3] if token in carried else own_reference(course, version)

    monkeypatch.setattr(Course, "reference_poses", carried_reference)
    monkeypatch.setattr("simharness.scoring._reference_progress", simharness.scoring._reference_progress.__wrapped__)
    simharness.evaluate(out=tmp_path / "carried", **options)
    assert not csv_differences(tmp_path / "carried/navsim.csv", theirs)

    if script.startswith("two_stage"):
        weights = [row for row in read_csv(expected / "entry_scripts/two_stage_weights.csv") if row["run"] == script]
        ours, by_group = rows_of(tmp_path / "own"), defaultdict(list)
        assert len(weights) == 96
        for row in weights:
            assert ours[row["token"]]["weight"] == pytest.approx(float(row["weight"]), abs=1e-4)
            by_group[row["first_stage_token"]].append(float(row["weight"]))
        groups = pq.read_table(tmp_path / "own/groups.parquet").to_pylist()
        assert {g["token"]: g["uniform_weights"] for g in groups} == {t: len(set(w)) == 1 for t, w in by_group.items()}


@pytest.mark.parametrize(
    ("planner", "table"),
    {
        "ltf_sim": (84.38, 87.83, 66.25, 73.40),
        "diffusiondrive_sim": (85.91, 89.43, 67.49, 75.40),
        "gtrs_dense_resnet_sim_expert": (83.99, 87.07, 70.80, 76.23),
        "gtrs_dense_resnet_sim_reward": (84.56, 87.83, 72.39, 77.21),
        "gtrs_dense_vov_sim_expert": (84.52, 87.82, 71.75, 75.80),
        "gtrs_dense_vov_sim_reward": (84.80, 88.02, 72.48, 78.26),
    }.items(),
)
def test_rescore_reproduces_simscales_table(shared, planner, table):
    navtest, navhard = (
        json.loads(cli("rescore", shared / f"published/simscale/{planner}_{split}.csv", "--json").stdout)
        for split in ("navtest", "navhard")
    )
    ours = [part[key] for part in (navtest, navhard["stage_one"]) for key in ("published", "epdms")]
    assert [round(100 * value, 2) for value in ours] == list(table)
    assert 0.105 < navtest["disagreeing"] / navtest["scenes"] < 0.125
    assert navhard["epdms"] is None and "weights" in navhard["epdms_reason"]
