"""Shapely is the independent check."""

import math

import numba
import numpy as np
import pytest
import shapely
import shapely.ops
from hypothesis import assume, given
from hypothesis import strategies as st

from simharness.scenarios import geometry, paths, polygons, ribbons
from simharness.scenarios.geometry import Rect

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def random_rect(random, spread=8):
    heading = random.uniform(-4, 4)
    return Rect(*random.uniform(-spread, spread, 2), math.cos(heading), math.sin(heading), *random.uniform(0.1, 3, 2))


def outline(rect):
    return shapely.Polygon([geometry.corner(rect, index) for index in range(4)])


def random_path(random, most_turn):
    count = random.integers(1, 120)
    headings = random.uniform(-4, 4) + np.cumsum(random.uniform(-most_turn, most_turn, count))
    steps = np.column_stack([np.cos(headings), np.sin(headings)]) * random.uniform(0.2, 0.6, (count, 1))
    points = np.cumsum([random.uniform(-8, 8, 2), *steps], axis=0)
    return paths.make_path(*points.T), shapely.LineString(points)


@given(seeds)
def test_rectangles_touch_and_are_apart_as_shapely_says(random):
    a, b = random_rect(random, 4), random_rect(random, 4)
    assert geometry.touches(a, b) == outline(a).intersects(outline(b))
    assert geometry.rect_distance(a, b) == pytest.approx(outline(a).distance(outline(b)))


@given(seeds)
def test_frames_are_inverse(random):
    poses, origin = random.uniform(-3, 3, (5, 3)), random.uniform(-9, 9, 3)
    np.testing.assert_allclose(geometry.to_local(geometry.to_world(poses, origin), origin), poses, atol=1e-12)


@given(seeds)
def test_projection_finds_the_nearest_point_of_a_tangled_path(random):
    path, line = random_path(random, most_turn=1.2)
    for x, y in random.uniform(-20, 20, (20, 2)):
        arc = paths.project(path, x, y)
        assert arc == pytest.approx(line.project(shapely.Point(x, y)), abs=1e-9)
        np.testing.assert_allclose(paths.pose_at(path, arc)[:2], line.interpolate(arc).coords[0], atol=1e-9)


@numba.njit(_nrt=False)
def ribbon_gap(a, start, end, b, pending):
    return ribbons.gap_within(ribbons.Stretch(a, start, end), ribbons.whole(b), math.inf, pending)


@given(seeds)
def test_stretches_of_ribbons_are_as_far_apart_as_shapelys_buffers(random):
    (a, line_a), (b, line_b) = random_path(random, most_turn=0.08), random_path(random, most_turn=0.08)
    start, end = np.sort(random.uniform(0, line_a.length, 2))
    assume(end - start > 0.5)
    nodes_a, nodes_b = (
        ribbons.make_ribbon(a, 0.0, line_a.length, 1.0, 0.0),
        ribbons.make_ribbon(b, 0.0, line_b.length, 0.9, 0.9),
    )
    stretch = shapely.ops.substring(line_a, start, end)
    expected = stretch.buffer(1.0, cap_style="flat").distance(line_b.buffer(0.9, cap_style="square"))
    gap = ribbon_gap(nodes_a, start, end, nodes_b, np.empty(ribbons.MAX_PENDING, ribbons.PENDING_PAIR))
    assert gap == pytest.approx(expected, abs=0.011)  # newer Shapely simplifies a line by 1% of the buffer's width


def random_shapes(random):
    def star(centre):
        angles = np.sort(random.uniform(0, math.tau, random.integers(8, 60)))
        radii = random.uniform(2, 9, (len(angles), 1)) * random.uniform(0.3, 1, 2)
        return shapely.Polygon(centre + radii * np.column_stack([np.cos(angles), np.sin(angles)])).buffer(0)

    stars = [star(centre) for centre in random.uniform(-12, 12, (4, 2))]
    holed = stars[0].buffer(3).difference(stars[0])
    return np.array([*stars, holed, stars[1].union(shapely.box(25, 25, 27, 26))], object)


@numba.njit(_nrt=False)
def query(packed, polygon, rect):
    return polygons.contains(packed, polygon, rect.x, rect.y), polygons.distance_within(packed, polygon, rect, 5.0)


@given(seeds)
def test_packed_polygons_with_holes_and_parts_answer_as_shapely_does(random):
    shapes = random_shapes(random)
    packed = polygons.pack_polygons(shapes)
    for rect in (random_rect(random, 28) for _ in range(15)):
        for index, shape in enumerate(shapes):
            distance = shape.distance(outline(rect))
            expected = shapely.contains_xy(shape, rect.x, rect.y), distance if distance <= 5 else math.inf
            assert query(packed, index, rect) == pytest.approx(expected)
        square = shapely.box(rect.x - 3, rect.y - 3, rect.x + 3, rect.y + 3)
        expected = np.flatnonzero(shapely.intersects(shapes, square)).tolist()
        assert polygons.polygons_in_square(packed, rect.x, rect.y, 3) == expected


@pytest.mark.parametrize("far", [1e300, -1e300, math.nan])
def test_a_point_far_outside_the_grid_is_in_nothing(far):
    packed = polygons.pack_polygons(np.array([shapely.box(0, 0, 9, 9)]))
    assert polygons.polygons_in_square(packed, far, far, 1) == []
