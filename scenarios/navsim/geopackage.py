"""Reads tables of a GeoPackage, which is an SQLite file whose geometries are WKB behind a short header.

GDAL would take longer to import and to open the file than a small map takes to read.
"""

import contextlib
import functools
import itertools
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from simharness.scenarios.errors import DataError
from simharness.scenarios.kernels import Array

_MAGIC, _HEADER_BYTES = b"GP", 8
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)  # by bits 1 to 3 of the header's flags


class Layer(NamedTuple):
    fids: list[int]
    shapes: Array
    columns: list[list[float]]  # NaN for null. A float finds the equal integer in a dict, so ids need no cast.

    def only(self, kept: Any) -> "Layer":
        columns = [list(itertools.compress(column, kept)) for column in self.columns]
        return Layer(list(itertools.compress(self.fids, kept)), self.shapes[np.array(kept, np.bool_)], columns)


class GeoPackage:
    """With nuPlan's `meta` table, which names the map's own system of coordinates."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self._path, self._database = path, database
        self._system = dict(self._rows("meta", "SELECT key, value FROM meta"))["projectedCoordSystem"]

    def layer(self, name: str, *columns: str) -> Layer:
        """In metres, without the rows that have no geometry."""
        about = self._rows(
            name,
            "SELECT column_name, organization || ':' || organization_coordsys_id, definition FROM gpkg_geometry_columns"
            f" JOIN gpkg_spatial_ref_sys USING (srs_id) WHERE table_name = '{name}'",
        )
        if not about:
            raise DataError(f"{self._path}: cannot read the layer {name}: the map has none.")
        geometry, code, definition = about[0]
        selected = ", ".join(["rowid", f"[{geometry}]", *columns])
        rows = self._rows(name, f"SELECT {selected} FROM {name} ORDER BY rowid")
        try:
            shapes = shapely.from_wkb(np.array([_wkb(row[1]) for row in rows], object))
        except shapely.errors.ShapelyError as error:
            raise DataError(f"{self._path}: cannot read the layer {name}: {error}") from error
        points = shapely.get_coordinates(shapes)
        to_metres = _projection(code if code.upper().startswith("EPSG:") else definition, self._system)
        points = np.column_stack(to_metres.transform(*points.T))
        if not np.isfinite(points).all():
            raise ValueError(f"the layer {name} has a point that is not on Earth")
        values = [[_number(row[2 + index]) for row in rows] for index in range(len(columns))]
        whole = Layer([row[0] for row in rows], shapely.set_coordinates(shapes, points), values)
        return whole.only(shapely.get_num_coordinates(whole.shapes) > 1)

    def _rows(self, layer: str, query: str) -> list[Any]:
        try:
            return self._database.execute(query).fetchall()
        except sqlite3.Error as error:
            raise DataError(f"{self._path}: cannot read the layer {layer}: {error}.") from error


@contextlib.contextmanager
def open_geopackage(path: Path) -> Iterator[GeoPackage]:
    try:
        # Immutable, so that SQLite takes no lock and writes no journal, as data folders are often read-only.
        database = sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)
    except sqlite3.Error as error:
        raise DataError(f"{path}: {error}.") from error
    with contextlib.closing(database):
        yield GeoPackage(path, database)


def _wkb(blob: bytes | None) -> bytes | None:
    if blob is not None and blob[:2] != _MAGIC:
        raise ValueError("a geometry lacks GeoPackage's header")
    return blob and blob[_HEADER_BYTES + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :]


def _number(value: float | str | None) -> float:
    return np.nan if value is None or value == "" else float(value)


@functools.cache
def _projection(source: str, target: str) -> Any:
    import pyproj

    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise ValueError(str(error)) from error
