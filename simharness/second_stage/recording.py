"""Records the end of a drive as a short log of its own, which holds a pair of scenes."""

import hashlib
from dataclasses import replace

import numpy as np

from simharness.episode import Episode
from simharness.scenarios.clock import FRAME_S, HISTORY_FRAMES, PLAN_POSES, PLAN_STEPS, STEP_S, STEPS_PER_FRAME
from simharness.scenarios.kernels import Array
from simharness.scenarios.route import command_along
from simharness.scenarios.saved.excerpts import detected, with_traffic
from simharness.scenarios.scene import Log
from simharness.scenarios.tracks import DETECTION, Kind
from simharness.scenarios.vehicle import ego_poses

_SYNTHETIC_TOKEN_LENGTH = 17  # as NAVSIM's


def continuation(episode: Episode) -> Log:
    """The last frames of a drive, and the traffic's future. The scenes are its end and half a second before."""
    scene, route = episode.course.scene, episode.course.route
    steps = range(PLAN_STEPS - HISTORY_FRAMES * STEPS_PER_FRAME, PLAN_STEPS + 1, STEPS_PER_FRAME)
    frames = [simulated(episode, step) for step in steps]
    log, end = scene.log, scene.frame + PLAN_POSES
    for frame in range(end + 1, end + PLAN_POSES + 1):
        # IDM will drive the vehicles. The others follow the log, and keep their velocity where it ends.
        coasting = frames[-1].copy()
        coasting["x"] += FRAME_S * np.nan_to_num(coasting["vx"])
        coasting["y"] += FRAME_S * np.nan_to_num(coasting["vy"])
        if frame < log.traffic_frames:
            logged = detected(log, frame)
            coasting = np.concatenate(
                [coasting[coasting["kind"] == Kind.VEHICLE], logged[logged["kind"] != Kind.VEHICLE]]
            )
        frames.append(coasting)
    ego = episode.rollout[0, steps]
    drive = scene.token.encode() + episode.plans[0].tobytes()
    return with_traffic(
        replace(
            log,
            tokens=[hashlib.sha256(drive + bytes([step])).hexdigest()[:_SYNTHETIC_TOKEN_LENGTH] for step in steps],
            times_us=scene.time_us + np.array(steps) * round(STEP_S * 1e6),
            ego=ego,
            commands=[command_along(route.centerline, pose) for pose in ego_poses(ego)],
            routes=[[scene.map.blocks[block].id for block in route.blocks]] * len(steps),
            lights=[log.lights[min(end - HISTORY_FRAMES + n, len(log.lights) - 1)] for n in range(len(frames))],
            shots=lambda frame: log.shots(scene.frame),
            synthetic=True,
        ),
        frames,
    )


def simulated(episode: Episode, step: int) -> Array:
    """The DETECTION rows of an episode's traffic at a step."""
    objects, states = episode.traffic.tracks.objects, episode.traffic.tracks.states[0, :, step]
    rows = np.zeros(len(objects), DETECTION)
    for name in DETECTION.names or ():
        rows[name] = (objects if name in objects.dtype.fields else states)[name]  # type: ignore[operator]
    return rows[states["valid"]]
