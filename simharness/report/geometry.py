"""Places as a page holds them: whole centimetres in flat lists, as seen from one pose."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from simharness.scenarios.geometry import to_local
from simharness.scenarios.kernels import Array
from simharness.scenarios.road_map import RoadMap
from simharness.scenarios.surroundings import surroundings

_MARGIN_M, _SIMPLIFIED_M = 55.0, 0.02
_UNITS = np.array([100.0, 100.0, 1000.0])  # per metre and per radian


class Window:
    """The surroundings of some points of the world."""

    def __init__(self, origin: Array, points: Array) -> None:
        self._origin = origin
        self._low, self._high = points[:, :2].min(axis=0) - _MARGIN_M, points[:, :2].max(axis=0) + _MARGIN_M

    def holds(self, x: Array, y: Array) -> Array:
        return (self._low[0] <= x) & (x <= self._high[0]) & (self._low[1] <= y) & (y <= self._high[1])

    def poses(self, poses: Array) -> list[Any]:
        """(..., n, 3) as lists of 3n numbers, with headings in milliradians."""
        return self._whole(poses).reshape(*poses.shape[:-2], 3 * poses.shape[-2]).tolist()

    def points(self, points: Array) -> list[Any]:
        """(..., n, 2 or more) as lists of 2n numbers."""
        poses = np.concatenate([points[..., :2], points[..., :1]], axis=-1)
        return self._whole(poses)[..., :2].reshape(*points.shape[:-2], -1).tolist()

    def lines(self, shapes: Sequence[shapely.Geometry] | Array) -> list[list[int]]:
        """Lines are cut at the window. Outer rings run one way and holes the other, so that they fill as one path."""
        parts = shapely.simplify(shapely.get_parts(np.array(shapes, object)), _SIMPLIFIED_M, preserve_topology=False)
        is_area = shapely.get_dimensions(parts) == 2
        rings, owner = shapely.get_rings(parts[is_area], return_index=True)
        is_outer = np.diff(owner, prepend=-1) > 0
        rings = np.where(shapely.is_ccw(rings) == is_outer, rings, shapely.reverse(rings))
        lines = np.concatenate(
            [rings, shapely.get_parts(shapely.clip_by_rect(parts[~is_area], *self._low, *self._high))]
        )
        flat = self.points(shapely.get_coordinates(lines)) if len(lines) else []
        ends = 2 * shapely.get_num_coordinates(lines).cumsum()
        return [flat[first:last] for first, last in zip([0, *ends], ends) if last - first > 2]

    def map_layers(self, road_map: RoadMap) -> dict[str, list[list[int]]]:
        x, y = ((self._low + self._high) / 2).tolist()
        near = surroundings(road_map, x, y, float((self._high - self._low).max()) / 2)
        return {name: self.lines(shapes) for name, shapes in near.items()} | {"window": self.outline()}

    def outline(self) -> list[list[int]]:
        return self.lines([shapely.box(*self._low, *self._high)])

    def _whole(self, poses: Array) -> Array:
        return (np.nan_to_num(to_local(poses.astype(np.float64), self._origin)) * _UNITS).round().astype(np.int64)
