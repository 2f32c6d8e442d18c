"""Searches the plans near a failed one for the smallest change that passes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simharness.agents.plans import POSE
from simharness.agents.tracker import track
from simharness.debugging.changes import Changes, Path
from simharness.debugging.intentions import intended_poses
from simharness.debugging.replay import Replay
from simharness.metrics.findings import METRICS
from simharness.metrics.history_comfort import judge_history_comfort
from simharness.metrics.totals import EPDMS, SAFETY, human_filtered
from simharness.scenarios.clock import PLAN_S, PLAN_STEPS, STEP_S
from simharness.scenarios.geometry import to_local
from simharness.scenarios.kernels import Array
from simharness.scenarios.tracks import Tracks
from simharness.scenarios.vehicle import EGO_STATE, ego_poses

_BATCHES = (32, 96, 256)  # the last repeats. Most searches end early.
_WORLDS_AT_ONCE = 16


class Alternative(NamedTuple):
    change: str  # such as "keep 0.4 m to the left"
    replay: Replay  # of the changed plans, through the same engine and scorers as a run
    passes: tuple[str, ...]
    is_steering: bool  # whether the pace is as it was


class Search(NamedTuple):
    wanted: tuple[str, ...]  # the sub-scores that a plan must pass
    tried: int
    found: Alternative | None  # failing all that is wanted, one that at least passes the multipliers
    steering: Alternative | None = None  # the smallest that keeps the pace, where `found` does not


def search(replay: Replay, given: Collection[str] = ()) -> Search | None:
    """None if nothing but progress or agreement between plans was lost. No plan can mend the sub-scores `given`."""
    lost = {item.metric: item.time or 0.0 for item in replay.scores.infractions()}
    scores = replay.scores.as_dict()
    lost = {name: time for name, time in lost.items() if scores[name] < 1 and name not in (*given, "ep", "ec")}
    if not lost:
        return None
    targets = [name for name in lost if name in SAFETY] or list(lost)
    wanted = tuple(name for name in METRICS if name in (*SAFETY, *targets) and name not in given)
    least = tuple(name for name in wanted if name != "ttc") if set(targets) & set(EPDMS.multipliers) else wanted
    candidates = _Candidates(replay, max(min(lost[name] for name in targets) - PLAN_S, 0.0))
    tried, found = _first_passing(replay, candidates, candidates.order, wanted, least)
    if found is None or found.passes != wanted or found.is_steering:
        return Search(wanted, tried, found)
    # Braking often only puts a failure off until after the horizon.
    _, steering = _first_passing(replay, candidates, candidates.order[candidates.order[:, 0] == 0], wanted, wanted)
    return Search(wanted, tried, found, steering)


def _first_passing(
    replay: Replay, candidates: "_Candidates", order: Array, wanted: tuple[str, ...], least: tuple[str, ...]
) -> tuple[int, Alternative | None]:
    """How many were tried, and the first that passes all that is wanted, or else the first that passes the least."""
    tried, found = 0, None
    ends = np.cumsum([*_BATCHES, *[_BATCHES[-1]] * (len(order) // _BATCHES[-1])])
    for batch in np.split(order, ends[ends < len(order)]):
        rollouts, poses = candidates.drive(batch)
        for index, values in _screen(replay, rollouts, least):
            goal = wanted if _passes(values, wanted) else least
            if goal == wanted or found is None:
                changed = Replay.of(replay.course, (to_local(plan[index, 1:], plan[index, 0]) for plan in poses))
                changed = replace(changed, scores=replace(changed.scores, human=replay.scores.human))
                if _passes(changed.scores.values[0], goal):
                    found = Alternative(candidates.words(batch[index]), changed, goal, bool(batch[index, 0] == 0))
                    if goal == wanted:
                        return tried + index + 1, found
        tried += len(batch)
    return tried, found


class _Candidates:
    """Each is a pace and a steer, applied to the plan of every decision."""

    def __init__(self, replay: Replay, begin: float) -> None:
        self._replay = replay
        self._paths = [Path(intended_poses(replay, number)) for number in range(len(replay.decision_steps))]
        self._changes = Changes(self._paths[-1], replay.course.route.centerline, round(begin, 1))
        self._speeds = [self._changes.speeds(path) for path in self._paths]
        self._travelled = _travelled(replay.episode.rollout)[0]
        sizes = self._changes.sizes()
        # Rows of pace and steer, from the smallest change that is one.
        self.order = np.column_stack(np.unravel_index(sizes.argsort(axis=None, kind="stable"), sizes.shape))[1:]

    def words(self, candidate: Array) -> str:
        return self._changes.words(*candidate.tolist())

    def drive(self, batch: Array) -> tuple[Array, list[Array]]:
        """EGO_STATE [candidate, step], and for each decision the plans [candidate, 41, 3] in the world."""
        replay, (paces, steers), plans = self._replay, batch.T, []
        rollouts = np.zeros((len(batch), len(replay.rollout)), EGO_STATE)
        rollouts[:, 0] = replay.rollout[0]
        for step, path, speeds in zip(replay.decision_steps, self._paths, self._speeds):
            lead = _travelled(rollouts[:, : step + 1])[:, -1:] - self._travelled[step]
            arcs = path.arcs[step] + lead + speeds[paces, step:].cumsum(axis=1) * STEP_S
            poses = np.empty((len(batch), PLAN_STEPS + 1, 3))
            poses[:, 0], poses[:, 1:] = ego_poses(rollouts)[:, step], self._changes.poses(path, arcs, steers)
            followed = rollouts[:, step : step + PLAN_STEPS + 1]
            followed[:] = track(poses.view(POSE)[..., 0], rollouts[:, step])[:, : followed.shape[1]]
            plans.append(poses)
        return rollouts, plans


def _travelled(rollouts: Array) -> Array:
    speeds = np.abs(rollouts["vx"])
    return (speeds.cumsum(axis=1) - speeds) * STEP_S


def _screen(replay: Replay, rollouts: Array, goal: Sequence[str]) -> Iterator[tuple[int, Array]]:
    """The rollouts that meet a goal, with their sub-scores. Traffic reacts only to those that meet it without any."""
    course, traffic, human = replay.course, replay.episode.traffic.tracks, replay.scores.human
    nobody = Tracks(traffic.objects[:0].copy(), traffic.states[:, :0].copy())
    findings = course.judge(rollouts, nobody if course.traffic.reacts else traffic)
    judge_history_comfort(course.history, rollouts, findings)
    values = human_filtered(findings["value"], human)
    hopeful = np.flatnonzero(_passes(values, goal))
    for first in range(0, len(hopeful), _WORLDS_AT_ONCE):
        rows = hopeful[first : first + _WORLDS_AT_ONCE]
        if course.traffic.reacts:
            worlds = course.traffic.start(len(rows))
            worlds.advance(rollouts[rows], 0, course.rules.steps)
            in_traffic = human_filtered(course.judge(rollouts[rows], worlds.tracks)["value"], human)
            values[rows] = np.fmin(values[rows], in_traffic)
        yield from ((row, values[row]) for row in rows[_passes(values[rows], goal)].tolist())


def _passes(values: Array, goal: Sequence[str]) -> Array:
    return (values[..., [METRICS.index(name) for name in goal]] == 1).all(axis=-1)
