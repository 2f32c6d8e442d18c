"""All that the player draws of a scene."""

import base64
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely

from simharness.debugging.explanation import Explanation
from simharness.debugging.filming import Film
from simharness.debugging.intentions import planned_poses
from simharness.debugging.replay import Replay
from simharness.metrics.history_comfort import COMFORT_LIMITS
from simharness.metrics.motion import SIGNALS, UNITS, Smoothing, motion_signals
from simharness.report.cards import findings
from simharness.report.geometry import Window
from simharness.report.parts import Part, rounded
from simharness.scenarios.clip import columns
from simharness.scenarios.clock import STEP_S, STEPS_PER_FRAME
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import Scene
from simharness.scenarios.tracks import Kind, Tracks
from simharness.scenarios.vehicle import AXLE_TO_CENTRE_M, LENGTH_M, WIDTH_M, ego_poses

_FRAMES_IN_A_PAGE, _JPEG_QUALITY = 160, 72
_PHOTOGRAPH_COST = 3  # in drawn frames, for time and for size
_FASTEST_MPS = 50.0  # a wild plan must not pull a whole city into the page
_STILL_M = 0.05
_KINDS = {kind.value: kind.name.lower().replace("_", " ") for kind in Kind}
_EGO = {"length": LENGTH_M, "width": WIDTH_M, "centre": AXLE_TO_CENTRE_M}


class Side(NamedTuple):
    """One run's drive in a scene."""

    explanation: Explanation
    cameras: str
    label: str = ""


