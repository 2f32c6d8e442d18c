"""The engine's loop: the ego follows each plan until the next decision, and the traffic answers."""

import functools

import numpy as np

from simharness.agents.plans import checked_plan, sample_plans
from simharness.agents.policy import Observation, World
from simharness.agents.tracker import track
from simharness.course import Course
from simharness.scenarios.geometry import to_local, to_world
from simharness.scenarios.kernels import Array
from simharness.scenarios.route import command_along
from simharness.scenarios.scene import Scene
from simharness.scenarios.vehicle import EGO_STATE, HISTORY_FRAMES, STEP_S, STEPS_PER_FRAME, ego_poses, ego_values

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
        steps = range(self.step - _PAST_STEPS, self.step + 1, STEPS_PER_FRAME)
        frames = np.array([self.rollout[0, step] if step >= 0 else self._past[step] for step in steps], EGO_STATE)
        return _observation(frames, command_along(self.course.route.centerline, self.world.pose))

    def advance(self, plan: object) -> None:
        """Follow a plan up to the next decision. A bad plan raises PlanError and changes nothing."""
        poses, rules = checked_plan(plan), self.course.rules
        first, last = self.step, min(self.step + rules.steps_per_decision, rules.steps)
        world, time_us = self.world, self.course.scene.time_us + round(first * STEP_S * 1e6)
        tracked = track(sample_plans(poses[None], world.pose, time_us), world.ego)
        self.rollout[:, first : last + 1] = tracked[:, : last - first + 1]
        self.traffic.advance(self.rollout, first, last)
        self.plans.append(poses)
        self.tracked_plans.append(tracked)
        self.step = last

    def paths(self) -> tuple[Array, Array | None]:
        """The poses driven so far and those of the latest plan, in the world."""
        driven = ego_poses(self.rollout)[0, : self.step + 1]
        return driven, to_world(self.plans[-1], ego_poses(self.tracked_plans[-1])[0, 0]) if self.plans else None

    @functools.cached_property
    def _past(self) -> Array:
        frames = np.arange(-_PAST_STEPS, 1, STEPS_PER_FRAME)
        return self.course.scene.past_states(np.arange(-_PAST_STEPS, 0), frames)
