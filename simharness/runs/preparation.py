"""Before a run: checks the data and loads the policy, each step before any slower one that it could spare."""

import contextlib
from pathlib import Path

from simharness.agents.plugins.hosting import Host, Traits
from simharness.agents.plugins.remote import open_host
from simharness.agents.policy import NO_SENSORS, Sensors
from simharness.cameras.sources import USE_RENDERED, Source, choose_source
from simharness.runs.driving import STORED_PLANS, Job
from simharness.runs.options import Options
from simharness.runs.pools import Workers
from simharness.runs.progress import Progress
from simharness.runs.selection import plans_for
from simharness.runs.survey import Enough, survey
from simharness.scenarios.errors import DataError, SettingError
from simharness.scenarios.kernels import Array
from simharness.scenarios.navsim.submissions import read_submission
from simharness.scenarios.opening import open_scenes


class Preparation:
    """Making one checks the data and imports the policy. What it opens is closed with `resources`."""

    def __init__(self, options: Options, progress: Progress, resources: contextlib.ExitStack) -> None:
        self.options, self.progress, self._resources = options, progress, resources
        self.scenes = open_scenes(options.data, options.split, options.maps)
        self.groups = () if options.closed_loop else self.scenes.split.groups
        self.job = Job(options.rules(bool(self.groups)), pdms=options.pdms)
        self.spec = options.policy_spec()
        self.plans: dict[str, Array] | None = None
        self.host: Host | None = None
        self.workers = resources.enter_context(contextlib.closing(Workers(options.workers, options.ray)))
        self._sources: dict[str, Source] = {}

        is_built_in = self.spec is not None and self.spec.is_built_in
        if is_built_in:
            self._open_host()
        # A user's policy most likely reads the front strip. If not, the images are checked again.
        expected = self.host.traits.sensors if self.host else Sensors() if self.spec else NO_SENSORS
        self._survey(expected if self._source(expected).needs_images else NO_SENSORS)
        if options.submission:
            path = Path(options.submission)
            submission = read_submission(path)
            self.plans = plans_for(self.survey, submission, path, self.scenes)
            self.job = self.job._replace(pdms=options.pdms or submission.is_v1)
        if self.spec and not is_built_in:
            self.survey.refuse_problems(options.skip_missing)
            self._open_host()
        self._adopt(self.host.traits if self.host else STORED_PLANS)

    def load_policy(self) -> None:
        """A user's policy is loaded once, here, unless each worker needs a copy."""
        if self.host is None or self.spec is None:
            return
        options = self.options
        in_workers = self.job.traits.privileged or self.spec.is_built_in or options.policy_per_worker
        if self.spec.is_named and (options.ray or (in_workers and options.workers != 1)):
            self.host.close()
            self.host = None
        else:
            self.host.load()
            self._adopt(self.host.traits)

    def _open_host(self) -> None:
        assert self.spec is not None
        self.host = open_host(self.spec)
        self._resources.callback(self.host.close)

    def _source(self, sensors: Sensors) -> Source:
        """The same one each time, so that a user's renderer is imported once."""
        options, closed_loop = self.options, self.job.rules.closed_loop
        chosen = choose_source(options.cameras, sensors, self.scenes.generated, closed_loop, options.camera_args)
        return self._sources.setdefault(chosen.name, chosen)

    def _survey(self, sensors: Sensors) -> None:
        limit = None if self.groups or self.options.submission else self.options.limit
        enough = Enough(limit, self.job.rules.steps) if limit else None
        self.survey = survey(self.scenes, self.workers, sensors, self.progress, enough)

    def _adopt(self, traits: Traits) -> None:
        self.job = self.job._replace(traits=traits, cameras=self._source(traits.sensors))
        if self.job.cameras.is_none and traits.sensors.has_images and self.spec and self.spec.is_built_in:
            raise SettingError(f"The policy {self.spec.name} needs a camera. {USE_RENDERED}")
        if self.job.cameras.needs_images:
            if self.survey.sensors != traits.sensors:
                self._survey(traits.sensors)
            if example := self.survey.lack_of_images():
                raise DataError(
                    f"The policy reads a camera, but {self.scenes.where} has no images for it. {example}\n"
                    f"{USE_RENDERED} If the policy needs none, use --cameras none."
                )
            self.survey.require_images()
        self.survey.refuse_problems(self.options.skip_missing)
