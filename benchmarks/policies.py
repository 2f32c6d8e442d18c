"""Policies that do nothing but read their input."""

import numpy as np

from simharness import NO_SENSORS, Sensors

_CAMERAS = ("CAM_L0", "CAM_F0", "CAM_R0", "CAM_L1", "CAM_L2", "CAM_R1", "CAM_R2", "CAM_B0")


def strip(obs):
    return np.outer(np.arange(1, 9) / 2, [obs["ego"][-1, 3], 0, 0])


def blind(obs):
    return strip(obs)


def three_of_32(obs):
    assert all(obs["cameras"][name][-1].image.size for name in _CAMERAS[:3])
    return strip(obs)


blind.sensors = NO_SENSORS
three_of_32.sensors = Sensors(front=False, cameras=_CAMERAS, history=4, statuses=True)
