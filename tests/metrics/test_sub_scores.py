"""Each sub-score on a situation whose answer can be worked out by hand."""

import numpy as np
import pytest
from helpers import straight
from situations import on_avenue

from simharness import score
from simharness.course import Course, Rules
from simharness.episode import Episode
from simharness.metrics.smoothing import smooth, smoothing_weights
from simharness.metrics.totals import EPDMS
from simharness.scenarios.errors import SettingError
from simharness.scenarios.scene import Scene
from simharness.scenarios.tracks import Kind


def lost(scene, plan, **options):
    return {item.metric: item for item in score(scene, plan, human_filter=False, **options).infractions()}


def test_a_clean_drive_loses_nothing():
    scores = score(on_avenue(speed=10), straight(10))
    assert scores.infractions() == []
    assert scores.epdms[0] == scores.pdms[0] == 1


@pytest.mark.parametrize(("kind", "value", "time"), [(Kind.VEHICLE, 0, 2.4), (Kind.TRAFFIC_CONE, 0.5, 2.6)])
def test_a_collision_has_its_time_and_object(kind, value, time):
    # The nose is at 44.05 m and moves at 8 m/s; the tails are at 62.7 m and 64.8 m.
    found = lost(on_avenue((65, 0, 0, {"kind": kind})), straight(8))
    assert (found["nc"].value, found["nc"].time) == (value, time)
    assert found["nc"].subject.endswith("avenue-0")
    assert (found["ttc"].time, found["ttc"].measured) == pytest.approx((time - 0.9, 0.9))


def test_being_hit_from_behind_is_no_fault():
    assert "nc" not in lost(on_avenue((25, 0, 14, {})), straight(8))


def test_idm_traffic_brakes_for_the_ego_and_logged_traffic_does_not():

    def follower_end(traffic):
        episode = Episode(Course(on_avenue((22, 0, 8, {})), Rules(traffic)))
        episode.advance(straight(8, acceleration=-3))
        return episode.traffic.tracks.states[0, 0, -1]["x"] - episode.rollout[0, -1]["x"]

    assert follower_end("idm") < -5 < -1 < follower_end("log")


def test_leaving_the_road_names_the_corner():
    found = lost(on_avenue(), straight(8, left=-2))["dac"]
    assert found.subject == "front right"
    assert 0 < found.measured < 0.3


@pytest.mark.parametrize(("speed", "value"), [(4.5, 0.5), (9, 0)])
def test_the_oncoming_side_costs_by_distance(speed, value):
    found = lost(on_avenue(speed=speed), straight(speed, left=7.2))["ddc"]
    assert found.value == value
    assert found.measured == pytest.approx(1.1 * speed, rel=0.25)


def test_lane_keeping_allows_half_a_metre():
    assert "lk" not in lost(on_avenue(), straight(8, left=0.35))
    scene, plan = on_avenue(), straight(8, left=1.2)
    found, states = lost(scene, plan)["lk"], score(scene, plan).rollouts[0]
    aside = states["y"] + 1.461 * states["sin"] - scene.pose[1]
    last = np.argmax(aside > 0.5) + 19
    assert (found.time, found.measured) == pytest.approx((last / 10, aside[last]))


def test_a_red_light(demo):
    assert lost(demo["red-light"], straight(8))["tlc"].time == 3.3  # 30 m to the line, less 4.05 m of nose
    assert "tlc" not in lost(demo["red-light"], straight(8, acceleration=-2))


def test_progress_is_a_share_of_the_references():
    found = lost(on_avenue(speed=5), straight(5))["ep"]
    assert found.measured == pytest.approx(20)
    assert found.value == pytest.approx(20 / found.limit)
    assert 25 < found.limit < 32  # from 5 m/s at up to 1.5 m/s2


def test_hard_braking_is_uncomfortable():
    assert lost(on_avenue(speed=14), straight(14, acceleration=-7))["hc"].subject.startswith("longitudinal")


def test_extended_comfort_compares_with_the_previous_plan():
    earlier = on_avenue()
    scene = Scene(earlier.log, earlier.frame + 1)
    plans = [straight(8), straight(8, acceleration=-2)]
    assert score(scene, plans, previous=(earlier, straight(8))).ec.tolist() == [1, 0]
    alone = score(scene, plans)
    assert np.isnan(alone.ec).all()
    assert "previous" in alone.reasons["ec"]
    with pytest.raises(SettingError, match=r"-0\.50 s before"):
        score(earlier, plans, previous=(scene, plans))


def test_the_human_filter_forgives_only_an_exact_zero():
    for kind, forgiven in (Kind.VEHICLE, 1), (Kind.TRAFFIC_CONE, 0.5):
        scores = score(on_avenue((65, 0, 0, {"kind": kind})), straight(8))
        assert scores.nc[0] == forgiven
        assert scores.raw[0, 0] == scores.human[0] < 1
        assert scores.epdms[0] > scores.epdms_pre_fix[0]


def test_a_human_that_cannot_be_tracked_is_reported_and_forgives_nothing():
    leaping = on_avenue((65, 0, 0, {}), speeds=[(0, 8), (0.1, 8), (0.2, 120), (0.5, 120), (0.6, 8)])
    scores = score(leaping, straight(8))
    assert scores.nc[0] == 0
    assert "leaves its log" in scores.reasons["human"]


def test_totals_follow_the_benchmarks_weights():
    values = np.array([0.5, 1, 1, 1, 0.8, 1, 0, 1, 1])
    assert EPDMS.total(values) == pytest.approx(0.5 * (4 + 5 + 0 + 2 + 2) / 16)
    assert EPDMS.reweighted("equal").total(values) == pytest.approx(0.5 * 3.8 / 5)
    assert EPDMS.reweighted("LK=0, ep=1").total(values) == pytest.approx(0.5 * 9.8 / 10)
    values[-1] = np.nan
    assert EPDMS.total(values) == pytest.approx(0.5 * 11 / 14)


@pytest.mark.parametrize("text", ["nc=1", "ep", "ep=-1", "ep=nan", "ep=0,ttc=0,lk=0,hc=0"])
def test_faulty_weights_are_refused(text):
    with pytest.raises(SettingError):
        EPDMS.reweighted(text)


@pytest.mark.parametrize(("window", "degree", "derivative"), [(8, 2, 0), (15, 2, 1), (5, 3, 2), (41, 2, 1)])
def test_smoothing_is_a_local_polynomial_fit(window, degree, derivative):
    signal, result = np.random.default_rng(0).normal(size=41), np.empty(41)
    smooth(signal, smoothing_weights(window, degree, derivative), result)
    for step in range(41):
        first = min(max(step - (window - 1) // 2, 0), 41 - window)
        fit = np.polynomial.Polynomial.fit(
            np.arange(first, first + window) / 10, signal[first : first + window], degree
        )
        between = window % 2 == 0 and window // 2 <= step < 41 - window // 2
        assert result[step] == pytest.approx(fit.deriv(derivative)((step + between / 2) / 10))
