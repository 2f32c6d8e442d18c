"""Drives scenes with a policy. Whatever goes wrong in a scene costs only that scene."""

import contextlib
import functools
import math
import traceback
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from simharness.agents.plugins.hosting import Answer, Outcome, PlanRequest, Traits
from simharness.agents.policy import NO_SENSORS, Observation
from simharness.cameras.sensing import FrameReport, Sensing
from simharness.cameras.sources import NO_SOURCE, Source
from simharness.course import Course, Rules
from simharness.episode import Episode, first_observation
from simharness.scenarios.errors import SimharnessError
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import Scene
from simharness.scores import Scores
from simharness.scoring import score_episode

STORED_PLANS = Traits(NO_SENSORS, privileged=False, needs_human=False, batch_size=1, files=frozenset())


class Job(NamedTuple):
    """What is the same for all scenes."""

    rules: Rules
    cameras: Source = NO_SOURCE
    traits: Traits = STORED_PLANS
    pdms: bool = False


class Drive:
    def __init__(self, job: Job, scene: Scene) -> None:
        self.scene, self.rules = scene, job.rules.for_scene(scene)
        self.plans: list[Array] = []
        self.frames: list[FrameReport] = []
        self.error: str | None = None
        self.is_scored = scene.future_steps > 0  # a hidden split is only planned for
        self._job = job
        # It must not refer to `self`: a cycle would keep whole logs in memory until the next full collection.
        self._episode = functools.cache(lambda: Episode(Course(scene, job.rules.for_scene(scene))))

    @property
    def episode(self) -> Episode:
        return self._episode()

    @functools.cached_property
    def _sensing(self) -> Sensing:
        return Sensing(self._job.traits.sensors, self._job.cameras, self.scene, self._episode)

    def observe(self, prepared: Collection[tuple[str, int]]) -> Observation | None:
        if self.error is None:
            with self._blamed_on_scene():
                if self.plans or self._job.traits.privileged:
                    return self._sensing.sense(self.episode.observation(), self.episode.world.step, prepared)
                return self._sensing.sense(first_observation(self.scene), 0, prepared)
        return None

    def note_frame(self, views_read: Collection[tuple[str, int]]) -> None:
        with self._blamed_on_scene():
            if report := self._sensing.report(views_read):
                self.frames.append(report)

    def follow(self, outcome: Outcome) -> None:
        if isinstance(outcome, str):
            self.error = outcome
            return
        self.plans.append(outcome)
        if self.is_scored:
            with self._blamed_on_scene():
                self.episode.advance(outcome)

    def scores(self) -> Scores | None:
        if self.error is None and self.is_scored:
            with self._blamed_on_scene():
                return score_episode(self.episode)
        return None

    @contextlib.contextmanager
    def _blamed_on_scene(self) -> Iterator[None]:
        try:
            yield
        except SimharnessError as error:
            self.error = f"{type(error).__name__}: {error}"
        except Exception:  # data that no check foresaw must not end a long run
            self.error = traceback.format_exc()


def drive_together(
    job: Job, drives: list[Drive], ask: Callable[[PlanRequest], Answer], views_read: set[tuple[str, int]]
) -> str | None:
    """Returns the error of a batch whose scenes succeeded alone.

    `views_read` are those that the policy read last time. They are prepared here, so that it need not wait.
    """
    decisions, batch_error = math.ceil(job.rules.steps / job.rules.steps_per_decision), None
    for decision in range(decisions):
        asking = [(drive, obs) for drive in drives if (obs := drive.observe(views_read)) is not None]
        if not asking:
            break
        worlds = [drive.episode.world for drive, _ in asking] if job.traits.privileged else None
        is_continued = decision + 1 < decisions and job.traits.batch_size == 1
        answer = ask(PlanRequest([obs for _, obs in asking], worlds, decision == 0, is_continued))
        views_read.clear()
        views_read.update(answer.views_read)
        for (drive, _), outcome in zip(asking, answer.outcomes):
            drive.note_frame(views_read)
            drive.follow(outcome)
        batch_error = batch_error or answer.batch_error
    return batch_error
