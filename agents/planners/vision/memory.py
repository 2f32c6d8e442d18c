"""What the previous frame adds: the ground and the obstacles that are now too near to see, and who is walking."""

import cv2
import numpy as np

from simharness.agents.planners.vision.calibration import ASIDE_M, BEHIND_M, CELL_M, MAP_SHAPE
from simharness.agents.planners.vision.perception import OBSTACLE, PERSON, UNSEEN, Sighting
from simharness.scenarios.clock import FRAME_S
from simharness.scenarios.geometry import to_world
from simharness.scenarios.kernels import Array

_BLIND_M = 7.0  # ahead of the rear axle
_PERSON_M, _PEOPLE_SEEN_M = 0.7, 35.0
_WALKING_MPS = (0.6, 2.5)
_FORESEEN_S = np.arange(0.5, 3.1, 0.5)


def moved(earlier: Sighting, earlier_pose: Array) -> Sighting:
    """An earlier sighting in the present frame. Its lights are of no further use."""

    def now(points: Array) -> Array:
        return to_world(np.column_stack([points, np.zeros(len(points))]), earlier_pose)[:, :2]

    corners, offset = np.array([[0, 0], [MAP_SHAPE[1], 0], [0, MAP_SHAPE[0]]], np.float32), (BEHIND_M, ASIDE_M)
    moved_corners = ((now(corners[:, ::-1] * CELL_M - offset) + offset) / CELL_M)[:, ::-1].astype(np.float32)
    warp = cv2.getAffineTransform(corners, moved_corners)
    ground = cv2.warpAffine(earlier.ground, warp, MAP_SHAPE[::-1], flags=cv2.INTER_NEAREST)
    return earlier._replace(ground=ground, feet=now(earlier.feet))


def with_blind_spots_filled(seen: Sighting, earlier: Sighting) -> Sighting:
    hidden = (earlier.kinds == OBSTACLE) & (earlier.feet[:, 0] > 0) & (earlier.feet[:, 0] < _BLIND_M)
    feet, first = np.unique(earlier.feet[hidden].round(1), axis=0, return_index=True)
    return seen._replace(
        ground=np.where(seen.ground == UNSEEN, earlier.ground, seen.ground),
        feet=np.vstack([seen.feet, feet]),
        kinds=np.concatenate([seen.kinds, earlier.kinds[hidden][first]]),
    )


def where_people_walk(seen: Sighting, earlier: Sighting) -> Array:
    """Points (n, 2) that people will reach within three seconds. Only sideways motion can be measured well."""
    now, before = _people(seen), _people(earlier)
    if len(before) == 0:
        return np.zeros((0, 2))
    nearest = np.linalg.norm((now[:, None] - before) * (0.4, 1.0), axis=2).argmin(axis=1)
    sideways = (now - before[nearest])[:, 1] / FRAME_S
    walks = (np.abs(sideways) > _WALKING_MPS[0]) & (np.abs(sideways) < _WALKING_MPS[1])
    return (now[walks, None] + sideways[walks, None, None] * _FORESEEN_S[:, None] * (0.0, 1.0)).reshape(-1, 2)


def _people(seen: Sighting) -> Array:
    """For each foot of a person, the middle of the feet around it."""
    feet = seen.feet[(seen.kinds == PERSON) & (seen.feet[:, 0] < _PEOPLE_SEEN_M)]
    together = np.linalg.norm((feet[:, None] - feet) * (0.4, 1.0), axis=2) < _PERSON_M
    return together @ feet / together.sum(axis=1, keepdims=True)
