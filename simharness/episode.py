"""The engine's loop: the ego follows each plan until the next decision, and the traffic answers."""

import numpy as np

from simharness.agents.plans import sample_plans
from simharness.agents.plugins.plan_checks import checked_plan
from simharness.agents.policy import Observation
from simharness.agents.tracker import track
from simharness.agents.world import World
from simharness.course import Course
from simharness.scenarios.clock import HISTORY_FRAMES, STEP_S, STEPS_PER_FRAME
from simharness.scenarios.geometry import to_local, to_world
from simharness.scenarios.kernels import Array
from simharness.scenarios.records import copy_into
from simharness.scenarios.route import command_along
from simharness.scenarios.scene import Scene
from simharness.scenarios.vehicle import EGO_STATE, ego_poses, ego_values

_PAST_STEPS = (HISTORY_FRAMES - 1) * STEPS_PER_FRAME
_PAST = np.arange(-_PAST_STEPS, 1)
_OBSERVED_FIELDS = 7  # pose, velocity and acceleration


def first_observation(scene: Scene) -> Observation:
    """The logged one, without cameras. It needs neither the map nor annotations."""
    return _observation(scene.log.ego[scene.history], scene.command)


def _observation(frames: Array, command: int) -> Observation:
    values = ego_values(frames)
    ego = values[:, :_OBSERVED_FIELDS].astype(np.float32)
    ego[:, :3] = to_local(values[:, :3], values[-1])
    return {"ego": ego, "command": command}


class Episode:
    """One world, driven from a scene's start to the horizon."""

    def __init__(self, course: Course) -> None:
        self.course, self.step = course, 0
        self._states = np.zeros(_PAST_STEPS + course.rules.steps + 1, EGO_STATE)  # the past is filled in when needed
        self._has_past = False
        self.rollout = self._states[None, _PAST_STEPS:]
        copy_into(self.rollout[0, :1], course.scene.start)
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
        if not self._has_past:
            past = self.course.scene.past_states(_PAST[:-1], _PAST[::STEPS_PER_FRAME])
            copy_into(self._states[:_PAST_STEPS], past)
            self._has_past = True
        frames = self._states[self.step : self.step + _PAST_STEPS + 1 : STEPS_PER_FRAME]
        return _observation(frames, command_along(self.course.route.centerline, self.world.pose))

    def commands(self) -> Array:
        """The driving command at each frame of the observation."""
        scene, centerline = self.course.scene, self.course.route.centerline
        return np.array(
            [
                command_along(centerline, ego_poses(self.rollout)[0, step])
                if step > 0
                else scene.log.commands[scene.frame + round(step / STEPS_PER_FRAME)]
                for step in range(self.step - _PAST_STEPS, self.step + 1, STEPS_PER_FRAME)
            ]
        )

    def advance(self, plan: object) -> None:
        """Follow a plan up to the next decision. A bad plan raises PlanError and changes nothing."""
        checked, rules, rollout = checked_plan(plan), self.course.rules, self.rollout[0]
        first, last = self.step, min(self.step + rules.steps_per_decision, rules.steps)
        start, time_us = rollout[first : first + 1], self.course.scene.time_us + round(first * STEP_S * 1e6)
        tracked = track(sample_plans(checked[None], start.item(), time_us), start)
        copy_into(rollout[first : last + 1], tracked[0, : last - first + 1])
        self.traffic.advance(self.rollout, first, last)
        self.plans.append(checked)
        self.tracked_plans.append(tracked)
        self.step = last

    def paths(self) -> tuple[Array, Array | None]:
        """The poses driven so far and those of the latest plan, in the world."""
        driven = ego_poses(self.rollout)[0, : self.step + 1]
        return driven, to_world(self.plans[-1], ego_poses(self.tracked_plans[-1])[0, 0]) if self.plans else None
