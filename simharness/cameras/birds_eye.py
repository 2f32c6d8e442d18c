"""The view from above, for people."""

import cv2
import numpy as np

from simharness.agents.world import World
from simharness.cameras.filling import paint_rings
from simharness.cameras.ground import ground_near
from simharness.scenarios import appearance
from simharness.scenarios.geometry import Rect, corner, to_frame
from simharness.scenarios.kernels import Array
from simharness.scenarios.vehicle import body_at

SIZE = 512
SUBPIXEL_BITS = 4
_PIXELS_PER_M = 7.0
_EGO_ROW = 0.72 * SIZE
_ROUTE, _DRIVEN, _PLAN = (120, 170, 215), (255, 255, 255), (255, 214, 0)


def birds_eye(world: World, driven: Array, plan: Array | None) -> Array:
    """uint8 (512, 512, 3) with the ego facing up. `driven` and `plan` are poses in the world."""
    x, y, heading = world.pose
    cos, sin = np.cos(heading), np.sin(heading)
    picture = np.full((SIZE, SIZE, 3), appearance.GRASS, np.uint8)

    def pixels(points_x: Array, points_y: Array) -> Array:
        forward, left = to_frame(points_x - x, points_y - y, cos, sin)
        place = np.column_stack([SIZE / 2 - left * _PIXELS_PER_M, _EGO_ROW - forward * _PIXELS_PER_M])
        return (place.clip(-30_000, 30_000) * 2**SUBPIXEL_BITS).round().astype(np.int32)

    def line(points_x: Array, points_y: Array, colour: appearance.Colour, width: int) -> None:
        cv2.polylines(picture, [pixels(points_x, points_y)], False, colour, width, cv2.LINE_AA, SUBPIXEL_BITS)

    def fill(rect: Rect, colour: appearance.Colour) -> None:
        outline = pixels(*np.transpose([corner(rect, index) for index in range(4)]))
        cv2.fillPoly(picture, [outline], colour, cv2.LINE_AA, SUBPIXEL_BITS)

    ground = ground_near(world.scene.map, x, y)
    paint_rings(
        picture, ground, pixels(ground.points[:, 0], ground.points[:, 1]) / 2**SUBPIXEL_BITS, ground.ring_starts[1:]
    )
    line(world.route.centerline["x"], world.route.centerline["y"], _ROUTE, 1)
    for lane, is_red in world.scene.lights(world.step).items():
        if lane in world.route.lanes:
            baseline = world.scene.map.baseline(lane)
            line(baseline["x"], baseline["y"], appearance.RED_LAMP if is_red else appearance.GREEN_LAMP, 2)
    line(driven[:, 0], driven[:, 1], _DRIVEN, 2)
    if plan is not None:
        line(plan[:, 0], plan[:, 1], _PLAN, 2)
    for thing, state in zip(world.tracks.objects, world.tracks.states[0, :, world.step]):
        if state["valid"]:
            rect = Rect(state["x"], state["y"], state["cos"], state["sin"], thing["length"] / 2, thing["width"] / 2)
            fill(rect, appearance.object_colour(thing["kind"], thing["track"]))
    fill(body_at(x, y, cos, sin), appearance.EGO)
    return picture
