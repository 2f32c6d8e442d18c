"""Where an infraction happened."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from simharness.debugging.replay import Replay
from simharness.metrics.findings import METRICS, NC
from simharness.metrics.infractions import Infraction, infractions
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import corner, to_local
from simharness.scenarios.polygons import polygons_in_square
from simharness.scenarios.tracks import Tracks
from simharness.scenarios.vehicle import body_at


def place_of(replay: Replay, metric: str, time: float) -> dict[str, Any]:
    """The corner that left the road, or else the ego's centre: on the map, and as seen from the start."""
    scene, step = replay.scene, round(time / STEP_S)
    state = replay.rollout[step] if step >= 0 else replay.course.history[step]
    outline = body_at(state["x"], state["y"], state["cos"], state["sin"])
    subject = int(replay.scores.findings["subject"][0, METRICS.index(metric)])
    x, y = map(float, corner(outline, subject) if metric == "dac" else outline[:2])
    forward, left, _ = to_local(np.array([x, y, 0.0]), scene.pose).tolist()
    lanes = [lane for lane in polygons_in_square(scene.map.arrays.polygons, x, y, 0.0) if lane < len(scene.map.lanes)]
    lanes.sort(key=lambda lane: lane not in replay.course.route.lanes)
    track = replay.scores.objects["track"][subject] if metric in ("nc", "ttc") else None
    return {
        "x": x,
        "y": y,
        "forward": forward,
        "left": left,
        "speed": float(np.hypot(state["vx"], state["vy"])),
        "lane": scene.map.lanes[lanes[0]].id if lanes else None,
        "object": None if track is None else scene.log.detections.track_ids[track],
    }


def later_collisions(replay: Replay) -> Iterator[Infraction]:
    """The scorer reports the first collision, so it is asked again without each object that it has named."""
    tracks, findings = replay.episode.traffic.tracks, replay.scores.findings[0]
    while findings[NC]["value"] < 1:
        others = np.arange(len(tracks.objects)) != findings[NC]["subject"]
        tracks = Tracks(tracks.objects[others], tracks.states.compress(others, axis=1))
        findings = replay.course.judge(replay.episode.rollout, tracks)[0]
        yield from (item for item in infractions(findings, replay.scene, tracks.objects) if item.metric == "nc")
