"""A street with houses, whose true picture from any pose is known. Reprojection is measured against it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from simharness.scenarios.generated.ray_tracing import BLOCK, HOUSE, PLAIN, VEHICLE, trace
from simharness.scenarios.generated.script import Actor, changing_lane, scripted_scene
from simharness.scenarios.generated.town import LANE_M, Town, course_line
from simharness.scenarios.geometry import to_world
from simharness.scenarios.kernels import Array
from simharness.scenarios.rig import CAMERA_NAMES, NOMINAL_RIG, camera_in_world
from simharness.scenarios.scene import Scene, Shot
from simharness.scenarios.tracks import Kind
from simharness.scenarios.vehicle import ego_poses

_ORIGIN = np.array([500.0, -200.0, 0.4])  # the road's middle line starts here
_START_M, _LENGTH_M = 80.0, 400.0
_KERB_M = 2 * LANE_M
_JPEG_QUALITY = 90


class Street:
    """The ego drives in the inner of two lanes, past parked cars, among traffic and people. A seed varies the rest.

    Its scene names images in `folder`, which `record` writes.
    """

    def __init__(self, folder: Path, seed: int = 0, speed: float = 8.0) -> None:
        random = np.random.default_rng(seed)
        town = Town("street", speed_limit=max(speed, 10.0))
        road = town.road(course_line(*_ORIGIN, (_LENGTH_M, 0)), lanes=2)
        lane, oncoming = town.line_through([road.forward], 0), town.line_through([road.backward], 0)

        def aside(left: float) -> Array:
            return changing_lane(lane, -2, -1, left)

        others = [
            Actor(lane, _START_M + random.uniform(16, 24), [(0, max(speed, 5.0))]),
            *(Actor(oncoming, _LENGTH_M - _START_M - random.uniform(at, at + 20), [(0, 7)]) for at in (30, 75, 120)),
            *(Actor(aside(-4.4), at + random.uniform(0, 6)) for at in range(60, 200, 14)),
            *(Actor(aside(-6.4), at + random.uniform(0, 15), [(0, 1.3)], Kind.PEDESTRIAN) for at in range(85, 200, 30)),
        ]
        name, ego = f"street-{seed}", Actor(lane, _START_M, [(0, speed)])
        scene = scripted_scene(name, town.road_map(), [road.forward], ego, others)

        def shots(frame: int) -> dict[str, Shot]:
            token = scene.log.tokens[frame]
            return {key: Shot(camera, folder, f"{name}/{key}/{token}.jpg") for key, camera in NOMINAL_RIG.items()}

        self.scene = Scene(replace(scene.log, shots=shots), scene.frame)
        self._buildings, self._paints = _buildings(random), random.uniform(40, 220, (len(others), 3))

    def photograph(self, pose: Array, camera: str, objects: Array, states: Array) -> tuple[Array, Array]:
        """From the ego's pose: the RGB image, and at each pixel the track that it shows, or -1."""
        blocks = np.zeros(len(objects), BLOCK)
        for name in "x", "y", "heading":
            blocks[name] = states[name]
        for name in "length", "width", "height", "track":
            blocks[name] = objects[name]
        blocks["colour"], blocks["style"] = self._paints[objects["track"]], np.where(objects["kind"], PLAIN, VEHICLE)
        placed, blocks = camera_in_world(NOMINAL_RIG[camera], pose), np.concatenate([self._buildings, blocks])
        return trace(NOMINAL_RIG[camera], placed[:3, 3].copy(), placed[:3, :3].copy(), blocks, _ORIGIN)

    def record(self, frames: Sequence[int], cameras: Sequence[str] = CAMERA_NAMES) -> None:
        """Write the log's images of these frames."""
        log = self.scene.log
        rows, starts, _ = log.detections
        for frame in frames:
            seen = rows[starts[frame] : starts[frame + 1]]
            for camera in cameras:
                image, path = (
                    self.photograph(ego_poses(log.ego)[frame], camera, seen, seen)[0],
                    log.shots(frame)[camera].image,
                )
                assert path is not None
                path.parent.mkdir(parents=True, exist_ok=True)
                cv2.imwrite(
                    str(path), cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY]
                )


def _buildings(random: np.random.Generator) -> Array:
    """Houses with gaps and front yards, and lamp posts. No annotation tells of them."""
    rows = []
    for side in -1, 1:
        along = 0.0
        while along < _LENGTH_M:
            length, depth, height, yard, gap = random.uniform((8, 8, 4, 3, 0), (22, 14, 14, 9, 8))
            place = along + length / 2, side * (_KERB_M + yard + depth / 2), random.uniform(-0.06, 0.06)
            colour = random.uniform(110, 210) + random.uniform(-35, 35, 3)
            rows.append((*to_world(np.array(place), _ORIGIN), length, depth, height, colour, HOUSE, -1))
            along += length + gap
        for along in np.arange(random.uniform(0, 25), _LENGTH_M, 25):
            place = along, side * (_KERB_M + 2.2), 0.0
            rows.append((*to_world(np.array(place), _ORIGIN), 0.25, 0.25, 7.0, (70, 72, 76), PLAIN, -1))
    return np.array(rows, BLOCK)