def frames_for_each(replays: int) -> int:
    """Camera frames take most of a page's size and time, so they are shared out."""
    return max(_FRAMES_IN_A_PAGE // max(replays, 1), 1)


def player_content(side: Side, frames: int, before: Side | None = None) -> Part:
    """With `before`, that run's drive is laid over this one's."""
    explanation, replay = side.explanation, side.explanation.replay
    assert replay is not None
    course, sides = replay.course, [side] if before is None else [side, before]
    driven = [one.explanation.replay for one in sides if one.explanation.replay]
    reach, origin = _FASTEST_MPS * course.rules.steps * STEP_S, replay.scene.pose
    window = Window(origin, np.vstack([ego_poses(one.rollout) for one in driven]).clip(origin - reach, origin + reach))
    drives = [_drive("tracked", side.label or "Tracked path", replay, window) | _marks(explanation, window)]
    drives[0] |= _camera(replay, side.cameras, math.ceil(frames / len(sides)))
    if before and before.explanation.replay:
        drives.append(
            _drive("before", before.label, before.explanation.replay, window) | _marks(before.explanation, window)
        )
        drives[1] |= _camera(before.explanation.replay, before.cameras, math.ceil(frames / len(sides)))
    if (search := explanation.search) and search.found:
        drives.append(_drive("alternative", "Passing alternative", search.found.replay, window))
    if search and search.steering:
        drives.append(_drive("steering", "By steering", search.steering.replay, window))
    if replay.human:
        drives.append(_path("human", "Human", replay.human.rollouts[0], course.history, window))
    drives.append(_path("reference", "Reference", replay.reference, course.history, window))
    limits = [{"name": name, "unit": UNITS[name], "limits": limits} for name, limits in COMFORT_LIMITS.items()]
    return {
        "steps": course.rules.steps,
        "ego": _EGO,
        "map": window.map_layers(replay.scene.map) | _route(replay, window),
        "lights": _lights(replay.scene, course.rules.steps, window, course.route.lanes),
        "drives": drives,
        "history_steps": len(course.history),
        "signals": [{"name": "speed", "unit": "m/s"}, *limits],
        "findings": [findings(one.explanation.account, one.label) for one in sides],
    }


def _agents(scene: Scene, tracks: Tracks, window: Window) -> list[Part]:
    """Those that enter the window. One that stands still has a single pose."""
    states, names = tracks.states[0], scene.log.detections.track_ids
    seen = (states["valid"] & window.holds(states["x"], states["y"])).any(axis=1)
    objects, states = tracks.objects[seen], states[seen]
    poses, valid = columns(states, ("x", "y", "heading")), states["valid"]
    firsts, lasts = valid.argmax(axis=1), valid.shape[1] - 1 - valid[:, ::-1].argmax(axis=1)
    moved = np.abs(poses - poses[np.arange(len(poses)), firsts][:, None]).max(
        axis=(1, 2), where=valid[..., None], initial=0
    )
    ends = np.where(moved < _STILL_M, firsts, lasts) + 1
    about = zip(objects["track"].tolist(), objects["kind"].tolist(), rounded(columns(objects, ("length", "width")), 2))
    return [
        {
            "id": names[track],
            "kind": _KINDS[kind],
            "size": size,
            "steps": [first, last],
            "poses": own[3 * first : 3 * end],
        }
        for (track, kind, size), own, first, last, end in zip(
            about, window.poses(poses), firsts.tolist(), lasts.tolist(), ends
        )
    ]


def _lights(scene: Scene, steps: int, window: Window, route: Sequence[int]) -> list[Part]:
    """For each frame, whether a connector is red; None where it has no signal."""
    frames = [scene.lights(step) for step in range(0, steps + 1, STEPS_PER_FRAME)]
    lines = {lane: scene.map.lanes[lane].baseline for lane in sorted(set().union(*frames))}
    return [
        {"line": window.points(line[np.linspace(0, len(line) - 1, 12).astype(int)]), "on_route": lane in route}
        | {"red": [frame.get(lane) for frame in frames]}
        for lane, line in lines.items()
        if window.holds(*line[0])
    ]


def _route(replay: Replay, window: Window) -> Part:
    route, lanes = replay.course.route, replay.scene.map.lanes
    centerline = shapely.linestrings(route.centerline["x"], route.centerline["y"])
    near = [lanes[lane].shape for lane in route.lanes if window.holds(*lanes[lane].baseline.T).any()]
    return {"route": window.lines(near), "centerline": window.lines([centerline])}


def _path(role: str, label: str, rollout: Array, history: Array, window: Window) -> Part:
    comfort = motion_signals(history, rollout[None], Smoothing())[0, [SIGNALS.index(name) for name in COMFORT_LIMITS]]
    signals = np.vstack([np.concatenate([history["vx"], rollout["vx"]]), comfort])
    return {"role": role, "label": label, "poses": window.poses(ego_poses(rollout)), "signals": rounded(signals, 3)}


def _drive(role: str, label: str, replay: Replay, window: Window) -> Part:
    plans = [
        {"step": step, "points": window.points(planned_poses(replay, number)[::STEPS_PER_FRAME])}
        for number, step in enumerate(replay.decision_steps)
    ]
    drive = _path(role, label, replay.rollout, replay.course.history, window) | {"plans": plans}
    if role == "tracked" or replay.course.traffic.reacts:
        drive["agents"] = _agents(replay.scene, replay.episode.traffic.tracks, window)
    return drive


def _marks(explanation: Explanation, window: Window) -> Part:
    marks = [
        {"metric": item["metric"].upper(), "time": item["time"], "forgiven": item["forgiven"]}
        | {"text": item["message"], "object": item["where"]["object"]}
        | {"point": window.points(np.array([[item["where"]["x"], item["where"]["y"]]]))}
        for item in explanation.account["infractions"]
    ]
    return {"marks": sorted(marks, key=lambda mark: mark["time"])}


def _camera(replay: Replay, cameras: str, most: int) -> dict[str, Any]:
    """What the policy saw at its decisions, as far as there is room. After a single one, a drawn camera goes on."""
    film, steps = Film(replay, cameras), replay.decision_steps
    if not most or film.source is None:
        return {}
    frames, every_frame = [], range(0, replay.course.rules.steps + 1, STEPS_PER_FRAME)
    if len(steps) == 1 and film.source == "rendered" and most >= len(every_frame):
        steps = every_frame
    elif film.source == "reprojected":
        most = math.ceil(most / _PHOTOGRAPH_COST)
    for step in steps[:: math.ceil(len(steps) / most)]:
        pixels = cv2.cvtColor(film.frame(step), cv2.COLOR_RGB2BGR)
        jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
        frames.append({"step": step, "image": base64.b64encode(jpeg.tobytes()).decode()})
    unseen = ", which the policy did not read" if cameras == "none" else f", in place of {cameras}"
    return {"frames": frames, "camera": f"{film.source} camera{unseen * (film.source != cameras)}"}
