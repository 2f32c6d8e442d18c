"""Which of the scenes that were found a run takes, and why it leaves out the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from simharness.agents.plugins.plan_checks import checked_plan
from simharness.runs.presentation import GIVE_GROUPS
from simharness.runs.survey import Located, Survey
from simharness.scenarios.errors import DataError, PlanError, SettingError
from simharness.scenarios.kernels import Array
from simharness.scenarios.navsim.submissions import Submission
from simharness.scenarios.scene_set import SceneSet
from simharness.scenarios.split import Group


@dataclass
class Selection:
    scenes: dict[str, Located]
    groups: Sequence[Group]
    left_out: dict[str, int] = field(default_factory=dict)  # how many scenes, for each reason

    @property
    def is_scored(self) -> bool:
        """Not so in a hidden split, which has no annotations."""
        return any(found.entry.future_steps for found in self.scenes.values())

    def keep(self, wanted: Callable[[Located], bool], reason: str) -> None:
        kept = {token: found for token, found in self.scenes.items() if wanted(found)}
        if len(kept) < len(self.scenes):
            self.left_out[reason] = len(self.scenes) - len(kept)
        self.scenes = kept

    def keep_whole_groups(self) -> None:
        if self.groups:
            self.groups = [g for g in self.groups if g.second_stage and all(t in self.scenes for t in g.tokens)]
            grouped = {token for group in self.groups for token in group.tokens}
            self.keep(lambda found: found.entry.token in grouped, "in no whole group")

    def keep_first(self, limit: int) -> None:
        """In two stages, the first groups that hold as many scenes."""
        first: set[str] = set()
        for tokens in [group.tokens for group in self.groups] or [[token] for token in self.scenes]:
            if len(first) < limit:
                first.update(tokens)
        self.keep(lambda found: found.entry.token in first, "beyond --limit")
        self.keep_whole_groups()


def plans_for(survey: Survey, submission: Submission, path: Path, scenes: SceneSet) -> dict[str, Array]:
    """The submission's checked plans. Scenes that lack one become problems, unless no split asks for them."""
    faults, plans = dict(submission.faults), {}
    for token, plan in submission.plans.items():
        try:
            plans[token] = checked_plan(plan)
        except PlanError as error:
            faults[token] = str(error)
    if not (plans or faults):
        raise DataError(f"{path}: the submission holds no plans.")
    survey.report(f"Bad plans in {path}", [f"{t}: {why}" for t, why in faults.items() if t in survey.scenes])
    if scenes.split.name is not None:
        survey.report(f"Scenes missing from {path}", [t for t in survey.scenes if t not in plans and t not in faults])
    else:
        survey.report(f"Scenes of {path} that are not in {scenes.where}", [t for t in plans if t not in survey.scenes])
    survey.scenes = {token: found for token, found in survey.scenes.items() if token in plans}
    stages = {found.entry.synthetic for found in survey.scenes.values() if found.entry.future_steps}
    if len(stages) == 2 and not scenes.split.groups:
        raise SettingError(f"{path} has plans for two stages, and only a split links them. {GIVE_GROUPS}")
    return plans
