"""`simharness video`: a replay as a video or a GIF, in real time."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import cv2
from PIL import Image

from simharness.debugging.filming import Film
from simharness.debugging.pictures import draw
from simharness.debugging.run import Run
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.errors import RunError, SettingError
from simharness.scenarios.files import refuse_existing, replacing
from simharness.scenarios.kernels import Array

_CODECS = {".webm": "VP80", ".mp4": "mp4v"}
_HELD_STEPS = 10  # the last picture stays for a second
_LONGEST_GIF_S = 30.0  # its frames are all held in memory


def write_video(run: Run, token: str, out: Path) -> tuple[str, ...]:
    """Returns the replay's notes."""
    if (suffix := out.suffix.lower()) not in (".gif", *_CODECS):
        raise SettingError(f"{out}: a video's name must end in .gif, {' or '.join(_CODECS)}.")
    if suffix == ".gif" and run.rules.steps * STEP_S > _LONGEST_GIF_S:
        raise SettingError(f"A GIF may last up to {_LONGEST_GIF_S:g} s. For this run, write {' or '.join(_CODECS)}.")
    refuse_existing(out)
    replay, row = run.replay(token), run.row(token)
    film, last = Film(replay, run.settings["cameras"]), run.rules.steps
    frames = (draw(replay, film, step, row) for step in range(last + 1))
    with replacing(out) as temporary:
        if suffix == ".gif":
            _write_gif(temporary, frames)
            return replay.notes
        with tempfile.TemporaryDirectory() as folder:  # OpenCV goes by a name's ending, and reports no cause of failure
            if not _write_movie(draft := Path(folder, f"draft{suffix}"), frames):
                raise RunError(f"Cannot write {out}: this build of OpenCV does not encode {suffix}.")
            shutil.copyfile(draft, temporary)
    return replay.notes


def _write_gif(path: Path, frames: Iterable[Array]) -> None:
    """With Pillow, since the OpenCV that goes with NumPy 1 writes no GIF."""
    first, *rest = (Image.fromarray(frame).quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    durations = [round(STEP_S * 1e3) * steps for steps in [1] * len(rest) + [_HELD_STEPS]]
    first.save(path, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


def _write_movie(path: Path, frames: Iterable[Array]) -> bool:
    writer = cv2.VideoWriter()
    for picture in frames:
        frame = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
        if not (writer.isOpened() or _open_quietly(writer, path, frame)):
            return False
        writer.write(frame)
    for _ in range(_HELD_STEPS - 1):
        writer.write(frame)
    writer.release()
    return True


def _open_quietly(writer: cv2.VideoWriter, path: Path, frame: Array) -> bool:
    """OpenCV prints that WebM does not support its codec, whatever the log level, and then writes it well."""
    codec, errors = cv2.VideoWriter.fourcc(*_CODECS[path.suffix]), os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        return writer.open(str(path), codec, 1 / STEP_S, frame.shape[1::-1])
    finally:
        os.dup2(errors, 2)
        os.close(errors)
