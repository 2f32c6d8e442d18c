"""Scores plans and episodes: the scorers, the reference that EP needs, and the human filter."""

import functools
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np

from simharness.agents.planners.baselines import Human, PdmClosed
from simharness.agents.plans import sample_plans
from simharness.agents.plugins.plan_checks import checked_plans
from simharness.agents.policy import Policy
from simharness.agents.tracker import track
from simharness.course import Course, Rules, prepare_course
from simharness.episode import Episode
from simharness.metrics.driving import judge_driving
from simharness.metrics.extended_comfort import ADJACENT_S, extended_comfort, steps_between
from simharness.metrics.findings import DDC, EC, LK, METRICS, TLC, blank_findings
from simharness.metrics.history_comfort import judge_history_comfort, judge_v1_comfort
from simharness.metrics.motion import SHORTEST_STEPS
from simharness.metrics.totals import EPDMS, PDMS
from simharness.scenarios.clock import PLAN_STEPS, STEP_S, STEPS_PER_FRAME
from simharness.scenarios.errors import PlanError, SettingError
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.records import joined
from simharness.scenarios.scene import Log, Scene
from simharness.scenarios.tracks import Tracks
from simharness.scenarios.vehicle import EGO_STATE, ego_poses
from simharness.scores import Scores

HUMAN_DRIFT_LIMIT_M = 10.0
_V1_STEPS = 10 * STEPS_PER_FRAME
_PLANS_AT_ONCE = 256  # their working arrays stay in the processor's cache
_WORLDS_AT_ONCE = 16
_Result = TypeVar("_Result")
_UNDEFINED = frozen(np.full(len(METRICS), np.nan))


def score(
    scene: Scene,
    plans: Any,
    traffic: str = "log",
    human_filter: bool = True,
    previous: tuple[Scene, Any] | None = None,
    workers: int | None = 1,
) -> Scores:
    """Track plans for 4 s and score each as NAVSIM would score it alone.

    Args:
        scene: From `open_scenes`.
        plans: (N, 8, 3) at 0.5 s or (N, 40, 3) at 0.1 s; x forward, y left and heading, from the rear axle.
        traffic: "log"; "idm" for NAVSIM's vehicles, which react to each plan; or "reactive".
        human_filter: Forgive what the logged driver also failed.
        previous: The scene 0.5 s earlier and its plans, N or one. Without it EC is NaN and the total leaves it out.
        workers: Threads to share a large batch among; None for all cores. The scores do not depend on it.
    """
    if workers is not None and workers < 1:
        raise SettingError(f"`workers` must be at least 1, or None for all cores, not {workers}.")
    batch, course = checked_plans(plans), prepare_course(scene, Rules(traffic))
    rollouts, findings = np.empty((len(batch), PLAN_STEPS + 1), EGO_STATE), blank_findings(len(batch))
    size = _WORLDS_AT_ONCE if course.traffic.reacts else _PLANS_AT_ONCE

    def score_part(first: int) -> None:
        part = slice(first, first + size)
        track(sample_plans(batch[part], scene.pose, scene.time_us), scene.start, out=rollouts[part])
        worlds = course.traffic.start(len(rollouts[part]))
        worlds.advance(rollouts[part], 0, PLAN_STEPS)
        findings[part] = _judge(course, rollouts[part], worlds.tracks)

    _run_all(score_part, range(0, len(batch), size), workers or numba.config.NUMBA_DEFAULT_NUM_THREADS)
    if previous is not None:
        findings[:, EC] = _against_previous(scene, rollouts, *previous)
    reasons = {"ec": "no previous scene was given"} if previous is None else {}
    return _scores(course, findings, rollouts, human_filter, reasons)


def _run_all(task: Callable[[int], None], items: range, threads: int) -> None:
    """The first runs alone, and prepares what all share. No thread outlives the call, so a later fork is safe."""
    alone = 1 if threads > 1 else len(items)
    for item in items[:alone]:
        task(item)
    if items[alone:]:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(task, items[alone:]))


def score_episode(episode: Episode) -> Scores:
    """The scores of a finished episode, as a batch of one."""
    course, shift = episode.course, episode.course.rules.steps_per_decision
    findings, reasons = _judge(course, episode.rollout, episode.traffic.tracks), {}
    if not course.rules.closed_loop:
        reasons["ec"] = "the episode has one decision"
    elif PLAN_STEPS + 1 - shift < SHORTEST_STEPS:
        reasons["ec"] = "consecutive plans overlap too little"
    else:
        tracked = joined(episode.tracked_plans, EGO_STATE).reshape(-1, PLAN_STEPS + 1)
        pairs = extended_comfort(tracked[:-1], tracked[1:], shift)
        worst = (pairs["measured"] / pairs["limit"]).argmax()
        findings[:, EC] = pairs[worst]
        findings["value"][:, EC], findings["step"][:, EC] = pairs["value"].mean(), (worst + 1) * shift
    return _scores(course, findings, episode.rollout, True, reasons)


