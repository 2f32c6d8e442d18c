"""What is derived from photographs, kept while memory allows. No result depends on what is kept."""

from collections.abc import Callable, Hashable
from pathlib import Path

import cv2
import numpy as np

from simharness.cameras.images import decode
from simharness.cameras.reprojection.album import INWARD, Photo, Station
from simharness.cameras.reprojection.optics import eye_of, in_view
from simharness.cameras.reprojection.structure import Partner, features_of, recover_structure
from simharness.scenarios.kernels import Array, frozen
from simharness.scenarios.shelf import Shelf

_pictures, _studies = Shelf[Array](288), Shelf[Array](32)


def _kept(shelf: Shelf[Array], key: Hashable, make: Callable[[], Array]) -> Array:
    return shelf.get(key, lambda: frozen(make()), lambda array: array.nbytes)


def forget() -> None:
    """Free the memory."""
    _pictures.clear()
    _studies.clear()


def pixels_of(photo: Photo, halved: bool) -> Array:
    """uint32 [row, column], whose first three bytes are red, green and blue."""

    def read() -> Array:
        return cv2.cvtColor(decode(Path(photo.path), halved), cv2.COLOR_RGB2RGBA).view(np.uint32)[..., 0]

    return _kept(_pictures, (photo.path, photo.stamp, halved), read)


def structure_of(station: Station, camera: str) -> Array:
    """CELL [row, column]: the scenery in a photograph, from the frames before and after."""
    photo = station.photos[camera]
    others = [(photos[camera], move) for photos, move in station.partners if camera in photos]

    def recover() -> Array:
        partners = [Partner(_features(other), eye_of(other.window), move) for other, move in others]
        known = station.ground_z, station.boxes.take(in_view(station.boxes, eye_of(photo.window))), station.lanes
        return recover_structure(_features(photo), photo.window, *known, partners, camera in INWARD)

    return _kept(_studies, (photo, station.fingerprint, *((other, move.tobytes()) for other, move in others)), recover)


def _features(photo: Photo) -> Array:
    return _kept(_studies, (photo.path, photo.stamp), lambda: features_of(pixels_of(photo, halved=True)))
