import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from navsim_files import dump
from situations import on_avenue

import simharness
from simharness.cameras.filling import paint_rings
from simharness.cameras.sensing import Sensing
from simharness.cameras.shapes import pack_fills
from simharness.course import Course, Rules
from simharness.episode import Episode
from simharness.scenarios import appearance
from simharness.scenarios.errors import DataError
from simharness.scenarios.rig import GROUND_Z_M, NOMINAL_RIG
from simharness.scenarios.scene import Scene, Shot
from simharness.scenarios.tracks import Kind

# Where each camera's first kept column lies in the joined images, less that column.
SHIFTS = {"CAM_L0": -416, "CAM_F0": 1088, "CAM_R0": 1088 + 1920 - 416}


def sensed(scene, source, **sensors):
    episode = Episode(Course(scene, Rules()))
    return Sensing(simharness.Sensors(**sensors), source, scene, lambda: episode).sense({}, 0)


def render(scene):
    return sensed(scene, "rendered")["camera"]


def recorded_strip(scene):
    return sensed(scene, "recorded")["camera"]


def projected(points, name, camera):
    """By OpenCV, from the vehicle's frame to the strip."""
    local = (points - np.array(camera.translation)) @ np.reshape(camera.rotation, (3, 3))
    lens = np.reshape(camera.intrinsics, (3, 3)), np.array(camera.distortion)
    return (cv2.projectPoints(local, np.zeros(3), np.zeros(3), *lens)[0][:, 0] + (SHIFTS[name], -28) + 0.5) / 2 - 0.5


@pytest.mark.parametrize(
    ("name", "x", "y"), [("CAM_F0", 12, 5.5), ("CAM_F0", 30, -2), ("CAM_L0", 8, 11), ("CAM_R0", 9, -8)]
)
def test_a_box_lands_where_opencv_projects_it_through_a_tilted_rig(name, x, y):
    tilt = cv2.Rodrigues(np.array([0.02, 0.03, -0.02]))[0]
    rig = {
        n: c._replace(rotation=tuple((tilt @ np.reshape(c.rotation, (3, 3))).ravel())) for n, c in NOMINAL_RIG.items()
    }
    scene = on_avenue((40 + x, y, 0, {"kind": Kind.PEDESTRIAN, "size": (0.6, 0.6, 1.8)}))
    scene = Scene(replace(scene.log, shots=lambda frame: {n: Shot(c) for n, c in rig.items()}), scene.frame)
    red, green, blue = np.moveaxis(render(scene).astype(int), 2, 0)
    rows, columns = np.nonzero((red > green + 40) & (blue > green))
    corners = np.array(
        [(x + a, y + b, GROUND_Z_M + c) for a in (-0.3, 0.3) for b in (-0.3, 0.3) for c in (0, 0.9, 1.8)]
    )
    pixels = projected(corners, name, rig[name])
    drawn = columns.min(), rows.min(), columns.max(), rows.max()
    np.testing.assert_allclose(drawn, [*pixels.min(axis=0), *pixels.max(axis=0)], atol=1.5)


def test_the_ground_has_road_lines_walkways_and_grass():
    strip = render(on_avenue())
    for left, colour in (0, appearance.ROAD), (5.4, appearance.PAINT), (-3.2, appearance.WALKWAY):
        column, row = projected(np.array([[12, left, GROUND_Z_M]]), "CAM_F0", NOMINAL_RIG["CAM_F0"])[0].round()
        assert tuple(strip[int(row), int(column)]) == colour
    assert tuple(strip[-1, -1]) == appearance.GRASS


def test_near_boxes_hide_far_ones():
    person, van = (75, 0, 0, {"kind": Kind.PEDESTRIAN}), (55, 0, 0, {"size": (5, 2.2, 2.6)})
    assert np.array_equal(render(on_avenue(van, person)), render(on_avenue(van)))
    assert not np.array_equal(render(on_avenue(person)), render(on_avenue()))


def test_lights_show_their_state(demo):
    for token, lit, dark in [
        ("red-light", appearance.RED_LAMP, appearance.GREEN_LAMP),
        ("left-turn", appearance.GREEN_LAMP, appearance.RED_LAMP),
    ]:
        strip = render(demo[token])
        assert (strip == lit).all(axis=2).any() and not (strip == dark).all(axis=2).any()


def test_the_view_from_above_shows_the_ego():
    env = gymnasium.make("simharness/Drive-v0", cameras="none", render_mode="rgb_array")
    env.reset(seed=0)
    picture = env.render()
    assert picture.shape == (512, 512, 3)
    assert tuple(picture[360, 256]) == appearance.EGO


def test_the_recorded_strip_is_the_published_recipe_bit_for_bit(shared, own_data):
    scene, images = simharness.open_scenes(own_data)["curve"], []
    for name in SHIFTS:
        scene.shot(name).image.parent.mkdir(parents=True)
        shutil.copyfile(min(shared.glob(f"cameras/*/*/{name}.jpg")), scene.shot(name).image)
        images.append(cv2.imread(str(scene.shot(name).image))[28:-28, :, ::-1])
    joined = np.hstack([images[0][:, 416:-416], images[1], images[2][:, 416:-416]])
    assert np.array_equal(recorded_strip(scene), cv2.resize(joined, (2048, 512)))

    scene.shot("CAM_R0").image.write_bytes(scene.shot("CAM_R0").image.read_bytes()[:50_000])
    with pytest.raises(DataError, match=r"CAM_R0/curve\.jpg: not a whole image"):
        recorded_strip(scene)


def test_a_missing_calibration_names_scene_frame_and_camera(own_data):
    path = own_data / "navsim_logs/test/curve.pkl"
    frames = pickle.loads(path.read_bytes())
    frames[3]["cams"]["CAM_R0"] = {}
    dump(path, frames)
    with pytest.raises(DataError, match="scene curve has no calibration for CAM_R0 in frame 3"):
        render(simharness.open_scenes(own_data)["curve"])


def test_a_policy_without_a_camera_does_not_even_load_opencv(tmp_path):
    run = f"simharness.evaluate(out={str(tmp_path)!r}, policy='pdm-closed', closed_loop=True, cameras='rendered')"
    program = f"import sys, simharness; print({run}['cameras'], 'cv2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["none", "False"]


@given(st.lists(st.tuples(st.floats(-20, 90), st.floats(-20, 60)), min_size=3, max_size=9))
def test_a_filled_ring_covers_what_opencv_finds_inside_it_and_nothing_beyond_its_soft_edge(corners):
    ring, picture = np.float32(corners).astype(float), np.zeros((40, 80, 3), np.uint8)
    shapes = pack_fills([((200, 100, 50), ring, np.array([len(ring)]))])
    paint_rings(picture, shapes, ring, shapes.ring_starts[1:], range(5, 75))
    depths = np.array([[cv2.pointPolygonTest(np.float32(ring), (x, y), True) for x in range(70)] for y in range(40)])
    assert (picture[:, 5:75][depths > 0.01] == (200, 100, 50)).all()
    assert not (picture[:, 5:75][depths < -1.01].any() or picture[:, :5].any() or picture[:, 75:].any())
