import itertools

import cv2
import numpy as np
import pytest
from helpers import straight
from situations import on_avenue

from simharness.course import Course, Rules
from simharness.debugging.filming import Film
from simharness.debugging.pictures import picture
from simharness.debugging.replay import Replay
from simharness.debugging.run import open_run
from simharness.scenarios.errors import RunError, SettingError


def test_the_plan_is_drawn_on_the_side_that_it_goes_to():
    def middle_of_plan(left):
        frame = Film(Replay.of(Course(on_avenue(), Rules()), [straight(8, left)]), "rendered").frame(0).astype(int)
        rows, columns = np.nonzero(frame[..., 0] - frame[..., 2] > 80)
        assert rows.min() > 128  # on the ground
        return columns.mean()

    assert middle_of_plan(3.0) + 50 < middle_of_plan(0.0) == pytest.approx(512, abs=3)


def test_a_notebook_gets_a_png(demo, runs):
    for shown in picture(demo["curve"]), picture(open_run(runs / "closed-loop").replay("curve"), time=3):
        decoded = cv2.imdecode(np.frombuffer(shown._repr_png_(), np.uint8), cv2.IMREAD_COLOR_RGB)
        assert np.array_equal(decoded, shown.pixels) and decoded.std() > 30
    with pytest.raises(SettingError, match="from 0 to 4 s"):
        picture(demo["curve"], time=9)


@pytest.mark.parametrize("suffix", [".webm", ".mp4", ".gif"])
def test_a_video_shows_every_step(tmp_path, command, capfd, suffix):
    command("eval", "--policy", "constant-velocity", "--closed-loop", "--horizon", 1, "--limit", 1, "--out", tmp_path)
    command("video", tmp_path, "curve", "--out", out := tmp_path / f"curve{suffix}")
    assert "FFMPEG" not in capfd.readouterr().err
    video = cv2.VideoCapture(str(out))
    frames = [video.read()[1] for _ in range(11)]
    assert frames[-1].shape == (768, 1024, 3)
    assert all(cv2.absdiff(a, b).mean() > 0.1 for a, b in itertools.pairwise(frames))
    with pytest.raises(RunError, match="exists"):
        command("video", tmp_path, "curve", "--out", out)
