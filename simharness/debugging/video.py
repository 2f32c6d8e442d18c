"""`simharness video`: a replay as a video or a GIF, in real time."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import cv2

from simharness.debugging.filming import Film
from simharness.debugging.pictures import draw
from simharness.debugging.run import Run
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.errors import RunError, SettingError
from simharness.scenarios.files import replacing
from simharness.scenarios.kernels import Array

_CODECS = {".mp4": "mp4v", ".webm": "VP80"}
_HELD_STEPS = 10  # the last picture stays for a second
_LONGEST_GIF_S = 30.0  # its frames are all held in memory


def write_video(run: Run, token: str, out: Path) -> tuple[str, ...]:
    """Returns the replay's notes."""
    if (suffix := out.suffix.lower()) not in (".gif", *_CODECS):
        raise SettingError(f"{out}: a video's name must end in .gif, {' or '.join(_CODECS)}.")
    if suffix == ".gif" and run.rules.steps * STEP_S > _LONGEST_GIF_S:
        raise SettingError(f"A GIF may last up to {_LONGEST_GIF_S:g} s. For this run, write {' or '.join(_CODECS)}.")
    if out.exists():
        raise RunError(f"{out} exists. Choose another --out.")
    replay, row = run.replay(token), run.row(token)
    film, last = Film(replay, run.settings["cameras"]), run.rules.steps
    frames = (cv2.cvtColor(draw(replay, film, step, row), cv2.COLOR_RGB2BGR) for step in range(last + 1))
    with tempfile.TemporaryDirectory() as folder:  # OpenCV goes by a name's ending, and reports no cause of failure
        draft = Path(folder, f"draft{suffix}")
        if not (_write_gif if suffix == ".gif" else _write_movie)(draft, frames):
            raise RunError(f"Cannot write {out}: this build of OpenCV does not encode {suffix}.")
        with replacing(out) as temporary:
            shutil.copyfile(draft, temporary)
    return replay.notes


def _write_gif(path: Path, frames: Iterable[Array]) -> bool:
    animation = cv2.Animation()
    animation.frames = list(frames)
    animation.durations = [round(STEP_S * 1e3) * n for n in [1] * (len(animation.frames) - 1) + [_HELD_STEPS]]
    return cv2.imwriteanimation(str(path), animation, [cv2.IMWRITE_GIF_QUALITY, 8, cv2.IMWRITE_GIF_DITHER, 3])


def _write_movie(path: Path, frames: Iterable[Array]) -> bool:
    writer = cv2.VideoWriter()
    for frame in frames:
        codec = cv2.VideoWriter.fourcc(*_CODECS[path.suffix])
        if not (writer.isOpened() or writer.open(str(path), codec, 1 / STEP_S, frame.shape[1::-1])):
            return False
        writer.write(frame)
    for _ in range(_HELD_STEPS - 1):
        writer.write(frame)
    writer.release()
    return True
