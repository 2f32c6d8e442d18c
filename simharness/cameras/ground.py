"""The road surface and its markings around a place."""

import functools
import math

import numpy as np
import shapely

from simharness.cameras.shapes import Shapes, pack_fills
from simharness.scenarios import appearance
from simharness.scenarios.kernels import Array
from simharness.scenarios.road_map import RoadMap
from simharness.scenarios.surroundings import surroundings

_TILE_M = 80.0
_SEEN_M = 100.0  # at least this far in every direction
_SEAM_M = 0.03  # neighbouring polygons leave hairline gaps
_KERB_M = 0.25
_LINE_M, _DASH_M, _DASH_PERIOD_M = 0.14, 3.0, 7.5
_STRIPE_M = 0.55


def ground_near(road_map: RoadMap, x: float, y: float) -> Shapes:
    return _tile(road_map, math.floor(x / _TILE_M), math.floor(y / _TILE_M))


@functools.lru_cache(maxsize=32)
def _tile(road_map: RoadMap, column: int, row: int) -> Shapes:
    x, y = column * _TILE_M, row * _TILE_M
    near = surroundings(road_map, x + _TILE_M / 2, y + _TILE_M / 2, _TILE_M / 2 + _SEEN_M)
    road = _merged(near["road"], _SEAM_M)
    areas = [
        (appearance.WALKWAY, _merged(near["walkways"], _SEAM_M)),
        (appearance.PAVED, _merged(near["paved"], _SEAM_M)),
        (appearance.KERB, _merged([road], _KERB_M)),
        (appearance.ROAD, road),
        (appearance.CROSSING_PAINT, [_stripes(crossing) for crossing in near["crosswalks"]]),
        (appearance.PAINT, _merged(near["stop_lines"], 0.0)),
        (appearance.PAINT, _merged([*near["solid_lines"], *_dashes(near["dashed_lines"])], _LINE_M / 2)),
    ]
    return pack_fills([(colour, *_rings(area)) for colour, area in areas])


def _merged(shapes: Array | list[shapely.Geometry], margin: float) -> shapely.Geometry:
    outlines = shapely.simplify(shapes, _SEAM_M / 2, preserve_topology=False)
    return shapely.union_all(shapely.buffer(outlines, margin, cap_style="flat", join_style="bevel"))


def _rings(area: shapely.Geometry | list[shapely.Geometry]) -> tuple[Array, Array]:
    rings = shapely.get_rings(shapely.get_parts(np.array(area, object, ndmin=1)))
    return shapely.get_coordinates(rings), shapely.get_num_coordinates(rings)


def _dashes(lines: Array) -> Array:
    # Two lanes may each bring the line between them, drawn from either end.
    lines = shapely.normalize(shapely.get_parts(lines))
    counts = np.ceil(shapely.length(lines) / _DASH_PERIOD_M).astype(np.int64)
    starts = np.concatenate([np.zeros(0), *(np.arange(count) * _DASH_PERIOD_M for count in counts)])
    points = shapely.line_interpolate_point(lines.repeat(counts)[:, None], starts[:, None] + [0, _DASH_M / 2, _DASH_M])
    return shapely.linestrings(shapely.get_coordinates(points).reshape(-1, 3, 2))


def _stripes(crossing: shapely.Geometry) -> shapely.Geometry:
    """Bars across a crosswalk's longer side."""
    frame = shapely.get_coordinates(shapely.oriented_envelope(crossing))
    if len(frame) < 4:
        return shapely.Polygon()
    along, across = sorted([frame[1] - frame[0], frame[3] - frame[0]], key=np.linalg.norm, reverse=True)
    length = float(np.linalg.norm(along))
    starts = frame[0] + np.arange(_STRIPE_M / 2, length, 2 * _STRIPE_M)[:, None] * along / length
    width = along * _STRIPE_M / length
    bars = shapely.polygons(starts[:, None] + np.array([0 * width, width, width + across, across]))
    return shapely.intersection(shapely.multipolygons(bars), shapely.make_valid(crossing))
