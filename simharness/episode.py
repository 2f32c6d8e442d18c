"""The engine's loop: the ego follows each plan until the next decision, and the traffic answers."""

import functools
from collections.abc import Sequence

import numpy as np

from simharness.agents.plans import POSE, sample_plans
from simharness.agents.plugins.plan_checks import checked_plan
from simharness.agents.policy import Observation
from simharness.agents.tracker import track
from simharness.agents.world import World
from simharness.course import Course
from simharness.scenarios.clock import HISTORY_FRAMES, PLAN_STEPS, STEP_S, STEPS_PER_FRAME
from simharness.scenarios.geometry import to_local, to_world
from simharness.scenarios.kernels import Array
from simharness.scenarios.route import command_along
from simharness.scenarios.scene import Scene
from simharness.scenarios.vehicle import EGO_STATE, ego_poses, ego_values

_PAST_STEPS = (HISTORY_FRAMES - 1) * STEPS_PER_FRAME
_OBSERVED_FIELDS = 7  # pose, velocity and acceleration


def first_observation(scene: Scene) -> Observation:
    """The logged one, without cameras. It needs neither the map nor annotations."""
    return _observation(scene.log.ego[scene.history], scene.command)


def _observation(frames: Array, command: int) -> Observation:
    ego = ego_values(frames)[:, :_OBSERVED_FIELDS].copy()
    ego[:, :3] = to_local(ego[:, :3], ego[-1, :3])
    return {"ego": ego.astype(np.float32), "command": command}


class Episode:
    """One world, driven from a scene's start to the horizon."""

    def __init__(self, course: Course) -> None:
        self.course, self.step = course, 0
        self.rollout = np.zeros((1, course.rules.steps + 1), EGO_STATE)
        self.rollout[0, 0] = course.scene.start[0]
        self.traffic = course.traffic.start(1)
        self.plans: list[Array] = []
        self.tracked_plans: list[Array] = []  # each plan followed to its end, EGO_STATE [1, step]

    @property
    def done(self) -> bool:
        return self.step == self.course.rules.steps

    @property
    def world(self) -> World:
        course, ego = self.course, self.rollout[0, self.step : self.step + 1]
        return World(course.scene, self.step, ego, self.traffic.tracks, course.route, course.road)

    def observation(self) -> Observation:
        """Without cameras."""
        if self.step == 0:
            return first_observation(self.course.scene)
        steps = self._observed_steps
        frames = np.array([self.rollout[0, step] if step >= 0 else self._past[step] for step in steps], EGO_STATE)
        return _observation(frames, command_along(self.course.route.centerline, self.world.pose))

    def commands(self) -> Array:
        """The driving command at each frame of the observation."""
        scene, centerline = self.course.scene, self.course.route.centerline
        return np.array(
            [
                command_along(centerline, ego_poses(self.rollout)[0, step])
                if step > 0
                else scene.log.commands[scene.frame + round(step / STEPS_PER_FRAME)]
                for step in self._observed_steps
            ]
        )

    def advance(self, plan: object) -> None:
        """Follow a plan up to the next decision. A bad plan raises PlanError and changes nothing."""
        advance_together([self], [plan])

    def follow(self, plan: Array, tracked: Array) -> None:
        rules = self.course.rules
        first, last = self.step, min(self.step + rules.steps_per_decision, rules.steps)
        self.rollout[:, first : last + 1] = tracked[:, : last - first + 1]
        self.traffic.advance(self.rollout, first, last)
        self.plans.append(plan)
        self.tracked_plans.append(tracked)
        self.step = last

    def paths(self) -> tuple[Array, Array | None]:
        """The poses driven so far and those of the latest plan, in the world."""
        driven = ego_poses(self.rollout)[0, : self.step + 1]
        return driven, to_world(self.plans[-1], ego_poses(self.tracked_plans[-1])[0, 0]) if self.plans else None

    @property
    def _observed_steps(self) -> range:
        return range(self.step - _PAST_STEPS, self.step + 1, STEPS_PER_FRAME)

    @functools.cached_property
    def _past(self) -> Array:
        frames = np.arange(-_PAST_STEPS, 1, STEPS_PER_FRAME)
        return self.course.scene.past_states(np.arange(-_PAST_STEPS, 0), frames)


def advance_together(episodes: Sequence[Episode], plans: Sequence[object]) -> None:
    """Each episode follows its plan, and all are tracked as one batch. A bad plan changes none of them."""
    checked = [checked_plan(plan) for plan in plans]
    poses, starts = np.empty((len(episodes), PLAN_STEPS + 1), POSE), np.empty(len(episodes), EGO_STATE)
    for index, (episode, plan) in enumerate(zip(episodes, checked)):
        starts[index] = start = episode.rollout[0, episode.step]
        time_us = episode.course.scene.time_us + round(episode.step * STEP_S * 1e6)
        poses[index] = sample_plans(plan[None], (start["x"], start["y"], start["heading"]), time_us)[0]
    for episode, plan, tracked in zip(episodes, checked, track(poses, starts)):
        episode.follow(plan, tracked[None])
