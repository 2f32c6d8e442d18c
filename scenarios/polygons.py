"""A city's polygons, packed and indexed for point and rectangle queries."""

import math
from typing import NamedTuple

import numpy as np
import shapely

from simharness.scenarios.geometry import Rect, reach, rect_distance, segment_rect, squared_point_distance, touches
from simharness.scenarios.kernels import Array, Record, frozen, inline_rule, kernel, rule, view_rule

# Each polygon is cut into slabs across its longer side, and a slab lists the edges that reach into it.
POLYGON = np.dtype(
    [(name, "f8") for name in ("min_x", "min_y", "max_x", "max_y", "centre_x", "centre_y", "slabs_per_m")]
    + [("first_slab", "i4"), ("slabs", "i4"), ("wide", "?")],
    align=True,
)
EDGE = np.dtype([("ax", "f8"), ("ay", "f8"), ("bx", "f8"), ("by", "f8")])
_EDGES_PER_SLAB = 3
_ROUNDING_M = 1e-6
_CELL_M = 4.0
_MOST_CELLS = 4_000_000


class Grid(NamedTuple):
    x: float
    y: float
    cells_per_m: float
    columns: int
    rows: int


class Polygons(NamedTuple):
    outlines: Array  # POLYGON
    slab_starts: Array  # slab i lists edges[slab_starts[i]:slab_starts[i + 1]]
    edges: Array  # EDGE
    grid: Grid
    cell_starts: Array  # cell i lists members[cell_starts[i]:cell_starts[i + 1]]
    members: Array  # the polygons whose bounds reach into each cell, in rising order


def pack_polygons(shapes: Array) -> Polygons:
    """Index an array of non-empty Shapely polygons, which may have holes or several parts."""
    bounds = shapely.bounds(shapes)
    outlines = np.zeros(len(shapes), POLYGON)
    outlines["min_x"], outlines["min_y"], outlines["max_x"], outlines["max_y"] = bounds.T
    outlines["centre_x"], outlines["centre_y"] = shapely.get_coordinates(shapely.centroid(shapes)).T
    slab_starts, edges = _cut_into_slabs(shapes, bounds, outlines)
    return Polygons(frozen(outlines), slab_starts, edges, *_lay_grid(bounds))


def _cut_into_slabs(shapes: Array, bounds: Array, outlines: Array) -> tuple[Array, Array]:
    parts, part_owner = shapely.get_parts(shapes.copy(), return_index=True)  # older Shapely needs it writable
    rings, ring_part = shapely.get_rings(parts, return_index=True)
    owners, counts = part_owner[ring_part], shapely.get_num_coordinates(rings)
    rings = _Rings(shapely.get_coordinates(rings), np.cumsum([0, *counts]), owners)

    sizes = bounds[:, 2:] - bounds[:, :2]
    outlines["wide"] = sizes[:, 0] > sizes[:, 1]
    slabs = np.bincount(owners, counts, len(shapes)).astype(np.int64) // _EDGES_PER_SLAB + 1
    outlines["slabs"], outlines["first_slab"] = slabs, np.cumsum(slabs) - slabs
    outlines["slabs_per_m"] = slabs / np.maximum(sizes.max(axis=1), 1e-9)

    starts = np.zeros(slabs.sum() + 1, np.int32)
    _list_edges(rings, outlines, starts[1:], np.empty(0, EDGE))
    np.cumsum(starts, out=starts)
    edges = np.empty(starts[-1], EDGE)
    _list_edges(rings, outlines, starts.copy(), edges)
    return frozen(starts), frozen(edges)


class _Rings(NamedTuple):
    points: Array
    starts: Array
    owners: Array


