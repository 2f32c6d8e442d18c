"""The pieces of a page's first view: the table's columns, tiles and charts."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simharness.debugging.figures import IN_METRES, LOWER_IS_BETTER, figure
from simharness.metrics.continuation.protocols import FEATURES
from simharness.metrics.findings import METRICS
from simharness.runs.aggregation import defined_mean
from simharness.scenarios.kernels import Array

Part = dict[str, Any]

TITLES = {name: name.replace("_", " ").capitalize() for name in FEATURES} | {
    "nc": "At-fault collisions",
    "dac": "Drivable area",
    "ddc": "Driving direction",
    "tlc": "Traffic lights",
    "ep": "Progress",
    "ttc": "Time to collision",
    "lk": "Lane keeping",
    "hc": "History comfort",
    "ec": "Extended comfort",
    "kinematic": "Speeds and turning",
    "interactive": "Gaps and collisions",
    "map": "Edges and lights",
    "min_ade": "Best joint sample",
    "min_fde": "At its last step",
    "coverage": "Spread of the ends",
    "miss_rate": "% over 2 m off",
    "collision_rate": "% of agents",
    "offroad_rate": "% of agents",
    "collision_indication": "Collision",
    "offroad_indication": "Off road",
    "distance_to_nearest_object": "Nearest object",
    "distance_to_road_edge": "Road edge",
    "traffic_light_violation": "Red light",
}
_LABELS = {name: name.upper() for name in (*METRICS, "epdms")} | {"min_ade": "minADE", "min_fde": "minFDE"}
_LABELS |= {"miss_rate": "Misses", "collision_rate": "Collisions", "offroad_rate": "Off road"}
_MOST_BARS = 10


def rounded(values: Array, decimals: int) -> list[Any]:
    """As JSON holds them: None for what is not finite."""
    return np.ma.masked_invalid(np.round(values, decimals)).tolist()


def label(name: str) -> str:
    return _LABELS.get(name, name.capitalize())


def text_column(key: str, label: str, values: Sequence[str]) -> Part:
    return {"key": key, "label": label, "kind": "text", "values": list(values)}


def category_column(key: str, label: str, values: Sequence[str], is_shown: bool = True) -> Part:
    """It gets a menu to filter by, if it is shown. Either way the search box reads it."""
    names, codes = np.unique(np.array(values, object), return_inverse=True)
    column = {"key": key, "label": label, "kind": "category", "names": names.tolist(), "values": codes.tolist()}
    return column | {"hidden": not is_shown}


def number_column(name: str, kind: str, values: Array) -> Part:
    """A "score" is a pass or a failure by degrees, a "total" or a "rate" a fraction; else "metres" or a "change"."""
    column = {"key": name, "label": label(name), "title": TITLES.get(name), "kind": kind, "values": rounded(values, 4)}
    return column | {
        "in_metres": name in IN_METRES,
        "better": -1 if name in LOWER_IS_BETTER else int(name != "coverage"),
    }


def tile(name: str, value: float | None, note: str = "") -> Part:
    """A sub-score, which leads to the scenes that lost it."""
    share = None if value is None or math.isnan(value) or name in IN_METRES else value
    shown = {"label": label(name), "title": TITLES[name], "text": figure(name, value, decimals=1), "note": note}
    return shown | {"share": share, "filter": None if name == "coverage" else {"lost": name}}


def mean_tile(name: str, values: Array) -> Part:
    note = f"lost in {(values < 1).sum():,}" if np.isfinite(values).any() else "undefined"
    return tile(name, defined_mean(values), note)


def bar(label: str, size: float, text: str, note: str, leads_to: Mapping[str, str] | None = None) -> Part:
    return {"label": label, "size": float(size), "text": text, "note": note, "filter": leads_to}


def bar_chart(title: str, hint: str, bars: Sequence[Part], empty: str = "") -> Part:
    """The longest bars first. Those with a negative size point the other way."""
    ordered = sorted(bars, key=lambda one: -abs(one["size"]))
    hint += f" The first {_MOST_BARS} of {len(bars)}." * (len(bars) > _MOST_BARS)
    return {"type": "bars", "title": title, "hint": hint, "bars": ordered[:_MOST_BARS], "empty": empty}
