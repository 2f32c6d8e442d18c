"""Chooses and loads a renderer, and holds it to its contract."""

import contextlib
import functools
import inspect
import pickle
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simharness.agents.plugins.fingerprints import noting_files
from simharness.agents.plugins.loading import PlugInKind, absolute_name, find_plug_in, users_traceback
from simharness.agents.policy import Sensors, View
from simharness.cameras.moment import Moment
from simharness.cameras.renderer import Picture, Renderer
from simharness.scenarios.errors import SettingError, SimharnessError
from simharness.scenarios.scene_set import file_stamp
from simharness.scenarios.strip import Panel

BUILT_IN = {
    "recorded": "simharness.cameras.recorded:Recorded",
    "reprojected": "simharness.cameras.reprojection.renderer:Reprojected",
    "rendered": "simharness.cameras.rendered:Rendered",
}
_RENDERERS = PlugInKind("camera source", "simharness.renderers", {**BUILT_IN, "none": ""}, SettingError)
USE_RENDERED = 'To draw the frames instead, use --cameras rendered (in Python, cameras="rendered").'


class RendererError(SimharnessError):
    """A user's renderer failed, or returned something that is no picture."""


def choose_source(
    asked: Any, sensors: Sensors, generated: bool, closed_loop: bool, arguments: Mapping[str, Any] | None = None
) -> "Source":
    """Drawn frames are the default only for generated scenes: they never stand in for photographs unasked."""
    if asked is None:
        asked = "rendered" if generated else "reprojected" if closed_loop else "recorded"
    source = Source(absolute_name(asked, _RENDERERS) if isinstance(asked, str) else asked, arguments)
    if arguments and source.name in _RENDERERS.built_in:
        raise SettingError(f"The camera source {source.name} takes no arguments. They are for your own renderer.")
    if not sensors.has_images:
        return NO_SOURCE
    if source.name == "recorded" and closed_loop:
        raise SettingError(
            "Recordings show only the logged poses, so they cannot serve a closed loop. "
            'Use --cameras reprojected or --cameras rendered (in Python, cameras="reprojected" or "rendered").'
        )
    return source


class Source:
    """A renderer by its absolute name, or in this process also the function, class or object itself.

    It is loaded at first use, once in each process.
    """

    def __init__(self, renderer: Any, arguments: Mapping[str, Any] | None = None) -> None:
        self._given, self.arguments = renderer, dict(arguments or {})
        self.name: str = (
            renderer if isinstance(renderer, str) else getattr(renderer, "__name__", type(renderer).__name__)
        )
        self.is_none = self.name == "none"
        self.files: set[str] = set()  # the user's code that was imported

    def __reduce__(self) -> tuple[Any, ...]:
        stamp = file_stamp(Path(self.name.rpartition(":")[0]))
        return _received, (pickle.dumps((self._given, self.arguments)), stamp)

    @property
    def needs_images(self) -> bool:
        return not self.is_none and bool(getattr(self._found, "needs_images", Renderer.needs_images))

    @property
    def is_lazy(self) -> bool:
        return self._member("prepare") is not None

    def load(self) -> None:
        if not self.is_none:
            _ = self._renderer

    def prepare(self, moment: Moment) -> Any:
        prepare = self._member("prepare")
        with self._blamed(RendererError, "failed"):
            return prepare(moment) if prepare else moment

    def image(self, prepared: Any, camera: str) -> Picture:
        image = self._member("image") or self._renderer
        with self._blamed(RendererError, f"failed for {camera}"):
            return self._checked(image(prepared, camera), View.shape)

    def strip(self, prepared: Any, panels: Sequence[Panel], size: tuple[int, int]) -> Picture:
        if strip := self._member("strip"):
            with self._blamed(RendererError, "failed"):
                return self._checked(strip(prepared, panels, size), (size[1], size[0], 3))
        from simharness.cameras.images import strip_of  # here, so that a policy without a camera does not load OpenCV

        parts = [self.image(prepared, panel.camera) for panel in panels]
        return combined(parts)._replace(image=strip_of([part.image for part in parts], panels, size))

    @functools.cached_property
    def _found(self) -> Any:
        if not isinstance(self._given, str):
            return self._given
        watching = contextlib.nullcontext() if self.name in BUILT_IN else noting_files(self.files)
        with self._blamed(SettingError, "cannot be loaded"), watching:
            return find_plug_in(self._given, _RENDERERS)

    @functools.cached_property
    def _renderer(self) -> Any:
        renderer = self._found
        with self._blamed(SettingError, "cannot be loaded"):
            if inspect.isclass(renderer):
                renderer = renderer(**self.arguments)
            elif self.arguments:  # a function gets them at each call
                inspect.signature(renderer).bind_partial(**self.arguments)
                renderer = functools.partial(renderer, **self.arguments)
        if not callable(getattr(renderer, "image", renderer)):
            raise SettingError(f"The renderer {self.name} is not a function, and has no image(self, moment, camera).")
        return renderer

    def _member(self, name: str) -> Any:
        return getattr(self._renderer, name, None)

    @contextlib.contextmanager
    def _blamed(self, kind: type[SimharnessError], what: str) -> Iterator[None]:
        try:
            yield
        except SimharnessError:
            raise
        except (Exception, SystemExit) as error:
            if self.name in BUILT_IN:
                raise
            raise kind(f"The renderer {self.name} {what}:\n{users_traceback(error)}") from error

    def _checked(self, result: Any, shape: tuple[int, ...]) -> Picture:
        image, filled, doubt, distance, source = result if isinstance(result, Picture) else Picture(result)
        if not (isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape == shape):
            given = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
            raise RendererError(f"The renderer {self.name} must return a NumPy array of uint8 {shape}, not {given}.")
        if not (0 <= filled <= 1 and (distance is None or 0 <= distance < np.inf)):
            raise RendererError(
                f"The renderer {self.name} must give `filled` from 0 to 1 and a finite `distance_m` from 0, "
                f"not {filled} and {distance}."
            )
        if self.name not in BUILT_IN:
            image = image.copy()  # it may draw the next one into the same memory
        distance = None if distance is None else float(distance)
        return Picture(image, float(filled), str(doubt or ""), distance, str(source or self.name))


NO_SOURCE = Source("none")


def combined(pictures: Sequence[Picture]) -> Picture:
    """What holds for several pictures of one moment."""
    distances = [picture.distance_m for picture in pictures if picture.distance_m is not None]
    return pictures[0]._replace(
        filled=sum(picture.filled for picture in pictures) / len(pictures),
        doubt=next((picture.doubt for picture in pictures if picture.doubt), ""),
        distance_m=max(distances, default=None),
    )


@functools.lru_cache(maxsize=1)
def _received(pickled: bytes, _file_stamp: tuple[int, int]) -> Source:
    """Every unit of work brings its source along, and all share one renderer."""
    return Source(*pickle.loads(pickled))