@kernel
def _list_edges(rings: _Rings, outlines: Array, ends: Array, edges: Array) -> None:
    """Append each edge to the slabs that it reaches into. With no room for edges, it only moves their `ends`."""
    for ring in range(len(rings.owners)):
        outline, points = outlines[rings.owners[ring]], rings.points
        for tail in range(rings.starts[ring], rings.starts[ring + 1] - 1):
            ax, ay, bx, by = points[tail, 0], points[tail, 1], points[tail + 1, 0], points[tail + 1, 1]
            first, last = _slab(outline, ax, ay), _slab(outline, bx, by)
            for slab in range(min(first, last), max(first, last) + 1):
                if len(edges):
                    edge = edges[ends[slab]]
                    edge.ax, edge.ay, edge.bx, edge.by = ax, ay, bx, by
                ends[slab] += 1


def _lay_grid(bounds: Array) -> tuple[Grid, Array, Array]:
    origin = bounds[:, :2].min(axis=0)
    size = bounds[:, 2:].max(axis=0) - origin
    cells_per_m = 1 / max(_CELL_M, math.sqrt(size.prod() / _MOST_CELLS))
    cells = ((bounds - np.tile(origin, 2)) * cells_per_m).astype(np.int64)
    columns, rows = (int(count) + 1 for count in cells[:, 2:].max(axis=0))
    polygon, row = _expand(cells[:, 1], cells[:, 3])
    strip, column = _expand(cells[polygon, 0], cells[polygon, 2])
    starts, members = _group(row[strip] * columns + column, polygon[strip].astype(np.int32), columns * rows)
    return Grid(float(origin[0]), float(origin[1]), cells_per_m, columns, rows), starts, frozen(members)


def _expand(low: Array, high: Array) -> tuple[Array, Array]:
    """Every integer of the inclusive ranges, beside the index of its range."""
    counts = high - low + 1
    which = np.repeat(np.arange(len(low)), counts)
    return which, np.arange(len(which)) + (low - np.cumsum(counts) + counts)[which]


def _group(keys: Array, values: Array, groups: int) -> tuple[Array, Array]:
    starts = np.zeros(groups + 1, np.int32)
    np.cumsum(np.bincount(keys, minlength=groups), out=starts[1:])
    return frozen(starts), values[np.argsort(keys, kind="stable")]


@inline_rule
def _bin(position: float, bins: int) -> int:
    return int(min(position, bins - 1.0)) if position > 0.0 else 0


@inline_rule
def _cell(grid: Grid, x: float, y: float) -> tuple[int, int]:
    return _bin((x - grid.x) * grid.cells_per_m, grid.columns), _bin((y - grid.y) * grid.cells_per_m, grid.rows)


@view_rule
def _cell_members(polygons: Polygons, column: int, row: int) -> Array:
    cell = row * polygons.grid.columns + column
    return polygons.members[polygons.cell_starts[cell] : polygons.cell_starts[cell + 1]]


@view_rule
def candidates_at(polygons: Polygons, x: float, y: float) -> Array:
    """The polygons that may hold a point, in rising order."""
    column, row = _cell(polygons.grid, x, y)
    return _cell_members(polygons, column, row)


@inline_rule
def _slab(outline: Record, x: float, y: float) -> int:
    along = x - outline.min_x if outline.wide else y - outline.min_y
    return outline.first_slab + _bin(along * outline.slabs_per_m, outline.slabs)


@inline_rule
def contains(polygons: Polygons, polygon: int, x: float, y: float) -> bool:
    outline = polygons.outlines[polygon]
    if not (outline.min_x < x < outline.max_x and outline.min_y < y < outline.max_y):
        return False
    slab, inside = _slab(outline, x, y), False
    for edge in polygons.edges[polygons.slab_starts[slab] : polygons.slab_starts[slab + 1]]:
        ax, ay, bx, by = edge.ax - x, edge.ay - y, edge.bx - x, edge.by - y
        if outline.wide:
            ax, ay, bx, by = ay, ax, by, bx
        inside ^= ((ay > 0.0) != (by > 0.0)) & ((ax * by > bx * ay) == (by > 0.0))  # a ray along the slab crosses it
    return inside


