"""Makes a picture from a setting: depth, mesh, choice of photographs, painting."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from simharness.cameras.images import resized, strip_of
from simharness.cameras.moment import Moment
from simharness.cameras.recorded import Recorded
from simharness.cameras.renderer import Picture
from simharness.cameras.reprojection.album import INWARD, Station
from simharness.cameras.reprojection.choice import Viewing, estimate_gains, find_needs, offer
from simharness.cameras.reprojection.darkroom import pixels_of, structure_of
from simharness.cameras.reprojection.holes import draw_holes
from simharness.cameras.reprojection.mesh import NO_PHOTO, Mesh, build_mesh
from simharness.cameras.reprojection.optics import eye_of, in_view
from simharness.cameras.reprojection.painting import paint, share_out
from simharness.cameras.reprojection.setting import Setting, setting_of
from simharness.cameras.reprojection.structure import unknown_structure
from simharness.cameras.reprojection.walls import walls_in
from simharness.cameras.windows import Window, strip_windows, whole_window
from simharness.scenarios.errors import DataError
from simharness.scenarios.kernels import Array
from simharness.scenarios.rig import IMAGE_HEIGHT
from simharness.scenarios.strip import Panel

TRUSTED_FILLED = 0.15
_MOST_SPARE_PHOTOS, _MOST_NEEDS, _FRAMES_AT_HAND = 4, 2500, 2
# A spare photograph is read if it mends this share of the picture. Those of other cameras are seldom at hand.
_LEAST_GAIN, _LEAST_GAIN_OF_OTHERS = 0.006, 0.015

Prepared = Setting | Mapping[str, Path]  # the files, where the log shows this very moment
_Key = tuple[int, str]  # a photograph's station and camera


class Reprojected:
    needs_images = True

    def prepare(self, moment: Moment) -> Prepared:
        if moment.is_logged:
            try:
                return Recorded().prepare(moment)
            except DataError:
                if moment.step <= 0:  # later frames may be absent, as in navtrain
                    raise
        return setting_of(moment)

    def strip(self, prepared: Prepared, panels: Sequence[Panel], size: tuple[int, int]) -> Picture:
        if not isinstance(prepared, Setting):
            parts = [self.image(prepared, panel.camera) for panel in panels]
            return parts[0]._replace(image=strip_of([part.image for part in parts], panels, size))
        picture = _reproject(prepared, [panel.camera for panel in panels], strip_windows(prepared.rig, panels))
        return picture._replace(image=resized(picture.image, size))

    def image(self, prepared: Prepared, camera: str) -> Picture:
        if not isinstance(prepared, Setting):
            return Recorded().image(prepared, camera)
        return _reproject(prepared, [camera], [whole_window(prepared.rig[camera])])


def _reproject(setting: Setting, names: Sequence[str], windows: Sequence[Window]) -> Picture:
    main = list(zip(setting.stations[: setting.main_stations], setting.moves[:, 0]))
    views = [[(station, move, _facing(station, move, window)) for station, move in main] for window in windows]
    walls = [walls_in(window, own) for window, own in zip(windows, views)]
    nearest = setting.stations[0]
    mesh = build_mesh(windows, walls, nearest.ground_z, setting.boxes, may_hide=bool(nearest.partners))

    photos = sorted({(index, camera) for own in views for index, view in enumerate(own) for camera in view[2]})
    for number, key in enumerate(photos):
        _offer(setting, names, mesh, number, key)
    for _ in range(_MOST_SPARE_PHOTOS):
        if not (spare := _best_spare(setting, names, mesh, photos)):
            break
        _offer(setting, names, mesh, len(photos), spare)
        photos.append(spare)

    parts, used = np.zeros(len(mesh.nodes), np.int8), np.zeros((len(photos) + 1, len(mesh.layers)), np.bool_)
    filled = share_out(mesh, parts, used) / mesh.owners.size
    canvas = np.zeros(mesh.owners.shape, np.uint32)
    for number, (index, camera) in enumerate(photos):
        if used[number].any():
            photo = setting.stations[index].photos[camera]
            pixels = pixels_of(photo, halved=windows[0].height < IMAGE_HEIGHT)
            paint(mesh, parts, used[number], number, eye_of(photo.window), setting.moves[index], pixels, canvas)
    draw_holes(mesh, used[NO_PHOTO], setting.colours, canvas)
    for name, window in zip(names, windows):
        _show_body(nearest, name, window, canvas)
    image = cv2.cvtColor(canvas[: windows[0].height, :, None].view(np.uint8), cv2.COLOR_RGBA2RGB)
    doubt = setting.doubt or f"{filled:.0%} of a picture was filled in" * (filled > TRUSTED_FILLED)
    return Picture(image, filled, doubt, setting.distance_m)


def _show_body(station: Station, camera: str, window: Window, canvas: Array) -> None:
    """The vehicle's own bodywork goes wherever the camera goes."""
    if camera not in station.photos or not (is_body := structure_of(station, camera)["is_body"]).any():
        return
    pixels = pixels_of(station.photos[camera], halved=window.height < IMAGE_HEIGHT)
    (height, width), side = pixels.shape, pixels.shape[1] // is_body.shape[1]
    top, left = (height - window.height) // 2, (width - window.width) // 2
    first = int(is_body.any(axis=1).argmax()) * side
    mask = is_body[first // side :].repeat(side, axis=0).repeat(side, axis=1)
    rows, columns = max(top + window.height - first, 0), slice(left, left + window.width)
    wanted = canvas[first - top :, window.column :][:rows, : window.width]
    np.copyto(wanted, pixels[first : first + rows, columns], where=mask[:rows, columns])


def _facing(station: Station, move: Array, window: Window) -> list[str]:
    """The station's camera that looks most nearly the window's way, and its neighbour."""
    forward = move[:, :3] @ eye_of(window)["axes"][2]
    best = max(station.photos, key=lambda name: np.dot(station.photos[name].window.camera.rotation[2::3], forward))
    return [name for name in (best, INWARD.get(best, "")) if name in station.photos]


def _offer(setting: Setting, names: Sequence[str], mesh: Mesh, number: int, key: _Key) -> None:
    index, camera = key
    station = setting.stations[index]
    eye = eye_of(station.photos[camera].window)
    seen = in_view(station.boxes, eye)
    viewing = Viewing(
        setting.moves[index], station.boxes.take(seen), setting.stayed[index][seen], setting.handicaps[index]
    )
    # Depth takes two more images, which an episode reads anyway only for its own cameras and nearby frames.
    is_at_hand = camera in names and abs(station.frame - setting.stations[0].frame) <= _FRAMES_AT_HAND
    has_depth = index < setting.main_stations or is_at_hand
    cells = structure_of(station, camera) if has_depth else unknown_structure(camera in INWARD)
    offer(mesh, setting.boxes, number, eye, np.array(names) == camera, viewing, cells)


def _best_spare(setting: Setting, names: Sequence[str], mesh: Mesh, photos: Sequence[_Key]) -> _Key | None:
    needs = np.empty((_MOST_NEEDS, 3), np.int64)
    needs = needs[: find_needs(mesh, setting.boxes, needs)]
    best, best_worth = None, 1.0
    for index, station in enumerate(setting.stations):
        gains = np.zeros(len(station.photos))
        viewing = Viewing(setting.moves[index], station.boxes, setting.stayed[index], setting.handicaps[index])
        estimate_gains(mesh, setting.boxes, needs, station.eyes, viewing, gains)
        for camera, gain in zip(station.photos, (gains / mesh.owners.size).tolist()):
            worth = gain / (_LEAST_GAIN if camera in names else _LEAST_GAIN_OF_OTHERS)
            if worth > best_worth and (index, camera) not in photos:
                best, best_worth = (index, camera), worth
    return best
