"""Runs all checks on a policy."""

import contextlib
import statistics
import textwrap
from collections.abc import Iterator

import numpy as np

from simharness.agents.plugins.hosting import Outcome, PolicySpec
from simharness.agents.plugins.remote import open_host
from simharness.checks import motion_checks
from simharness.checks.motion_checks import Finding
from simharness.checks.probing import BLOCKED, CRUISING, SITUATIONS, Prober
from simharness.scenarios.clock import FRAME_S

_SAME_M = 1e-4  # a GPU's rounding may vary
_HARMLESS_M = 0.1
_NAVTEST_SCENES = 12_146
_WHAT_IT_GETS = 'See the error above. `obs` has "ego", "command" and what `sensors` declares; see docs/policies.md.'

Findings = dict[str, Finding | None]


def check_policy(spec: PolicySpec) -> Findings:
    """Each check that could be made, with its finding."""
    with _prober(spec) as prober:
        outcomes = {situation: prober.plan(situation) for situation in SITUATIONS}
        plans = {situation: plan for situation, plan in outcomes.items() if not isinstance(plan, str)}
        findings: Findings = {}
        for situation, outcome in outcomes.items():
            findings[f"a plan {situation.name}"] = _failure(outcome)
            if not plans:
                return findings  # the same fault everywhere says no more
        findings |= {
            "heading against motion": motion_checks.heading(plans),
            "time step": motion_checks.time_step(plans),
            "axes": motion_checks.axes(plans),
            "feasibility": motion_checks.feasibility(plans),
        }
        if CRUISING not in plans:
            return findings
        change = max(_difference(plans[CRUISING], prober.plan(CRUISING)) for _ in range(2))
        if prober.host.traits.sensors.has_images and change <= _SAME_M:
            findings["use of the image"] = _use_of_image(prober, plans[CRUISING])
        if prober.host.traits.batch_size > 1 and change <= _SAME_M:
            findings["batches"] = _batches(prober, plans)
        findings["latency"] = _latency(statistics.median(prober.seconds))
    return findings | _repeatability(spec, plans[CRUISING], change)


def describe(findings: Findings) -> Iterator[str]:
    for check, finding in findings.items():
        if finding is None:
            yield f"ok      {check}"
        else:
            yield f"{'FAULT ' if finding.is_fault else 'remark'}  {check}"
            yield textwrap.indent(f"{finding.what}\nFix: {finding.fix}", " " * 8)
    kinds = [finding.is_fault for finding in findings.values() if finding]
    yield f"\nFaults: {kinds.count(True)}. Remarks: {kinds.count(False)}."


@contextlib.contextmanager
def _prober(spec: PolicySpec) -> Iterator[Prober]:
    with contextlib.closing(open_host(spec)) as host:
        host.load()
        yield Prober(host)


def _failure(outcome: Outcome) -> Finding | None:
    if not isinstance(outcome, str):
        return None
    fix = "Return finite poses of shape (8, 3) or (40, 3) for each of the four commands, and at any speed from 0."
    return Finding(True, outcome, fix if outcome.startswith("PlanError") else _WHAT_IT_GETS)


def _difference(plan: np.ndarray, other: Outcome) -> float:
    return np.inf if isinstance(other, str) or other.shape != plan.shape else float(np.abs(other - plan).max())


def _repeatability(spec: PolicySpec, first: np.ndarray, change: float) -> Findings:
    """A fresh copy that gives the first plan again shows that the change came from state, and not from chance."""
    findings: Findings = {"determinism": None, "state between scenes": None}
    if change > _SAME_M:
        what, is_fault = f"The same scene gave plans that differ by {change:.2g} m.", change > _HARMLESS_M
        with _prober(spec) as prober:
            has_leaked = _difference(first, prober.plan(CRUISING)) <= _SAME_M
        if has_leaked:
            fix = "State leaks from earlier scenes. Clear it, and seed any generator, in a method reset(self)."
            findings["state between scenes"] = Finding(True, what, fix)
        else:
            fix = "It is not deterministic. Seed generators in a method reset(self); put networks in eval mode."
            findings["determinism"] = Finding(is_fault, what, fix)
    return findings


def _batches(prober: Prober, plans: motion_checks.Plans) -> Finding | None:
    situations = list(plans)[: prober.host.traits.batch_size]
    answer, fix = prober.batch(situations), "batch() must give each observation the plan that it gets alone, in order."
    if answer.batch_error:
        return Finding(True, answer.batch_error, fix)
    change = max(_difference(plans[situation], outcome) for situation, outcome in zip(situations, answer.outcomes))
    return Finding(True, f"In a batch, a plan differs by {change:.2g} m.", fix) if change > _HARMLESS_M else None


def _use_of_image(prober: Prober, plan: np.ndarray) -> Finding | None:
    if _difference(plan, prober.plan(CRUISING, frames_of=BLOCKED)) > 0:
        return None
    return Finding(
        False,
        "The plan does not depend on the image: it is the same when the cameras show a blocked bend.",
        "See that the image reaches the model. If none is needed, set `sensors = simharness.NO_SENSORS` to save time.",
    )


def _latency(seconds: float) -> Finding | None:
    if seconds <= FRAME_S:
        return None
    return Finding(
        False,
        f"A plan takes {seconds:.2f} s, so navtest would take {seconds * _NAVTEST_SCENES / 3600:.1f} hours.",
        "Use a GPU (--device for a NAVSIM agent), add a method batch(self, observations), or use --policy-per-worker.",
    )
