import numpy as np
import pytest
from helpers import straight

from simharness import score
from simharness.scenarios.errors import PlanError


def spoilt(value):
    plans = np.stack([straight(8)] * 3)
    plans[2, 5, 1] = value
    return plans


@pytest.mark.parametrize(
    ("plans", "cause"),
    [
        (spoilt(np.nan), "Plan 2 has NaN for y of pose 5"),
        (spoilt(np.inf), "Plan 2 has inf for y of pose 5"),
        (spoilt(4e6), "within ±10000"),
        (np.zeros((8, 2)), r"not shape \(8, 2\)"),
        (np.zeros(24), r"not shape \(24,\)"),
        (np.zeros((1, 4, 3)), "horizon of 2 s: too short"),
        (np.zeros((20, 3)), "horizon of 2 s: too short"),
        (np.zeros((41, 3)), r"not \(41, 3\)"),
        (None, "not NoneType"),
        ([[1, 2, 3], [1, 2]], "no such shape"),
    ],
)
def test_a_bad_plan_is_named(demo, plans, cause):
    with pytest.raises(PlanError, match=cause):
        score(demo["curve"], plans)


def test_a_plan_scores_alike_at_both_rates_and_in_any_array(demo):
    scene, plan = demo["cut-in"], straight(7)
    expected = score(scene, plan).values
    for same in straight(7, poses=40), plan.tolist(), np.asfortranarray(plan), plan.astype(np.float32):
        np.testing.assert_allclose(score(scene, same).values, expected, atol=1e-6)


def test_no_plans_give_no_scores(demo):
    assert score(demo["curve"], np.zeros((0, 8, 3))).epdms.shape == (0,)
