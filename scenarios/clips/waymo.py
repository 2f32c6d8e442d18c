"""Waymo's motion data set: Scenario messages in TFRecord files."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from simharness.scenarios.clip import SIGNAL, Clip, Streets, check_points, check_states, new_states
from simharness.scenarios.clips.clip_log import scene_of
from simharness.scenarios.clips.id_lists import IdList
from simharness.scenarios.clips.lane_links import links_between
from simharness.scenarios.clips.outlines import areas_from_lines
from simharness.scenarios.clips.tfrecord import read_record, record_offsets
from simharness.scenarios.clips.waymo_messages import message_class, number, number_types
from simharness.scenarios.clips.wire import Messages
from simharness.scenarios.errors import DataError, expecting
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.scene_set import CLIP_BYTES, Content, Source
from simharness.scenarios.vehicle import AXLE_TO_CENTRE_M

_PLANNING_STEP = 15  # the first with the 1.5 s of history that a planner needs
_MPH = 0.44704
_DASHED_TYPES = (1, 4, 5)
_STATE_FIELDS = ("x", "y", "z", "heading", "vx", "vy", "length", "width", "height", "valid")


def is_record_file(path: Path) -> bool:
    return ".tfrecord" in path.name and not path.name.startswith(".") and not path.name.endswith(".gstmp")


def waymo_sources(files: Sequence[Path], wanted: IdList | None) -> list[Source]:
    return [_Record(path, *place, wanted) for path in files for place in enumerate(record_offsets(path))]


@dataclass(frozen=True)
class _Record:
    path: Path
    position: int
    offset: int
    wanted: IdList | None

    def read(self) -> Content:
        record, fault = read_record(self.path, self.offset)
        names = Messages.whole(record).children(number("Scenario", "id"))
        name = names.content(-1).decode(errors="replace") if len(names.spans) else None
        where = f"{self.path}: record {self.position + 1}" + (f", scenario {name}," if name else "")
        if fault or not name:
            raise DataError(f"{where} {fault or 'is no Scenario. Download the `scenario` format, not `tf_example`'}.")
        if self.wanted and name not in self.wanted.ids:
            return Content({}, kept_bytes=len(record))
        with expecting(where.rstrip(","), "a well-formed Scenario"):
            clip = _clip(record, name, self.path)
        scene = scene_of(clip, "waymo", _PLANNING_STEP, AXLE_TO_CENTRE_M, functools.partial(areas_from_lines, clip))
        return Content({name: scene}, kept_bytes=CLIP_BYTES)

    def check_map(self, name: str) -> None:
        pass


def _clip(record: bytes, name: str, path: Path) -> Clip:
    whole = Messages.whole(record)
    tracks = whole.children(number("Scenario", "tracks"))
    ids, types = tracks.numbers(number_types("Track", "id", "type"))
    [ego] = whole.numbers(number_types("Scenario", "ego_index"))[0]
    [to_predict] = whole.children(number("Scenario", "to_predict")).numbers(number_types("Prediction", "track_index"))
    if strays := [int(row) for row in (ego, *to_predict) if not 0 <= row < len(ids)]:
        raise ValueError(f"it names track {strays[0]}, but has {len(ids)}")
    states = _states(tracks, ids)

    def read_streets() -> Streets:
        with expecting(f"{path}: scenario {name}", "a well-formed Scenario"):
            return _streets(record)

    return Clip(name, str(path), "waymo", ids, types, states, int(ego), to_predict, _signals(whole), read_streets)


def _states(tracks: Messages, ids: Array) -> Array:
    messages = tracks.children(number("Track", "states"))
    counts = np.bincount(messages.parents, minlength=len(ids))
    if (counts != counts.max()).any():
        raise ValueError(f"agents {ids[counts != counts.max()].tolist()} have fewer than {counts.max()} states")
    states = new_states(len(ids), int(counts[0]))
    for field, values in zip(_STATE_FIELDS, messages.numbers(number_types("State", *_STATE_FIELDS))):
        states[field] = values.reshape(states.shape)
    check_states(ids, states)
    return frozen(states)


def _signals(whole: Messages) -> Array:
    messages = whole.children(number("Scenario", "signal_steps")).children(number("SignalStep", "signals"))
    signals = np.zeros(len(messages.spans), SIGNAL)
    signals["step"] = messages.parents
    signals["lane_id"], signals["state"] = messages.numbers(number_types("Signal", "lane_id", "state"))
    points = messages.children(number("Signal", "stop_point"))
    signals["x"][points.parents], signals["y"][points.parents] = points.numbers(number_types("Point", "x", "y"))
    return frozen(signals)


def _streets(record: bytes) -> Streets:
    features = Messages.whole(record).children(number("Scenario", "features"))
    lanes, lines, edges, crosswalks = (
        features.children(number("Feature", kind)) for kind in ("lane", "road_line", "road_edge", "crosswalk")
    )
    ids = features.numbers(number_types("Feature", "id"))[0][lanes.parents]
    limits, types = lanes.numbers(number_types("Lane", "speed_limit_mph", "type"))
    try:
        exits = [message_class("Lane").FromString(lanes.content(lane)).exits for lane in range(len(ids))]
    except DecodeError as error:
        raise ValueError("a lane cannot be decoded") from error
    centre_lines, painted = _lines(lanes, "Lane"), _lines(lines, "Line")
    is_dashed = np.isin(lines.numbers(number_types("Line", "type"))[0], _DASHED_TYPES)
    return Streets(
        lanes=centre_lines,
        lane_ids=ids,
        lane_types=types,
        speed_limits=np.where((limits > 0) & (limits < np.inf), limits * _MPH, np.nan),
        successors=links_between(centre_lines, ids, exits),
        road_edges=_lines(edges, "Line"),
        crosswalks=_lines(crosswalks, "Area"),
        solid_lines=[line for line, dashed in zip(painted, is_dashed) if not dashed],
        dashed_lines=[line for line, dashed in zip(painted, is_dashed) if dashed],
    )


def _lines(messages: Messages, kind: str) -> list[Array]:
    points = messages.children(number(kind, "points"))
    places = frozen(check_points(np.column_stack(points.numbers(number_types("Point", "x", "y", "z")))))
    starts = np.searchsorted(points.parents, np.arange(len(messages.spans) + 1)).tolist()
    return [places[start:end] for start, end in pairwise(starts)]
