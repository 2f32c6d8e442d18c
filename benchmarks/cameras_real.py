"""The reference data's moving sequence as a log. It has no poses or boxes, so poses are estimated from its images."""

import itertools
import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from simharness.scenarios.generated.script import Actor, scripted_scene
from simharness.scenarios.generated.town import Town, course_line
from simharness.scenarios.rig import GROUND_Z_M, Camera, Relief
from simharness.scenarios.scene import Log, Shot
from simharness.scenarios.strip import to_pixel, whole_lens
from simharness.scenarios.vehicle import ego_states

CAMERAS = ("CAM_L0", "CAM_F0", "CAM_R0")
_PIXEL = 1 / 1545  # as a slope


def read_rigs(reference: Path) -> list[dict[str, Camera]]:
    """Those of other logs, since the sequence has none of its own."""

    def camera(entry: dict) -> Camera:
        w, *axis = entry["rotation_wxyz"]
        rotation = cv2.Rodrigues(np.array(axis) / np.linalg.norm(axis) * 2 * np.arctan2(np.linalg.norm(axis), w))[0]
        parts = rotation, entry["translation"], entry["intrinsic"], entry["distortion"]
        return Camera(*(tuple(np.ravel(part).tolist()) for part in parts))

    logs = json.loads((reference / "cameras/camera_calibration.json").read_text())
    return [{name: camera(rig[name]) for name in CAMERAS} for rig in logs.values()]


def _mounting(camera: Camera) -> np.ndarray:
    return np.vstack([np.column_stack([np.reshape(camera.rotation, (3, 3)), camera.translation]), [0, 0, 0, 1]])


def _landmarks(path: Path, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The slopes of their rays, and their descriptors."""
    image = cv2.imread(str(path), cv2.IMREAD_REDUCED_GRAYSCALE_2)
    points, descriptors = cv2.SIFT_create(2500, contrastThreshold=0.02).detectAndCompute(image, None)
    pixels = 2 * np.array([point.pt for point in points])[:, None] + 0.5
    slopes = cv2.undistortPoints(pixels, np.reshape(camera.intrinsics, (3, 3)), np.array(camera.distortion))
    return slopes[:, 0], descriptors


def _step(before: tuple, after: tuple) -> tuple[np.ndarray, dict[int, float], dict[int, float]]:
    """The camera's motion over a length of 1, and the landmarks' depths in each of the two images."""
    pairs = cv2.BFMatcher().knnMatch(before[1], after[1], k=2)
    first, second = np.transpose([(a.queryIdx, a.trainIdx) for a, b in pairs if a.distance < 0.8 * b.distance])
    a, b = before[0][first], after[0][second]
    essential, fits = cv2.findEssentialMat(a, b, np.eye(3), cv2.USAC_ACCURATE, 0.9999, 1.5 * _PIXEL)
    _, rotation, shift, fits = cv2.recoverPose(essential, a, b, np.eye(3), mask=fits)
    motion = np.vstack([np.column_stack([rotation, shift]), [0, 0, 0, 1]])
    points = cv2.triangulatePoints(np.eye(4)[:3], motion[:3], a.T, b.T)
    points /= points[3]
    kept = (fits[:, 0] > 0) & (points[2] < 12)
    return motion, dict(zip(first[kept], points[2, kept])), dict(zip(second[kept], (motion @ points)[2, kept]))


def _road_mismatch(images: list[np.ndarray], poses: np.ndarray, camera: Camera) -> float:
    """How unlike the road ahead looks in consecutive images, if it is flat."""
    ahead, left = np.meshgrid(np.linspace(7.5, 13, 60), np.linspace(-1, 3.5, 150))
    road = np.stack([ahead, left, np.full_like(left, GROUND_Z_M), np.ones_like(left)], axis=-1).reshape(-1, 4)
    total = 0.0
    for later in range(1, len(images)):
        views = []
        for frame in later - 1, later:
            right, down, forward = np.linalg.solve(poses[frame] @ _mounting(camera), poses[later])[:3] @ road.T
            pixels = to_pixel(whole_lens(camera), right / forward, down / forward)
            views.append(cv2.remap(images[frame], *np.float32(pixels).reshape(2, *left.shape), cv2.INTER_LINEAR))
        total += np.minimum(np.abs(views[0] - views[1]), 10).mean()
    return total


def estimate_poses(paths: list[Path], rigs: list[dict[str, Camera]]) -> tuple[np.ndarray, dict[str, Camera]]:
    """[frame, 4, 4] from the front camera. Landmarks give the path's shape, and the road's texture its size.

    Also the rig with which the vehicle moves most nearly straight ahead.
    """
    steps = [_step(*pair) for pair in itertools.pairwise(_landmarks(path, rigs[0]["CAM_F0"]) for path in paths)]
    travel = -sum(motion[:3, 3] for motion, _, _ in steps)
    rig = max(rigs, key=lambda rig: np.dot(rig["CAM_F0"].rotation[:3], travel))
    camera = rig["CAM_F0"]
    lengths = [1.0]
    for (_, _, ended), (_, started, _) in itertools.pairwise(steps):
        lengths.append(lengths[-1] * np.median([ended[key] / started[key] for key in ended.keys() & started.keys()]))

    def poses(scale: float) -> np.ndarray:
        path, mounting = [np.eye(4)], _mounting(camera)
        for (motion, _, _), length in zip(steps, lengths):
            scaled = motion.copy()
            scaled[:3, 3] *= scale * length
            path.append(path[-1] @ mounting @ np.linalg.inv(mounting @ scaled))
        return np.array(path)

    images = [cv2.blur(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE).astype(np.float32), (5, 5)) for path in paths]
    images = [image - cv2.blur(image, (81, 81)) for image in images]
    return poses(min(np.arange(1, 6, 0.05), key=lambda scale: _road_mismatch(images, poses(scale), camera))), rig


def moving_log(reference: Path) -> Log:
    frames = sorted(reference.glob("cameras/log-0101*/frame_*"))
    poses, rig = estimate_poses([frame / "CAM_F0.jpg" for frame in frames], read_rigs(reference))
    turns = np.array([cv2.Rodrigues(pose[:3, :3].copy())[0][:, 0] for pose in poses])
    angles = np.linalg.norm(turns, axis=1, keepdims=True)
    relief = Relief(
        poses[:, 2, 3], np.hstack([np.cos(angles / 2), turns * np.sinc(angles / 2 / np.pi) / 2]), np.zeros(0)
    )
    town = Town("empty", speed_limit=10.0)
    road = town.road(course_line(0, 1000, 0, (200, 0)), lanes=1)  # far away: the map is unknown too
    ego = Actor(town.line_through([road.forward], 0), 30, [(0, 8)])
    return replace(
        scripted_scene("log-0101", town.road_map(), [road.forward], ego, []).log,
        ego=ego_states(np.column_stack([poses[:, :2, 3], np.arctan2(poses[:, 1, 0], poses[:, 0, 0])])),
        traffic_frames=len(frames),
        shots=lambda frame: {name: Shot(rig[name], frames[frame], f"{name}.jpg") for name in CAMERAS},
        read_relief=lambda: relief,
    )
