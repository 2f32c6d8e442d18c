import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from clip_files import write_argoverse
from helpers import straight
from hypothesis import given, settings
from hypothesis import strategies as st

import simharness
from simharness import score
from simharness.scenarios.errors import SettingError
from simharness.scenarios.scene import Scene

tokens = st.sampled_from(["curve", "red-light", "left-turn", "cut-in", "pedestrian", "blocked-lane"])


def varied_plans(seed, count):
    return np.array(
        [straight(*row) for row in np.random.default_rng(seed).uniform((0, -4, -3), (14, 5, 2), (count, 3))]
    )


@settings(max_examples=12)
@given(tokens, st.sampled_from(["log", "idm", "reactive"]), st.integers(0, 999))
def test_plans_score_together_as_they_do_alone(demo, token, traffic, seed):
    plans = varied_plans(seed, 260)
    together = score(demo[token], plans, traffic)
    for index in 259, 0, 17:
        alone = score(demo[token], plans[index], traffic)
        assert together.findings[index].tobytes() == alone.findings[0].tobytes()
        assert (together.epdms[index], together.pdms[index]) == (alone.epdms[0], alone.pdms[0])


@given(
    tokens, st.sampled_from([0.0, 1e-9, 1.0, 100.0, 9999.0]), st.sampled_from(["idm", "reactive"]), st.integers(0, 999)
)
def test_any_finite_plan_gets_scores_from_zero_to_one(demo, token, size, traffic, seed):
    scores = score(demo[token], np.random.default_rng(seed).uniform(-size, size, (4, 8, 3)), traffic)
    for values in scores.values[:, :8], scores.epdms, scores.pdms:
        assert ((values >= 0) & (values <= 1)).all()


def test_threads_get_the_same_scores(demo):
    def totals(token):
        return score(demo[token], varied_plans(0, 40), "idm").epdms.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(totals, list(demo) * 3)) == [totals(token) for token in demo] * 3


@pytest.mark.parametrize("traffic", ["log", "idm", "reactive"])
def test_workers_change_no_score_and_leave_no_thread(demo, traffic):
    plans, threads = varied_plans(0, 800), threading.active_count()
    alone, shared, everywhere = (score(demo["cut-in"], plans, traffic, workers=n) for n in (1, 3, None))
    assert alone.findings.tobytes() == shared.findings.tobytes() == everywhere.findings.tobytes()
    assert threading.active_count() == threads
    with pytest.raises(SettingError, match="at least 1"):
        score(demo["cut-in"], plans, workers=0)


LOADER = """
import multiprocessing, sys, numpy as np, simharness

def totals(scenes, token):
    plans = np.linspace(0, 1, 600)[:, None, None] * np.outer(np.arange(1, 9), [6, 0.3, 0.05])
    return simharness.score(scenes[token], plans, workers=2).epdms.tolist()

if __name__ == "__main__":
    scenes = simharness.open_scenes(sys.argv[1], "few")
    first = totals(scenes, "curve")
    for method in "fork", "spawn":
        with multiprocessing.get_context(method).Pool(1) as pool:
            results = pool.starmap(totals, [(scenes, "curve"), (scenes, "cut-in")])
        print(results[0] == first != results[1])
"""


def test_forked_and_spawned_loader_workers_get_the_same_scores(data, tmp_path):
    (tmp_path / "loader.py").write_text(LOADER)
    output = subprocess.check_output([sys.executable, tmp_path / "loader.py", data], text=True, timeout=300)
    assert output.split() == ["True", "True"]


def test_a_scene_of_any_data_set_can_be_sent_to_a_worker(data, demo, tmp_path):
    clips = simharness.open_scenes(write_argoverse(tmp_path / "av2", "one").parent)
    scenes = [demo["curve"], simharness.open_scenes(data)["second-0-12"], clips["one"]]
    program = "import pickle, sys, simharness; scenes, plan = pickle.load(sys.stdin.buffer);"
    program += "print([simharness.score(scene, plan, 'idm').epdms.item() for scene in scenes])"
    output = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps((scenes, straight(7))))
    assert output.decode().strip() == str([score(scene, straight(7), "idm").epdms.item() for scene in scenes])


def test_no_environment_variable_or_blas_kernel_changes_a_score():
    program = "import simharness as s, numpy as n; p = n.outer(n.arange(1, 9), [3.3, 0.2, 0.03]);"
    program += "print([s.score(x, p, 'idm').findings.tobytes() for x in s.open_scenes().values()])"
    changes = {"OPENBLAS_CORETYPE": "Nehalem", "PYTHONHASHSEED": "7", "PROGRESS_MODE": "gen_gt", "OMP_NUM_THREADS": "1"}
    first, second = (
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | e) for e in ({}, changes)
    )
    assert first == second


def test_pdms_is_undefined_with_a_reason_where_v1_has_none(data, demo):
    late = Scene(demo["curve"].log, 19)
    for scene, reason in (late, "5 s of log"), (simharness.open_scenes(data)["second-0-12"], "synthetic"):
        scores = score(scene, straight(8), "idm")
        assert np.isnan(scores.pdms[0]) and not np.isnan(scores.epdms[0])
        assert reason in scores.reasons["pdms"]


def test_an_unknown_traffic_lists_the_choices(demo):
    with pytest.raises(SettingError, match="log, idm"):
        score(demo["curve"], straight(8), "dense")
