import itertools
import random
import time

import numpy as np
import pytest
from helpers import cli

from simharness import NO_SENSORS
from simharness.agents.plugins.hosting import PolicySpec
from simharness.agents.plugins.loading import BUILT_IN
from simharness.checks.policy_check import check_policy

CHANCE = random.Random(0)  # a fresh copy of a policy does not start it again


def sound(obs, spacing=0.5):
    distance = obs["ego"][-1, 3] * np.arange(1, 9) * spacing
    bend = (0.02, 1e-9, -0.02, 1e-9)[obs["command"]]
    return np.column_stack([np.sin(bend * distance) / bend, (1 - np.cos(bend * distance)) / bend, bend * distance])


def swapped_arctan(obs):
    plan = sound(obs)
    plan[:, 2] = np.arctan2(*np.diff(plan[:, :2], axis=0, prepend=0).T)
    return plan


def zigzag(obs):
    return sound(obs) + np.outer([0, 3, 3, -3, -3, 3, 3, 3], [0, obs["ego"][-1, 3] == 25, 0])


class Leaking:
    sensors = NO_SENSORS

    def __init__(self):
        self.calls = itertools.count()

    def __call__(self, obs):
        return sound(obs) * (1 + 0.001 * next(self.calls))


class Resetting(Leaking):
    reset = Leaking.__init__


class Batched:
    sensors = NO_SENSORS

    def batch(self, observations):
        return [sound(obs) for obs in observations]


class Reversing(Batched):
    def batch(self, observations):
        return super().batch(observations)[::-1]


class OnlyOne(Batched):
    def batch(self, observations):
        return super().batch(observations[:1])


def findings_of(policy):
    if callable(policy) and not isinstance(policy, type):
        policy.sensors = getattr(policy, "sensors", NO_SENSORS)
    findings = {check: found for check, found in check_policy(PolicySpec(policy)).items() if found}
    assert all(found.fix for found in findings.values())
    return {check: found.is_fault for check, found in findings.items()}


BROKEN = [
    ("a plan on a straight road at 8 m/s", lambda obs: sound(obs)[:, :2]),
    ("a plan at a standstill", lambda obs: sound(obs) + (np.nan if obs["ego"][-1, 3] == 0 else 0)),
    ("a plan at 25 m/s", lambda obs: sound(obs) * [1, 1][int(obs["ego"][-1, 3] / 10)]),
    ("a plan with command 3 (unknown)", lambda obs: sound(obs) * [1, 1, 1][obs["command"]]),
    ("heading against motion", swapped_arctan),
    ("heading against motion", lambda obs: sound(obs) * (1, 1, 180 / np.pi)),
    ("heading against motion", lambda obs: sound(obs) * (1, 1, -1)),
    ("time step", lambda obs: sound(obs, spacing=0.1)),
    ("time step", lambda obs: np.vstack([np.zeros(3), sound(obs)[:-1]])),
    ("axes", lambda obs: sound(obs) * (1, -1, -1)),
    ("feasibility", zigzag),
    ("determinism", lambda obs: sound(obs) * CHANCE.uniform(0.9, 1.1)),
    ("state between scenes", Leaking),
    ("batches", Reversing),
    ("batches", OnlyOne),
]


@pytest.mark.parametrize(("check", "policy"), BROKEN)
def test_each_fault_is_caught(check, policy):
    found = findings_of(policy)
    assert found[check] is True
    assert {name for name, is_fault in found.items() if is_fault} <= {check, "feasibility"}


@pytest.mark.parametrize("policy", [sound, Resetting, Batched])
def test_a_sound_policy_has_no_findings(policy):
    assert findings_of(policy) == {}


def test_a_blind_or_slow_policy_gets_remarks():
    def slow(obs):
        time.sleep(0.51)
        return sound(obs)

    slow.sensors = {}
    assert findings_of(slow) == {"use of the image": False, "latency": False}


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_built_in_policies_pass(name):
    assert set(findings_of(name)) - {"latency"} == ({"axes"} if name == "constant-velocity" else set())


def test_faults_exit_non_zero_and_remarks_do_not(tmp_path, bare_python):
    source = "plan = lambda obs, step: [[k * step * obs['ego'][-1, 3], 0, 0] for k in range(1, 9)]"
    (tmp_path / "p.py").write_text(source)
    remarked = cli("check-policy", f"{tmp_path}/p.py:plan", "--policy-arg", "step=0.5", "--policy-python", bare_python)
    assert remarked.returncode == 0 and "Faults: 0. Remarks: 2." in remarked.stdout
    faulted = cli("check-policy", f"{tmp_path}/p.py:plan", "--policy-arg", "step=0.1")
    assert (
        faulted.returncode == 1
        and "FAULT   time step" in faulted.stdout
        and "Fix: Check the time step" in faulted.stdout
    )