def _judge(course: Course, rollouts: Array, tracks: Tracks) -> Array:
    """All findings but EC."""
    findings = course.judge(rollouts, tracks)
    judge_history_comfort(course.history, rollouts, findings)
    if course.rules.traffic == "idm" and not course.rules.closed_loop:
        # NAVSIM's oddity: the reference is judged in the traffic that reacted to the plan.
        rival = EPDMS.safe_progress(course.judge(course.reference.repeat(len(rollouts), axis=0), tracks))
    else:
        rival = _reference_progress(course)
    EPDMS.rate_progress(findings, rival)
    return findings


def _scores(course: Course, findings: Array, rollouts: Array, human_filter: bool, reasons: dict[str, str]) -> Scores:
    human = _human(course) if human_filter else _HumanResult(_UNDEFINED, "the human filter is off")
    reasons |= {name: why for name, why in (("human", human.why_unused), ("pdms", _why_no_pdms(course))) if why}
    v1_values = functools.partial(_v1_values, course, rollouts)
    return Scores(course.scene, findings, human.values, rollouts, course.traffic.objects, reasons, v1_values)


def drive(course: Course, policy: Policy) -> Episode:
    episode = Episode(course)
    while not episode.done:
        episode.advance(policy({}, episode.world))
    return episode


def _remembered(work: Callable[[Course], _Result]) -> Callable[[Course], _Result]:
    """For as long as the scene's log is in memory. Training returns to a scene long after its course is dropped."""
    results = weakref.WeakKeyDictionary[Log, dict[tuple[int, Rules], _Result]]()

    @functools.wraps(work)
    def recall(course: Course) -> _Result:
        known, key = results.setdefault(course.scene.log, {}), (course.scene.frame, course.rules)
        if key not in known:
            known[key] = work(course)
        return known[key]

    return recall


@_remembered
def _reference_progress(course: Course) -> Array:
    if course.rules.closed_loop:
        episode = drive(course, PdmClosed())
        return EPDMS.safe_progress(course.judge(episode.rollout, episode.traffic.tracks))
    worlds = course.traffic.start(1)
    worlds.advance(course.reference, 0, course.rules.steps)
    return EPDMS.safe_progress(course.judge(course.reference, worlds.tracks))


class _HumanResult(NamedTuple):
    values: Array
    why_unused: str | None = None


@_remembered
def _human(course: Course) -> _HumanResult:
    if course.scene.synthetic:
        return _HumanResult(_UNDEFINED, "no human drove a synthetic scene")
    episode = drive(course, Human())
    drift = _drift(episode)
    if not drift <= HUMAN_DRIFT_LIMIT_M:
        return _HumanResult(_UNDEFINED, f"the tracked human leaves its log by {drift:.1f} m, so it forgives nothing")
    return _HumanResult(frozen(course.judge(episode.rollout, episode.traffic.tracks)["value"][0].copy()))


def _drift(episode: Episode) -> float:
    steps = np.arange(0, episode.step + 1, STEPS_PER_FRAME)
    errors = ego_poses(episode.rollout)[0, steps] - episode.course.scene.human_poses(steps)
    return float(np.hypot(errors[:, 0], errors[:, 1]).max())


def _against_previous(scene: Scene, rollouts: Array, earlier: Scene, earlier_plans: Any) -> Array:
    shift, batch = steps_between(earlier.time_us, scene.time_us), checked_plans(earlier_plans)
    if shift is None or earlier.log.name != scene.log.name:
        raise SettingError(
            f"The previous scene must lie up to {ADJACENT_S} s before {scene.token} in the log {scene.log.name}, "
            f"but {earlier.token} lies {(scene.time_us - earlier.time_us) * 1e-6:.2f} s before, in {earlier.log.name}."
        )
    if len(batch) not in (1, len(rollouts)):
        raise PlanError(f"The previous scene needs one plan or {len(rollouts)}, not {len(batch)}.")
    return extended_comfort(track(sample_plans(batch, earlier.pose, earlier.time_us), earlier.start), rollouts, shift)


def _why_no_pdms(course: Course) -> str | None:
    if course.scene.synthetic:
        return "NAVSIM v1 has no synthetic scenes"
    if course.rules != Rules(course.rules.traffic):
        return "PDMS is defined for one decision over 4 s"
    if course.scene.future_steps < _V1_STEPS:
        return f"PDMS needs {_V1_STEPS * STEP_S:g} s of log, and the scene has {course.scene.future_steps * STEP_S:g} s"
    return None


def _v1_values(course: Course, rollouts: Array) -> Array:
    """v1.1 replays 5 s of log, with the objects that overlap the ego at the start, and has its own reference."""
    if _why_no_pdms(course):
        return np.tile(_UNDEFINED, (len(rollouts), 1))
    tracks = course.scene.tracks(_V1_STEPS)
    findings, reference = (
        judge_driving(batch, course.road, course.lights, tracks) for batch in (rollouts, course.track_reference(PDMS))
    )
    judge_v1_comfort(rollouts, findings)
    PDMS.rate_progress(findings, PDMS.safe_progress(reference))
    values = findings["value"].copy()
    values[:, [DDC, TLC, LK]] = np.nan  # not part of PDMS
    return values
