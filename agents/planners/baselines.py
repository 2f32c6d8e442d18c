"""The built-in policies that use no camera."""

import numpy as np

from simharness.agents.planners.pdm_closed import pdm_closed
from simharness.agents.policy import NO_SENSORS, Observation, Policy
from simharness.agents.world import World
from simharness.scenarios.clock import FRAME_S, PLAN_POSES, STEPS_PER_FRAME
from simharness.scenarios.geometry import to_local
from simharness.scenarios.kernels import Array

_FRAMES_AHEAD = np.arange(1, PLAN_POSES + 1)


class ConstantVelocity(Policy):
    """Straight ahead at the present speed."""

    sensors = NO_SENSORS

    def __call__(self, obs: Observation) -> Array:
        plan = np.zeros((PLAN_POSES, 3), np.float32)
        plan[:, 0] = _FRAMES_AHEAD * FRAME_S * np.hypot(*obs["ego"][-1, 3:5])
        return plan


class Human(Policy):
    """Where the logged driver was over the next 4 s."""

    sensors, privileged, needs_human = NO_SENSORS, True, True

    def __call__(self, obs: Observation, world: World) -> Array:
        return to_local(world.scene.human_poses(world.step + _FRAMES_AHEAD * STEPS_PER_FRAME), world.pose)


class PdmClosed(Policy):
    """The reference planner, which sees the map, the lights and every object."""

    sensors, privileged = NO_SENSORS, True

    def __call__(self, obs: Observation, world: World) -> Array:
        return to_local(pdm_closed(world)[1:], world.pose)
