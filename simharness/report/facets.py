"""What scenes are grouped by: the cause of a failure, the city and the manoeuvre. None needs the data set."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simharness.debugging.causes import is_given
from simharness.metrics.totals import SAFETY
from simharness.runs.rows import Row
from simharness.scenarios.scene import LEFT, RIGHT, STRAIGHT, UNKNOWN
from simharness.scenarios.vehicle import EGO_FIELDS

NO_FAILURE = "None"
_CAUSES = {"dac": "Left the road", "ddc": "Off the route", "tlc": "Ran a red light", "ttc": "Near collision"}
_MANOEUVRES = {LEFT: "Left turn", STRAIGHT: "Straight on", RIGHT: "Right turn"}
_STANDING_MPS = 0.5


def cause(row: Row) -> str:
    """A scene's first failure that cost it a multiplier, or else a near collision."""
    if row["failed"]:
        return "Error"
    lost = [item for item in row["infractions"] if item["metric"] in SAFETY and row[item["metric"]] < 1]
    if not lost:
        return NO_FAILURE
    first = min(lost, key=lambda item: (item["metric"] == "ttc", item["time"]))
    if is_given(first["metric"], first["time"]):
        return "Before the policy acted"
    kind = (first["subject"] or "").partition(" ")[0]
    return (
        _CAUSES.get(first["metric"])
        or f"Hit a {kind if kind in ('vehicle', 'pedestrian', 'bicycle') else 'static object'}"
    )


def cities(maps: Sequence[str]) -> list[str]:
    """Some data sets give each scene a map of its own, named CITY/ID."""
    return [name.partition("/")[0] for name in maps]


def of_drives(table: pa.Table) -> dict[str, list[str]]:
    return {"city": cities(table["map"].to_pylist()), "manoeuvre": _manoeuvres(table)}


def _manoeuvres(table: pa.Table) -> list[str]:
    """By the driving command, and the speed at the start."""
    commands = table["command"].to_pylist() if "command" in table.column_names else [UNKNOWN] * len(table)
    column = EGO_FIELDS.index("vx")
    speeds = pc.list_slice(table["rollout"], column, column + 1).to_pylist()
    return [
        "From standstill" if speed and np.abs(speed[0]) < _STANDING_MPS else _MANOEUVRES.get(command, "Unknown")
        for command, speed in zip(commands, speeds)
    ]
