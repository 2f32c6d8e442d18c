"""`recorded` cameras: the data set's own images."""

from collections.abc import Mapping
from pathlib import Path

from simharness.cameras.images import decode
from simharness.cameras.moment import Moment
from simharness.cameras.renderer import Picture
from simharness.cameras.sources import USE_RENDERED
from simharness.scenarios.errors import DataError


class Recorded:
    needs_images = True

    def prepare(self, moment: Moment) -> Mapping[str, Path]:
        scene = moment.scene
        try:
            return {name: scene.image(name, scene.frame - moment.frame) for name in moment.cameras}
        except DataError as error:
            raise DataError(f"{error} {USE_RENDERED}") from error

    def image(self, paths: Mapping[str, Path], camera: str) -> Picture:
        return Picture(decode(paths[camera]), distance_m=0.0, source="recorded")
