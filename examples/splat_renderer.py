"""A renderer of your own. It splats points for lanes and road users, where trained Gaussians would go.

simharness eval --policy POLICY --closed-loop --cameras examples/splat_renderer.py:Splats --out RUN
"""

import cv2
import numpy as np

import simharness


class Splats:
    def __init__(self, radius=0.4):
        self.radius = radius  # load a model here: it happens once in each worker

    def image(self, moment, camera):
        if "road" not in moment.memory:  # and a scene's assets here, once in each episode
            moment.memory["road"] = np.concatenate([lane.baseline for lane in moment.scene.map.lanes])
        points = [(x, y, 0.0, 90, 90, 90) for x, y in moment.memory["road"]]
        for thing, state in zip(moment.objects, moment.states):
            points += [(state["x"], state["y"], z, 220, 60, 40) for z in np.linspace(0.3, thing["height"], 4)]

        to_camera, lens = np.linalg.inv(moment.camera_pose(camera)), moment.camera(camera)
        places, colours = np.array(points)[:, :3] @ to_camera[:3, :3].T + to_camera[:3, 3], np.array(points)[:, 3:]
        far_to_near = np.argsort(-places[:, 2])
        seen = far_to_near[np.hypot(*places[far_to_near, :2].T) < places[far_to_near, 2]]
        image = np.full((1080, 1920, 3), 200, np.uint8)
        if len(seen):
            matrix = np.reshape(lens.intrinsics, (3, 3))
            pixels = cv2.projectPoints(places[seen], np.zeros(3), np.zeros(3), matrix, np.array(lens.distortion))[0]
            for pixel, depth, colour in zip(pixels[:, 0].astype(int).tolist(), places[seen, 2], colours[seen].tolist()):
                cv2.circle(image, pixel, round(matrix[0, 0] * self.radius / max(depth, 1.0)), colour, cv2.FILLED)

        doubt = f"{moment.distance_m:.1f} m from the logged path" if moment.distance_m > 6 else ""
        return simharness.Picture(image, filled=1.0, doubt=doubt)
