"""Pictures of a replay: the camera strip, the view from above, and what has gone wrong so far."""

import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from simharness.agents.planners.baselines import PdmClosed
from simharness.agents.world import World
from simharness.cameras.birds_eye import birds_eye
from simharness.course import Course, Rules
from simharness.debugging.filming import SIZE, Film
from simharness.debugging.intentions import planned_poses
from simharness.debugging.replay import Replay
from simharness.episode import Episode
from simharness.runs.presentation import percent
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.errors import SettingError
from simharness.scenarios.files import replacing
from simharness.scenarios.kernels import Array
from simharness.scenarios.opening import PathLike
from simharness.scenarios.scene import Scene
from simharness.scenarios.vehicle import ego_poses

_PAPER, _INK, _FAINT, _RED, _AMBER = (20, 23, 29), (236, 239, 244), (140, 149, 163), (255, 107, 107), (255, 214, 0)
_MARGIN, _LINE, _LETTERS_PER_LINE = 24, 22, 54


@dataclass(frozen=True, eq=False)
class Drawing:
    """A notebook shows it."""

    pixels: Array = field(repr=False)  # uint8 RGB

    def _repr_png_(self) -> bytes:
        return cv2.imencode(".png", cv2.cvtColor(self.pixels, cv2.COLOR_RGB2BGR))[1].tobytes()

    def save(self, path: PathLike) -> None:
        """As PNG."""
        with replacing(Path(path)) as temporary:
            temporary.write_bytes(self._repr_png_())


def picture(scene: Scene | Replay, plan: Any = None, time: float = 0.0, traffic: str = "log") -> Drawing:
    """A scene with a plan, by default the reference planner's, or a run's `replay(token)`, `time` seconds in."""
    if isinstance(scene, Scene):
        course = Course(scene, Rules(traffic).for_scene(scene))
        scene = Replay.of(course, [PdmClosed()({}, Episode(course).world) if plan is None else plan])
    elif plan is not None:
        raise SettingError("A replay has its plans already. For another plan, give `replay.scene`.")
    if not 0 <= time <= (horizon := scene.course.rules.steps * STEP_S) + STEP_S / 2:
        raise SettingError(f"The time must be from 0 to {horizon:g} s, not {time}.")
    step = min(round(time / STEP_S), scene.course.rules.steps)
    return Drawing(draw(scene, Film(scene, "rendered" if step else "none"), step, scene.scores.as_dict()))


def draw(replay: Replay, film: Film, step: int, scores: dict[str, float]) -> Array:
    course = replay.course
    world = World(
        replay.scene, step, replay.rollout[step : step + 1], replay.episode.traffic.tracks, course.route, course.road
    )
    above = birds_eye(world, ego_poses(replay.rollout), planned_poses(replay, replay.decision_at(step)))
    board = np.full((len(above), SIZE[0] - above.shape[1], 3), _PAPER, np.uint8)
    _write_board(board, replay, step, scores, film.source)
    lower = np.hstack([above, board])
    return np.vstack([film.frame(step), lower]) if film.source else lower


def _write_board(board: Array, replay: Replay, step: int, scores: dict[str, float], source: str | None) -> None:
    def write(text: str, row: int, colour: tuple[int, int, int], size: float = 0.5, column: int = _MARGIN) -> None:
        text = text.replace("²", "2").replace("³", "3")  # the font is ASCII
        cv2.putText(board, text, (column, row), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)

    def column(at_step: float) -> int:
        return _MARGIN + round((board.shape[1] - 2 * _MARGIN) * max(at_step, 0) / replay.course.rules.steps)

    write(replay.scene.token, 42, _INK, 0.6)
    write(
        f"{step * STEP_S:.1f} s   {replay.rollout[step]['vx']:.1f} m/s   EPDMS {percent(scores['epdms'], 1)}",
        72,
        _INK,
        0.6,
    )
    cv2.line(board, (column(0), 94), (column(replay.course.rules.steps), 94), _FAINT, 2)
    row, last_row = 134, len(board) - _MARGIN
    for item in sorted(replay.scores.infractions(), key=lambda item: item.time or 0.0):
        if scores[item.metric] < 1:
            at_step = round((item.time or 0.0) / STEP_S)
            cv2.circle(board, (column(at_step), 94), 5, _RED, -1, cv2.LINE_AA)
            text = f"{item.metric.upper()} at {at_step * STEP_S:.1f} s: {item.message}"
            for line in textwrap.wrap(text, _LETTERS_PER_LINE)[: max((last_row - row) // _LINE, 0)]:
                write(line, row, _RED if at_step <= step else _FAINT)
                row += _LINE
            row += _LINE // 3
    cv2.line(board, (column(step), 84), (column(step), 104), _INK, 2)
    write("plan", last_row, _AMBER)
    write("tracked path", last_row, _INK, column=_MARGIN + 60)
    write(f"camera: {source or 'none'}{', at 0 s' * (source == 'recorded')}", last_row, _FAINT, column=_MARGIN + 200)
