"""Who is to blame for an infraction: the scene's start, the plan, or the tracker that could not follow the plan."""

from typing import NamedTuple

import numpy as np

from simharness.debugging.intentions import intended_poses
from simharness.debugging.replay import Replay
from simharness.metrics.findings import EP, HC, METRICS, blank_findings
from simharness.metrics.history_comfort import judge_history_comfort
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.kernels import Array
from simharness.scenarios.vehicle import ego_poses, ego_states

START, PLAN, TRACKING = "start", "plan", "tracking"
# The pose after one step still follows from the starting speed and steering alone.
_LAST_GIVEN_S = {"nc": STEP_S, "dac": STEP_S, "tlc": STEP_S, "ttc": 0.0}


class Cause(NamedTuple):
    name: str
    message: str


BEFORE_THE_POLICY = Cause(START, "This was so before the policy could act.")


def is_given(metric: str, time: float | None) -> bool:
    """Whether an infraction comes before any plan can have an effect. For comfort, only `cause_of` can tell."""
    return metric in _LAST_GIVEN_S and time is not None and time <= _LAST_GIVEN_S[metric]


def cause_of(replay: Replay, metric: str, time: float) -> Cause:
    if is_given(metric, time):
        return BEFORE_THE_POLICY
    if metric == "hc" and time < 0 and _is_history_uncomfortable(replay.course.history):
        return Cause(START, "The motion before the scene passes a limit by itself, before the policy could act.")
    if metric == "hc":
        return Cause(PLAN, "Following the plan takes this motion.")
    if metric == "ec":
        return Cause(PLAN, "The policy changed its mind between two plans.")
    step, column = round(time / STEP_S), METRICS.index(metric)
    decision = replay.decision_at(step - 1)
    drawn = _as_drawn(replay, decision)
    worlds = replay.course.traffic.start(1)
    worlds.advance(drawn, 0, drawn.shape[1] - 1)
    finding = replay.course.judge(drawn, worlds.tracks)[0, column]
    plan = f"The plan made at {replay.decision_steps[decision] * STEP_S:.1f} s" if decision else "The plan"
    if not (finding["measured"] >= replay.scores.findings["limit"][0, EP] if column == EP else finding["value"] == 1):
        loses = f"{plan} loses this even if it is followed exactly."
        return Cause(PLAN, "The policy asked for too little progress." if column == EP else loses)
    gap = np.hypot(*(ego_poses(drawn)[0, step] - ego_poses(replay.rollout)[step])[:2])
    return Cause(TRACKING, f"{plan} passes as drawn, but the vehicle cannot follow it: it is {gap:.2f} m off by then.")


def _as_drawn(replay: Replay, decision: int) -> Array:
    """EGO_STATE [1, step] of a vehicle that follows a plan exactly, from its decision on."""
    poses, first = intended_poses(replay, decision)[: len(replay.rollout)], replay.decision_steps[decision] + 1
    states = ego_states(np.column_stack([poses, np.hypot(*np.gradient(poses[:, :2], STEP_S, axis=0).T)]))
    states[:first] = replay.rollout[:first]
    return states[None]


def _is_history_uncomfortable(history: Array) -> bool:
    findings = blank_findings(1)
    judge_history_comfort(history[:0].copy(), history[None].copy(), findings)
    return bool(findings["value"][0, HC] < 1)
