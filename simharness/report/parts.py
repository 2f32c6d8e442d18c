"""The pieces of a page's first view: the table's columns, tiles and charts."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simharness.runs.presentation import percent
from simharness.scenarios.kernels import Array

Part = dict[str, Any]

TITLES = {
    "nc": "No at-fault collision",
    "dac": "Drivable area",
    "ddc": "Driving direction",
    "tlc": "Traffic lights",
    "ep": "Progress",
    "ttc": "Time to collision",
    "lk": "Lane keeping",
    "hc": "History comfort",
    "ec": "Extended comfort",
}
_MOST_BARS = 9


def rounded(values: Array, decimals: int) -> list[Any]:
    """As JSON holds them: None for what is not finite."""
    return np.ma.masked_invalid(np.round(values, decimals)).tolist()


def text_column(key: str, label: str, values: Sequence[str]) -> Part:
    return {"key": key, "label": label, "kind": "text", "values": list(values)}


def category_column(key: str, label: str, values: Sequence[str], is_shown: bool = True) -> Part:
    """It gets a menu to filter by, if it is shown. Either way the search box reads it."""
    names, codes = np.unique(np.array(values, object), return_inverse=True)
    column = {"key": key, "label": label, "kind": "category", "names": names.tolist(), "values": codes.tolist()}
    return column | {"hidden": not is_shown}


def number_column(key: str, label: str, kind: str, values: Array) -> Part:
    """A "score" or a "total" is a fraction, a "change" is the difference of two, and a "number" is shown as it is."""
    return {"key": key, "label": label, "kind": kind, "values": rounded(values, 4), "title": TITLES.get(key, label)}


def tile(name: str, value: float | None, note: str = "") -> Part:
    """A sub-score, which leads to the scenes that lost it."""
    share = None if value is None or math.isnan(value) else value
    shown = {"label": name.upper(), "title": TITLES[name], "text": percent(share, 1), "share": share, "note": note}
    return shown | {"filter": {"lost": name}}


def bar(label: str, size: float, text: str, note: str, leads_to: Mapping[str, str]) -> Part:
    return {"label": label, "size": float(size), "text": text, "note": note, "filter": leads_to}


def bar_chart(title: str, hint: str, bars: Sequence[Part], empty: str = "") -> Part:
    """The longest bars first. Those with a negative size point the other way."""
    ordered = sorted(bars, key=lambda one: -abs(one["size"]))
    hint += f" The first {_MOST_BARS} of {len(bars)}." * (len(bars) > _MOST_BARS)
    return {"type": "bars", "title": title, "hint": hint, "bars": ordered[:_MOST_BARS], "empty": empty}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
