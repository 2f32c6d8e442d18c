"""What is derived from photographs, kept while memory allows. No result depends on what is kept."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from pathlib import Path

import cv2
import numpy as np

from simharness.cameras.images import decode
from simharness.cameras.reprojection.album import INWARD, Photo, Station
from simharness.cameras.reprojection.optics import eye_of, in_view
from simharness.cameras.reprojection.structure import Partner, features_of, recover_structure
from simharness.scenarios.kernels import Array, frozen


class _Shelf:
    """Arrays by key. The least recently used make room."""

    def __init__(self, megabytes: int) -> None:
        self._arrays: OrderedDict[Hashable, Array] = OrderedDict()
        self._room = megabytes * 2**20
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Array]) -> Array:
        with self._lock:
            if key in self._arrays:
                self._arrays.move_to_end(key)
                return self._arrays[key]
        array = frozen(make())
        with self._lock:
            self._room -= array.nbytes * (key not in self._arrays)
            self._arrays[key] = array
            while self._room < 0:
                self._room += self._arrays.popitem(last=False)[1].nbytes
        return array

    def clear(self) -> None:
        with self._lock:
            self._room += sum(array.nbytes for array in self._arrays.values())
            self._arrays.clear()


_pictures, _studies = _Shelf(288), _Shelf(32)


def forget() -> None:
    """Free the memory."""
    _pictures.clear()
    _studies.clear()


def pixels_of(photo: Photo, halved: bool) -> Array:
    """uint32 [row, column], whose first three bytes are red, green and blue."""

    def read() -> Array:
        return cv2.cvtColor(decode(Path(photo.path), halved), cv2.COLOR_RGB2RGBA).view(np.uint32)[..., 0]

    return _pictures.get((photo.path, photo.stamp, halved), read)


def structure_of(station: Station, camera: str) -> Array:
    """CELL [row, column]: the scenery in a photograph, from the frames before and after."""
    photo = station.photos[camera]
    others = [(photos[camera], move) for photos, move in station.partners if camera in photos]

    def recover() -> Array:
        partners = [Partner(_features(other), eye_of(other.window), move) for other, move in others]
        known = station.ground_z, station.boxes.take(in_view(station.boxes, eye_of(photo.window))), station.lanes
        return recover_structure(_features(photo), photo.window, *known, partners, camera in INWARD)

    return _studies.get((photo, station.fingerprint, *((other, move.tobytes()) for other, move in others)), recover)


def _features(photo: Photo) -> Array:
    return _studies.get((photo.path, photo.stamp), lambda: features_of(pixels_of(photo, halved=True)))
