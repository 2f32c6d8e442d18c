"""All that it takes to reproject one moment, in a form that can be sent to another process."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from simharness.cameras.moment import Moment
from simharness.cameras.reprojection.album import Album, Station, local_poses
from simharness.cameras.reprojection.optics import boxes_of
from simharness.scenarios import appearance
from simharness.scenarios.clock import FRAME_S, STEPS_PER_FRAME
from simharness.scenarios.errors import DataError
from simharness.scenarios.geometry import to_frame, to_local, wrap_angle
from simharness.scenarios.kernels import Array
from simharness.scenarios.rig import Camera

# A frame from another time, with another heading or with other lights counts as this much farther away.
_METRES_PER_S, _METRES_PER_RAD, _OTHER_LIGHTS_M = 0.1, 2.0, 4.0
_LIGHTS_AHEAD_M = 60.0
_RIVAL_FRAMES = 8
_SPARE_FRAMES = (1, -1, 2, -2, 3, -3, 5, -5, 8, -8, 13, -13)  # from the nearest, for holes and for objects
_NEGLIGIBLE = 2.5  # times as far as the nearest
_SEEN_M = 150.0
_UNMOVED_M = 0.3
TRUSTED_SIDEWAYS_M, TRUSTED_ALONG_M, TRUSTED_TURN_RAD = 2.0, 5.0, math.radians(20)
TRUSTED_STILL_M = 1.0


class Setting(NamedTuple):
    """Positions are in the simulated vehicle's frame. Surface 0 is the scenery, and surface i + 1 is box i."""

    rig: Mapping[str, Camera]
    boxes: Array  # BOX, far to near
    colours: Array  # [box, rgb], for what no photograph shows
    stations: Sequence[Station]  # the nearest first
    main_stations: int  # how many of the first are always used
    handicaps: Array  # [station], in metres
    moves: Array  # [station, surface, 3, 4]: to where a surface's points were in the station's frame; NaN if absent
    stayed: Sequence[Array]  # for each station's boxes, whether the simulation has them in the same place
    distance_m: float
    doubt: str


def setting_of(moment: Moment) -> Setting:
    if "album" not in moment.memory:
        moment.memory["album"] = Album(moment.scene.log)
    album: Album = moment.memory["album"]
    frames, main, handicaps, has_other_lights = _choose_frames(moment, album)
    stations = [album.station(frame) for frame in frames]
    scenery = np.linalg.inv([station.pose for station in stations]) @ album.vehicle_at(moment.pose)

    poses, objects = local_poses(moment.states, moment.pose), moment.objects
    outside = np.abs(to_frame(poses[:, 0], poses[:, 1], np.cos(poses[:, 2]), np.sin(poses[:, 2])))
    # By the nearest point, since a small object beside a bus is nearer than the bus's centre may suggest.
    distances = np.hypot(*np.maximum(outside - np.array([objects["length"], objects["width"]]) / 2, 0.0))
    order = np.argsort(-distances)[np.count_nonzero(distances > _SEEN_M) :]
    objects = objects.take(order)
    boxes = boxes_of(objects, poses[order], stations[0].ground_z + objects["height"] / 2)
    moves, stayed = _follow_boxes(boxes, stations, scenery)
    colours = [appearance.object_colour(*pair) for pair in zip(objects["kind"].tolist(), objects["track"].tolist())]

    offset = to_local(moment.pose, album.poses[frames[0]])
    return Setting(
        {name: moment.camera(name) for name in moment.cameras},
        boxes,
        np.array(colours, np.float32).reshape(-1, 3),
        stations,
        main,
        handicaps,
        moves,
        stayed,
        math.hypot(offset[0], offset[1]),
        _doubt(offset, bool(stations[0].partners), has_other_lights),
    )


