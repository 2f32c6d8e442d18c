"""Scripts road users along paths, and records them as a log."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from simharness.scenarios.clock import FRAME_S, HISTORY_FRAMES
from simharness.scenarios.geometry import to_frame
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.paths import make_path
from simharness.scenarios.rig import NOMINAL_RIG
from simharness.scenarios.road_map import RoadMap
from simharness.scenarios.route import command_along
from simharness.scenarios.scene import Detections, Log, Scene, Shot
from simharness.scenarios.tracks import DETECTION, Kind
from simharness.scenarios.vehicle import ego_states

FUTURE_S = 12.0
_TICKS_PER_FRAME = 10
_TICK_S = FRAME_S / _TICKS_PER_FRAME
_TIMES = np.arange(-(HISTORY_FRAMES - 1) * _TICKS_PER_FRAME, round(FUTURE_S / _TICK_S) + 1) * _TICK_S
_FRAME_TIMES = _TIMES[::_TICKS_PER_FRAME]
_EPOCH_US = 1_600_000_000_000_000
_SIZES = {Kind.VEHICLE: (4.6, 1.9, 1.6), Kind.PEDESTRIAN: (0.6, 0.6, 1.75), Kind.TRAFFIC_CONE: (0.4, 0.4, 0.7)}


class Actor(NamedTuple):
    """Moves along a path. The scene starts at time 0."""

    path: Array
    start_m: float  # its arc length at time 0
    speeds: Sequence[tuple[float, float]] = ((0.0, 0.0),)  # time and speed, with straight lines between
    kind: Kind = Kind.VEHICLE
    size: tuple[float, float, float] | None = None  # length, width and height


def changing_lane(path: Array, start_m: float, end_m: float, left_m: float) -> Array:
    """A path that eases sideways between two arc lengths."""
    share = np.clip((path["arc"] - start_m) / (end_m - start_m), 0, 1)
    offset = left_m * (1 - np.cos(np.pi * share)) / 2
    return make_path(path["x"] - offset * np.sin(path["heading"]), path["y"] + offset * np.cos(path["heading"]))


def _motion(actor: Actor) -> Array:
    """x, y, heading, speed, 0, and acceleration forward and left, at each frame."""
    speeds = np.interp(_TIMES, *np.transpose(actor.speeds))
    arcs = (np.cumsum(speeds) - speeds / 2) * _TICK_S
    arcs += actor.start_m - np.interp(0.0, _TIMES, arcs)
    x, y, heading = (np.interp(arcs, actor.path["arc"], actor.path[field]) for field in ("x", "y", "heading"))
    forward, left = np.gradient(speeds, _TICK_S), speeds * np.gradient(heading, _TICK_S)
    return np.column_stack([x, y, heading, speeds, 0 * speeds, forward, left])[::_TICKS_PER_FRAME]


def scripted_scene(
    name: str,
    road_map: RoadMap,
    route: Sequence[int],
    ego: Actor,
    others: Sequence[Actor],
    lights: Callable[[float], dict[int, bool]] = lambda time: {},
) -> Scene:
    """`route` lists blocks. `lights` says, for a time, whether each signalled lane is red."""
    frames, now = len(_FRAME_TIMES), HISTORY_FRAMES - 1
    rows = np.zeros((frames, len(others)), DETECTION)
    for track, actor in enumerate(others):
        seen, (x, y, heading, speed, *_) = rows[:, track], _motion(actor).T
        seen["x"], seen["y"], seen["heading"], seen["track"], seen["kind"] = x, y, heading, track, actor.kind
        seen["vx"], seen["vy"] = to_frame(speed, 0.0, np.cos(heading), -np.sin(heading))
        seen["length"], seen["width"], seen["height"] = actor.size or _SIZES[actor.kind]
    track_ids = [f"{name}-{track}" for track in range(len(others))]
    detections = Detections(frozen(rows.ravel()), frozen(np.arange(frames + 1) * len(others)), track_ids)
    motion = _motion(ego)
    log = Log(
        name=name,
        source=f"the generated log {name}",
        map_name=road_map.name,
        tokens=[name if frame == now else f"{name}{frame - now:+}" for frame in range(frames)],
        times_us=frozen(_EPOCH_US + np.arange(frames) * round(FRAME_S * 1e6)),
        ego=frozen(ego_states(motion)),
        commands=[command_along(ego.path, pose) for pose in motion],
        routes=[[road_map.blocks[block].id for block in route]] * frames,
        lights=[[(road_map.lanes[lane].id, red) for lane, red in lights(time).items()] for time in _FRAME_TIMES],
        traffic_frames=frames,
        read_map=lambda: road_map,
        read_detections=lambda: detections,
        shots=lambda frame: {name: Shot(camera) for name, camera in NOMINAL_RIG.items()},
    )
    return Scene(log, now)
