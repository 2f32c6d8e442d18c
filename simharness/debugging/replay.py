"""A finished episode with its scores, and the drives that it is measured against."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from simharness.agents.planners.baselines import Human, PdmClosed
from simharness.course import Course
from simharness.episode import Episode
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import Scene
from simharness.scores import Scores
from simharness.scoring import drive, score_episode


@dataclass(frozen=True, eq=False)
class Replay:
    episode: Episode
    scores: Scores
    notes: tuple[str, ...] = ()  # doubts about whether this is what the run saw

    @classmethod
    def of(cls, course: Course, plans: Iterable[Array]) -> "Replay":
        """`plans` has one for each decision."""
        episode = Episode(course)
        for plan in plans:
            episode.advance(plan)
        return cls(episode, score_episode(episode))

    @property
    def course(self) -> Course:
        return self.episode.course

    @property
    def scene(self) -> Scene:
        return self.course.scene

    @property
    def rollout(self) -> Array:
        """EGO_STATE [step]."""
        return self.episode.rollout[0]

    @property
    def decision_steps(self) -> range:
        return range(0, self.course.rules.steps, self.course.rules.steps_per_decision)

    def decision_at(self, step: int) -> int:
        """The number of the plan that the ego follows from a step on."""
        return min(step // self.course.rules.steps_per_decision, len(self.episode.plans) - 1)

    @cached_property
    def human(self) -> Scores | None:
        """The logged driver, tracked as the human filter tracks it."""
        return None if self.scene.synthetic else score_episode(drive(self.course, Human()))

    @cached_property
    def reference(self) -> Array:
        """EGO_STATE [step] of the drive that EP is measured against."""
        course = self.course
        return (drive(course, PdmClosed()).rollout if course.rules.closed_loop else course.reference)[0]