def _choose_frames(moment: Moment, album: Album) -> tuple[list[int], int, Array, bool]:
    """The frames, how many are main ones, their handicaps, and whether the first shows other lights."""
    offsets = to_local(album.poses, moment.pose)
    now = moment.scene.frame + moment.step / STEPS_PER_FRAME
    handicaps = _METRES_PER_S * FRAME_S * np.abs(np.arange(len(offsets)) - now)
    costs = np.hypot(offsets[:, 0], offsets[:, 1]) + _METRES_PER_RAD * np.abs(wrap_angle(offsets[:, 2])) + handicaps
    rivals = []
    for frame in filter(album.photos, np.argsort(costs, kind="stable").tolist()):
        rivals.append(frame)
        if len(rivals) == _RIVAL_FRAMES:
            break
    if not rivals:
        raise DataError(f"{moment.scene.log.source}: the log has no images to reproject.")
    lights = _lights_ahead(moment)
    stale = [
        f for f in rivals if any(lights.get(lane, red) != red for lane, red in moment.scene.log.lights_at(f).items())
    ]
    costs[stale] += _OTHER_LIGHTS_M
    handicaps[stale] += _OTHER_LIGHTS_M
    first, *others = sorted(rivals, key=costs.__getitem__)
    # A frame from behind sees all that lies ahead, so it is wanted even where the nearest is much nearer.
    is_ahead = offsets[:, 0] > 0
    opposite = [frame for frame in others if is_ahead[frame] != is_ahead[first]][:1]
    main = [first, *(frame for frame in opposite if is_ahead[first] or costs[frame] < _NEGLIGIBLE * costs[first])]
    spare = filter(album.photos, (*opposite, moment.frame, *(first + ahead for ahead in _SPARE_FRAMES)))
    frames = list(dict.fromkeys([*main, *spare]))
    return frames, len(main), handicaps[frames], first in stale


def _lights_ahead(moment: Moment) -> dict[int, bool]:
    """The route's, as `Moment.lights`."""
    lights = {lane: red for lane, red in moment.lights.items() if lane in moment.episode.course.route.lanes}
    starts = [moment.scene.map.baseline(lane)[0] for lane in lights]
    offsets = to_local(np.reshape([(start["x"], start["y"], 0.0) for start in starts], (-1, 3)), moment.pose)
    return {
        lane: lights[lane] for lane, (x, y, _) in zip(lights, offsets) if x > 0 and math.hypot(x, y) < _LIGHTS_AHEAD_M
    }


def _follow_boxes(boxes: Array, stations: Sequence[Station], scenery: Array) -> tuple[Array, list[Array]]:
    """`Setting.moves` and `Setting.stayed`. Each box also gets the height that it had where it was logged nearest."""
    counts = [len(station.boxes) for station in stations]
    logged, at = np.concatenate([station.boxes for station in stations]), np.repeat(np.arange(len(counts)), counts)
    rows, own = np.nonzero(logged["track"][:, None] == boxes["track"])
    then, at = logged.take(rows), at[rows]
    centres = np.column_stack([then[name] for name in "xyz"])
    places = np.einsum("nji,nj->ni", scenery[at, :3, :3], centres - scenery[at, :3, 3])
    apart = np.hypot(places[:, 0] - boxes["x"][own], places[:, 1] - boxes["y"][own])
    last_is_nearest = np.argsort(-(apart + 0.01 * at), kind="stable")
    boxes["z"][own[last_is_nearest]] = places[last_is_nearest, 2]

    now = boxes.take(own)
    cos, sin = to_frame(then["cos"], then["sin"], now["cos"], now["sin"])
    x, y = to_frame(now["x"], now["y"], cos, -sin)
    zero = np.zeros(len(rows))
    moves = np.full((len(stations), len(boxes) + 1, 3, 4), np.nan)
    moves[:, 0] = scenery[:, :3]
    matrices = (
        (cos, -sin, zero, then["x"] - x),
        (sin, cos, zero, then["y"] - y),
        (zero, zero, zero + 1, then["z"] - now["z"]),
    )
    moves[at, own + 1] = np.moveaxis(np.array(matrices), 2, 0)
    stayed = np.zeros(len(logged), np.bool_)
    stayed[rows] = apart < _UNMOVED_M
    return moves, np.split(stayed, np.cumsum(counts)[:-1])


def _doubt(offset: Array, has_depth: bool, has_other_lights: bool) -> str:
    along, sideways, turn = np.abs(offset).round(3)
    apart = math.hypot(along, sideways)
    doubts = {
        f"{sideways:.1f} m beside the nearest recording": sideways > TRUSTED_SIDEWAYS_M,
        f"{along:.1f} m along the road from the nearest recording": along > TRUSTED_ALONG_M,
        f"turned {math.degrees(turn):.0f} degrees from the nearest recording": turn > TRUSTED_TURN_RAD,
        f"{apart:.1f} m from a log that hardly moves, and so gives no depth": apart > TRUSTED_STILL_M and not has_depth,
        "a traffic light ahead was recorded in another state": has_other_lights,
    }
    return next((doubt for doubt, applies in doubts.items() if applies), "")
