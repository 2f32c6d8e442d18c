"""Finds drives that end in varied, valid states around a given one."""

import numpy as np

from simharness.course import Course, Rules
from simharness.episode import Episode
from simharness.metrics.findings import DAC, DDC, NC, TLC, TTC
from simharness.scenarios.clock import PLAN_S, PLAN_STEPS, STEPS_PER_FRAME
from simharness.scenarios.geometry import Rect, separation
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import Scene
from simharness.scenarios.vehicle import body_at, ego_poses
from simharness.scoring import score

_TRIED_FOR_EACH = 8
_ASIDE_M, _TURN_RAD = 2.0, 0.2
_FARTHER_M, _SHORTER_M = 6.0, 10.0
_APART_M = 0.25
_SHARES = np.arange(1, PLAN_STEPS + 1) / PLAN_STEPS
_EXTENSION_M = 2 * _FARTHER_M


def varied_drives(scene: Scene, anchor: Array, count: int, random: np.random.Generator) -> list[Episode]:
    """Up to `count` finished episodes under IDM traffic. `anchor` is (41, 3), relative to the scene's start.

    A drive is dropped if it collides, nearly collides, leaves the road or its direction, or runs a light, or if an
    object touches the ego where a new scene would start. The tracker drives each, so all are feasible.
    """
    length = np.hypot(*np.diff(anchor[:, :2], axis=0).T).sum()
    nearby = -min(_SHORTER_M, length / 2), _FARTHER_M
    # Where the anchor ends in trouble, the valid starts lie before it.
    for farther in nearby, (-length, nearby[0]):
        if drives := _valid_drives(
            scene, anchor, _plans_around(anchor, farther, count * _TRIED_FOR_EACH, random), count
        ):
            break
    return drives


def _valid_drives(scene: Scene, anchor: Array, plans: Array, count: int) -> list[Episode]:
    scores = score(scene, plans, "idm", human_filter=False)
    valid = np.flatnonzero((scores.raw[:, [NC, DAC, DDC, TLC, TTC]] == 1).all(axis=1))
    ends, drives = ego_poses(scores.rollouts)[valid, -1, :2], list[Episode]()
    course = Course(scene, Rules("idm"))
    # The end nearest to the anchor's first, then always the one furthest from those already taken.
    room, following = np.full(len(valid), np.inf), np.hypot(*(plans[valid, -1, :2] - anchor[-1, :2]).T).argsort()[:1]
    while len(drives) < count and len(following) and room[following[0]] >= _APART_M:
        episode = Episode(course)
        episode.advance(plans[valid[following[0]]])
        room[following] = 0.0
        if _is_clear(episode, PLAN_STEPS) and _is_clear(episode, PLAN_STEPS - STEPS_PER_FRAME):
            drives.append(episode)
            room = np.minimum(room, np.hypot(*(ends - ends[following]).T))
        following = room.argmax(axis=0, keepdims=True)
    return drives


def _plans_around(anchor: Array, farther_m: tuple[float, float], count: int, random: np.random.Generator) -> Array:
    """The anchor's own motion first; then faster or slower along its path, and easing to one side."""
    heading = np.unwrap(anchor[:, 2])
    path = np.vstack(
        [anchor[:, :2], anchor[-1, :2] + _EXTENSION_M * np.array([np.cos(heading[-1]), np.sin(heading[-1])])]
    )
    arcs = np.concatenate([[0.0], np.hypot(*np.diff(path, axis=0).T).cumsum()])
    changes = random.uniform((farther_m[0], -_ASIDE_M, -_TURN_RAD), (farther_m[1], _ASIDE_M, _TURN_RAD), (count, 3))
    changes[0] = 0.0
    farther, aside, turn = changes.T[:, :, None]
    along = np.maximum.accumulate(np.maximum(arcs[1:-1] + farther * _SHARES**2, 0.0), axis=1)
    total = np.maximum(along[:, -1:], 1e-6)
    share, scale = along / total, np.minimum(total / (4 * PLAN_S), 1.0) ** 2  # a short drive cannot move far aside
    offset = scale * (aside * share**2 * (3 - 2 * share) + turn * total * share**2 * (share - 1))
    slope = scale * (aside * 6 * share * (1 - share) / total + turn * share * (3 * share - 2))
    x, y, direction = (np.interp(along, arcs, values) for values in (*path.T, [*heading, heading[-1]]))
    return np.stack([x - offset * np.sin(direction), y + offset * np.cos(direction), direction + np.arctan(slope)], -1)


def _is_clear(episode: Episode, step: int) -> bool:
    ego, tracks = episode.rollout[0, step], episode.traffic.tracks
    outline, states = body_at(ego["x"], ego["y"], ego["cos"], ego["sin"]), tracks.states[0, :, step]
    reach = np.hypot(tracks.objects["length"], tracks.objects["width"]) / 2 + outline.half_length + outline.half_width
    near = states["valid"] & (np.hypot(states["x"] - outline.x, states["y"] - outline.y) < reach)
    return all(
        separation(outline, Rect(s["x"], s["y"], s["cos"], s["sin"], thing["length"] / 2, thing["width"] / 2)) > 0
        for thing, s in zip(tracks.objects[near], states[near])
    )
