"""An ordinary NAVSIM agent, which knows nothing of simharness. It slows down when the road ahead is not grey.

simharness eval --policy examples/navsim_agent.py:CautiousAgent --policy-python DEVKIT_PYTHON --out RUN
"""

import numpy as np
from navsim.agents.abstract_agent import AbstractAgent
from navsim.common.dataclasses import SensorConfig, Trajectory
from nuplan.planning.simulation.trajectory.trajectory_sampling import TrajectorySampling


class CautiousAgent(AbstractAgent):
    def __init__(self, braking=3.0):
        super().__init__(TrajectorySampling(time_horizon=4, interval_length=0.5))
        self.braking = braking

    def name(self):
        return "cautious"

    def initialize(self):
        pass

    def get_sensor_config(self):
        sensors = SensorConfig.build_no_sensors()
        sensors.cam_f0 = [3]
        return sensors

    def compute_trajectory(self, agent_input):
        ahead = agent_input.cameras[-1].cam_f0.image[690:830, 810:1110].astype(int)
        braking = self.braking if np.mean(np.ptp(ahead, axis=2) > 80) > 0.02 else 0.0
        speeds = np.maximum(agent_input.ego_statuses[-1].ego_velocity[0] - braking * np.arange(0.25, 4, 0.5), 0)
        poses = np.zeros((8, 3), np.float32)
        poses[:, 0] = np.cumsum(speeds * 0.5)
        return Trajectory(poses, self._trajectory_sampling)
