"""Camera calibration."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CAMERA_NAMES = ("CAM_F0", "CAM_L0", "CAM_L1", "CAM_L2", "CAM_R0", "CAM_R1", "CAM_R2", "CAM_B0")
IMAGE_WIDTH, IMAGE_HEIGHT = 1920, 1080
GROUND_Z_M = -0.33  # the vehicle's frame has its origin in the rear axle, a wheel's radius above the road


class Camera(NamedTuple):
    """Plain tuples, so that equal calibrations share whatever is derived from them."""

    rotation: tuple[float, ...]  # 3x3 by rows, from the camera (x right, y down, z forward) to the vehicle
    translation: tuple[float, ...]  # the camera's place on the vehicle
    intrinsics: tuple[float, ...]  # 3x3 by rows
    distortion: tuple[float, ...]  # OpenCV's k1, k2, p1, p2, k3


class Relief(NamedTuple):
    """What a log knows of heights. The simulation is flat, but photographs show every slope and bump."""

    heights: NDArray[np.float64]  # [frame], of the rear axle in the world
    quaternions: NDArray[np.float64]  # [frame, 4]: w, x, y, z, from the vehicle to the world
    box_heights: NDArray[np.float64]  # [detection], of the box's centre in the vehicle's frame


def camera_in_world(camera: Camera, pose: NDArray[np.float64]) -> NDArray[np.float64]:
    """(4, 4) from the camera to a world with flat ground at height 0, for a vehicle's x, y and heading."""
    x, y, cos, sin = pose[0], pose[1], math.cos(pose[2]), math.sin(pose[2])
    mounting = np.eye(4)
    mounting[:3, :3], mounting[:3, 3] = np.reshape(camera.rotation, (3, 3)), camera.translation
    return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, -GROUND_Z_M], [0, 0, 0, 1]]) @ mounting


def _level_camera(yaw_degrees: float, x: float, y: float) -> Camera:
    cos, sin = math.cos(math.radians(yaw_degrees)), math.sin(math.radians(yaw_degrees))
    rotation = np.array([[sin, 0.0, cos], [-cos, 0.0, sin], [0.0, -1.0, 0.0]])
    lens = (1545.0, 0.0, 960.0, 0.0, 1545.0, 560.0, 0.0, 0.0, 1.0)
    return Camera(tuple(rotation.ravel().tolist()), (x, y, 1.5), lens, (-0.356, 0.173, 0.0, 0.0, -0.052))


# nuPlan's rig in round figures, for generated scenes and for policies that are given no calibration.
NOMINAL_RIG = {
    "CAM_F0": _level_camera(0, 1.65, 0.0),
    "CAM_L0": _level_camera(55, 1.63, 0.14),
    "CAM_L1": _level_camera(111, 1.3, 0.63),
    "CAM_L2": _level_camera(141, -0.5, 0.55),
    "CAM_R0": _level_camera(-55, 1.63, -0.14),
    "CAM_R1": _level_camera(-111, 1.3, -0.63),
    "CAM_R2": _level_camera(-141, -0.5, -0.55),
    "CAM_B0": _level_camera(180, -0.5, 0.0),
}
