"""Drives scenes and measures what their traffic did. Contacts are found with Shapely."""

from typing import NamedTuple

import numpy as np
import shapely
from helpers import straight

from simharness.agents.planners.baselines import Human
from simharness.course import Course, Rules
from simharness.episode import Episode
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import Rect, corner
from simharness.scenarios.vehicle import body_at

EGO = -1


def braking(rate):
    return lambda obs, world: straight(max(world.ego["vx"][0], 0.0), acceleration=-rate)


def pausing(until, then):
    """Stops at once, and from a time on drives at a speed."""
    return lambda obs, world: braking(6)(obs, world) if world.step < until * 10 else straight(then)


def drive(scene, policy, traffic="reactive", seconds=8.0):
    """For as many of the seconds as the log allows."""
    episode = Episode(Course(scene, Rules(traffic, min(round(seconds / STEP_S), scene.future_steps), 5)))
    while not episode.done:
        episode.advance(policy({}, episode.world))
    return episode


def _polygons(rect):
    return shapely.polygons(np.stack([np.stack(corner(rect, index), axis=-1) for index in range(4)], axis=-2))


def recorded(episode):
    """bool [object, step]: between an object's first and last detection. Replay keeps one seen once throughout."""
    scene, objects = episode.course.scene, episode.traffic.tracks.objects
    rows, starts, _ = scene.log.detections
    frames = range(scene.frame, scene.frame + episode.step // 5 + 1)
    seen = np.array([np.isin(objects["track"], rows["track"][starts[frame] : starts[frame + 1]]) for frame in frames]).T
    first, last, steps = seen.argmax(1), len(frames) - 1 - seen[:, ::-1].argmax(1), np.arange(episode.step + 1)
    return (5 * first[:, None] <= steps) & (steps <= 5 * last[:, None])


def contacts(episode, present=True):
    """The first step at which each pair of tracks touches. The ego is EGO, and comes first."""
    (objects, states), ego, found = episode.traffic.tracks, episode.rollout[0], {}
    valid = states[0, :, : len(ego)]["valid"] & present
    egos = _polygons(body_at(ego["x"], ego["y"], ego["cos"], ego["sin"]))
    for step in range(len(ego)):
        now, things = states[0, valid[:, step], step], objects[valid[:, step]]
        boxes = _polygons(Rect(now["x"], now["y"], now["cos"], now["sin"], things["length"] / 2, things["width"] / 2))
        boxes, tracks = np.append(boxes, egos[step]), np.append(things["track"], EGO)
        for pair in tracks[shapely.STRtree(boxes).query(boxes, "intersects")].T.tolist():
            if pair[0] < pair[1]:
                found.setdefault(tuple(pair), step)
    return found


def runs_into_ego(episode, pairs):
    """Whether something touches the ego while it moves towards the ego faster than the ego moves towards it."""
    objects, states = episode.traffic.tracks
    for (first, track), step in pairs.items():
        if first == EGO:
            ego, it = episode.rollout[0, step], states[0, objects["track"].tolist().index(track), step]
            centre = body_at(ego["x"], ego["y"], ego["cos"], ego["sin"])
            towards = np.array([centre.x - it["x"], centre.y - it["y"]])
            if towards @ (it["vx"], it["vy"]) > max(-ego["vx"] * (towards @ (ego["cos"], ego["sin"])), 0.0):
                return True
    return False


class OnLog(NamedTuple):
    distances: np.ndarray  # from the log, for each object and step
    is_moving: np.ndarray
    hidden: int  # logged states that are not shown


def with_ego_on_log(scene):
    episode = drive(scene, Human())
    logged, ours = drive(scene, Human(), "log").traffic.tracks.states[0], episode.traffic.tracks.states[0]
    both = recorded(episode) & ours["valid"] & logged["valid"]
    distances = np.hypot(ours["x"] - logged["x"], ours["y"] - logged["y"])[both]
    return OnLog(
        distances, np.hypot(logged["vx"], logged["vy"])[both] > 0.5, (recorded(episode) & ~ours["valid"]).sum()
    )


class WithBraking(NamedTuple):
    log_hits_ego: bool
    hits_ego: bool
    new_pairs: list  # that touch in reactive traffic, and not in the log's


def with_braking_ego(scene, rate):
    logged, ours = drive(scene, braking(rate), "log"), drive(scene, braking(rate))
    logged_pairs, pairs = contacts(logged, recorded(logged)), contacts(ours)
    new = [pair for pair in pairs if pair not in logged_pairs]
    return WithBraking(runs_into_ego(logged, logged_pairs), runs_into_ego(ours, pairs), new)
