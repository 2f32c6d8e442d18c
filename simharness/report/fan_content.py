"""All that the player draws of a continued scene: the log, the fan of samples, and the histograms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from simharness.continuation.task import Task
from simharness.debugging.fans import Fan
from simharness.metrics.continuation.likelihoods import Histogram
from simharness.metrics.continuation.protocols import FEATURES
from simharness.metrics.continuation.worlds import LOG
from simharness.report.geometry import Window
from simharness.report.parts import TITLES, Part, rounded
from simharness.scenarios.clip import AgentType, Light, columns, is_red
from simharness.scenarios.clock import STEPS_PER_FRAME
from simharness.scenarios.kernels import Array

_POSE = ("x", "y", "heading")
_MOST_SAMPLES, _STILL_M = 32, 0.2
_KINDS = {AgentType.VEHICLE: "vehicle", AgentType.PEDESTRIAN: "pedestrian", AgentType.CYCLIST: "bicycle"}
_UNITS = dict(zip(FEATURES, ("m/s", "m/s²", "rad/s", "rad/s²", "m", "", "s", "m", "", "")))
_FLAGS = ("collision_indication", "offroad_indication", "traffic_light_violation")


class Samples(NamedTuple):
    fan: Fan
    label: str = "Samples"


def fan_content(sides: Sequence[Samples]) -> Part:
    """The first side is drawn over any other."""
    task = sides[0].fan.task
    clip, steps = task.clip, task.protocol.future_steps
    scored = clip.states[task.rows[task.scored], task.now : task.now + steps + 1]
    window = Window(columns(clip.states[clip.ego, task.now], _POSE), columns(scored[scored["valid"]], _POSE))
    lines = clip.streets._asdict()
    layers = {name: lines[name] for name in ("road_edges", "crosswalks", "solid_lines", "dashed_lines")}
    layers["lane_lines"] = lines["lanes"]
    return {
        "steps": steps,
        "map": {"window": window.outline()}
        | {
            name: window.lines([shapely.linestrings(x[:, :2]) for x in own if len(x) > 1])
            for name, own in layers.items()
        },
        "lights": _lights(task, window),
        "agents": _logged(task, window),
        "scored": [str(name) for name in sides[0].fan.scores.scored_ids],
        "fans": [_fan(side, role, window) for side, role in zip(sides, ("tracked", "before"))],
        "notes": list(dict.fromkeys(note for side in sides for note in side.fan.notes)),
    }


def _logged(task: Task, window: Window) -> list[Part]:
    """Gaps in a track are bridged."""
    clip, agents = task.clip, []
    for row, track in enumerate(clip.states[:, task.now : task.now + task.protocol.future_steps + 1]):
        seen = np.flatnonzero(track["valid"])
        if len(seen) and (row in task.rows or window.holds(track["x"][seen], track["y"][seen]).any()):
            known = track["x"][seen], track["y"][seen], np.unwrap(track["heading"][seen])
            poses = np.column_stack([np.interp(range(seen[0], seen[-1] + 1), seen, values) for values in known])
            about = {
                "id": str(clip.ids[row]),
                "kind": _KINDS.get(clip.types[row], "object"),
                "is_ego": row == int(clip.ego),
            }
            size = rounded(columns(track[seen[0]], ("length", "width")), 2)
            agents.append(
                about | {"size": size, "steps": seen[[0, -1]].tolist(), "poses": window.poses(_moving(poses))}
            )
    return agents


def _moving(poses: Array) -> Array:
    """(..., steps, 3), or only the first step if nothing moves."""
    return poses[..., :1, :] if np.abs(poses - poses[..., :1, :])[..., :2].max() < _STILL_M else poses


def _lights(task: Task, window: Window) -> list[Part]:
    signals, lights = task.clip.signals, []
    frames = range(task.now, task.now + task.protocol.future_steps + 1, STEPS_PER_FRAME)
    signals = signals[np.isin(signals["step"], frames) & (signals["state"] != Light.UNKNOWN)]
    for lane in np.unique(signals["lane_id"]):
        own = signals[signals["lane_id"] == lane]
        red = dict(zip(own["step"].tolist(), is_red(own).tolist()))
        lights.append({"line": window.points(columns(own[:1], ("x", "y"))), "red": [red.get(step) for step in frames]})
    return lights


def _fan(side: Samples, role: str, window: Window) -> Part:
    """Samples hold a pose for each frame, from the present on."""
    task, futures, scores, _ = side.fan
    steps, rows = task.protocol.future_steps, task.rows[task.scored]
    is_logged = task.clip.states["valid"][rows, task.now + 1 :][:, :steps]
    errors = np.linalg.norm(futures.states[:, task.scored, :, :2] - task.logged_future()[task.scored, :, :2], axis=-1)
    average = np.ma.array(errors, mask=np.broadcast_to(~is_logged, errors.shape)).mean(axis=2)
    by_fit = np.ma.filled(average.mean(axis=1), 0.0).argsort(kind="stable")
    shown = by_fit[np.linspace(0, len(by_fit) - 1, min(len(by_fit), _MOST_SAMPLES)).astype(int)]
    frames = np.minimum(np.arange(STEPS_PER_FRAME, steps + STEPS_PER_FRAME, STEPS_PER_FRAME), steps)
    later = futures.states[:, :, frames - 1][shown][..., [0, 1, 3]]
    present = columns(task.clip.states[task.rows, task.now], _POSE)
    poses = np.concatenate([np.broadcast_to(present[:, None], (*later.shape[:2], 1, 3)), later], axis=2)
    flagged = [(scores.features[name][LOG + 1 :] & is_logged).any(axis=2).sum(axis=0).tolist() for name in _FLAGS]
    return {
        "role": role,
        "label": side.label,
        "count": len(futures.states),
        "frames": [0, *frames.tolist()],
        "samples": {str(name): window.poses(_moving(own)) for name, own in zip(task.ids, poses.swapaxes(0, 1))},
        "agents": list(zip(rounded(np.ma.filled(average.min(axis=0), np.nan), 2), *flagged)),
        "histograms": [_histogram(name, scores.histograms[name]) for name in FEATURES],
    }


def _histogram(name: str, histogram: Histogram) -> Part:
    """The first row is for all scored agents together, each weighted by its logged values."""
    edges, simulated, logged = histogram
    weights = logged.sum(axis=1) if logged.any() else None
    own = [Histogram(edges, simulated[[agent]], logged[[agent]]).likelihood for agent in range(len(logged))]
    counts = np.vstack([logged.sum(axis=0), logged])
    return {
        "title": TITLES[name],
        "ends": ["no", "yes"] if name in _FLAGS else [f"{edge:.3g} {_UNITS[name]}" for edge in edges[[0, -1]]],
        "likelihoods": rounded(np.array([histogram.likelihood, *own]), 4),
        "simulated": rounded(np.vstack([np.average(simulated, axis=0, weights=weights), simulated]), 4),
        "logged": rounded(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), 4),
    }
