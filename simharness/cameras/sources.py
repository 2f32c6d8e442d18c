"""Chooses where a policy's frames come from, and adds them to its observation."""

from collections.abc import Callable

from simharness.agents.policy import Observation, World
from simharness.scenarios.errors import DataError, SettingError
from simharness.scenarios.scene import Scene

SOURCES = ("recorded", "rendered", "none")
USE_RENDERED = 'To draw the frames instead, use --cameras rendered (in Python, cameras="rendered").'


def choose_source(asked: str | None, generated: bool, closed_loop: bool) -> str:
    """Drawn frames are the default only for generated scenes: they never stand in for photographs unasked."""
    if asked is not None and asked not in SOURCES:
        raise SettingError(f"There is no camera source {asked!r}. Choose from: {', '.join(SOURCES)}.")
    source = asked or ("rendered" if generated else "recorded")
    if source == "recorded" and closed_loop:
        raise SettingError(
            "There are no images for a closed loop: recordings show only the logged poses. "
            'Use --cameras rendered to draw the frames, or --cameras none (in Python, cameras="rendered" or "none").'
        )
    return source


def with_cameras(obs: Observation, source: str, scene: Scene, world: Callable[[], World]) -> Observation:
    # Imported here, so that a policy without a camera does not even load OpenCV.
    if source == "recorded":
        from simharness.cameras.recorded import recorded_strip

        try:
            return {"camera": recorded_strip(scene), **obs}
        except DataError as error:
            raise DataError(f"{error} {USE_RENDERED}") from error
    if source == "rendered":
        from simharness.cameras.rendered import rendered_strip

        return {"camera": rendered_strip(world()), **obs}
    return obs