@view_rule
def edges_near(polygons: Polygons, polygon: int, rect: Rect, margin: float) -> Array:
    """Edges of a polygon, among them all that come within `margin` of a rectangle."""
    outline = polygons.outlines[polygon]
    dx, dy = reach(rect, 1.0, 0.0) + margin, reach(rect, 0.0, 1.0) + margin
    near_x = outline.min_x - dx <= rect.x <= outline.max_x + dx
    near_y = outline.min_y - dy <= rect.y <= outline.max_y + dy
    start = end = 0
    if near_x and near_y:
        start = polygons.slab_starts[_slab(outline, rect.x - dx, rect.y - dy)]
        end = polygons.slab_starts[_slab(outline, rect.x + dx, rect.y + dy) + 1]
    return polygons.edges[start:end]


@inline_rule
def edge_rect(edge: Record) -> Rect:
    return segment_rect(edge.ax, edge.ay, edge.bx, edge.by, 0.0)


@inline_rule
def _may_be_within(edge: Record, rect: Rect, distance: float) -> bool:
    distance += abs(edge.bx - edge.ax) + abs(edge.by - edge.ay)
    return squared_point_distance(rect, edge.ax, edge.ay) <= distance * distance


@rule
def crosses_outline(polygons: Polygons, polygon: int, rect: Rect) -> bool:
    for edge in edges_near(polygons, polygon, rect, 0.0):
        if _may_be_within(edge, rect, _ROUNDING_M) and touches(rect, edge_rect(edge)):
            return True
    return False


@rule
def overlaps(polygons: Polygons, polygon: int, rect: Rect) -> bool:
    return contains(polygons, polygon, rect.x, rect.y) or crosses_outline(polygons, polygon, rect)


@rule
def distance_within(polygons: Polygons, polygon: int, rect: Rect, limit: float) -> float:
    """The distance from a polygon to a rectangle; infinity beyond `limit`."""
    if contains(polygons, polygon, rect.x, rect.y):
        return 0.0
    edges, best, squared = edges_near(polygons, polygon, rect, limit), math.inf, limit * limit
    for edge in edges:
        squared = min(squared, squared_point_distance(rect, edge.ax, edge.ay))
    bound = math.sqrt(squared) + _ROUNDING_M  # the nearest vertex rules out most edges at little cost
    for edge in edges:
        if _may_be_within(edge, rect, bound):
            best = min(best, rect_distance(rect, edge_rect(edge)))
    return best if best <= limit else math.inf


@rule
def candidates_near(polygons: Polygons, x: float, y: float, radius: float, found: Array) -> int:
    """Fill `found` with the polygons that may reach into a square around a point, each once, and count them."""
    first_column, first_row = _cell(polygons.grid, x - radius, y - radius)
    last_column, last_row = _cell(polygons.grid, x + radius, y + radius)
    count = 0
    for row in range(first_row, last_row + 1):
        for column in range(first_column, last_column + 1):
            for polygon in _cell_members(polygons, column, row):
                outline = polygons.outlines[polygon]
                own_column, own_row = _cell(polygons.grid, outline.min_x, outline.min_y)
                if column == max(own_column, first_column) and row == max(own_row, first_row):
                    found[count] = polygon
                    count += 1
    return count


def polygons_in_square(polygons: Polygons, x: float, y: float, radius: float) -> list[int]:
    """The polygons that overlap an axis-aligned square, in rising order."""
    found = np.empty(len(polygons.outlines), np.int64)
    return sorted(found[: _find_in_square(polygons, float(x), float(y), float(radius), found)].tolist())


@kernel
def _find_in_square(polygons: Polygons, x: float, y: float, radius: float, found: Array) -> int:
    count = 0
    for polygon in found[: candidates_near(polygons, x, y, radius, found)]:
        if overlaps(polygons, polygon, Rect(x, y, 1.0, 0.0, radius, radius)):
            found[count] = polygon
            count += 1
    return count
