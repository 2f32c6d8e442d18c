"""`simharness eval`: checks the data, loads the policy, drives every scene and writes the run."""

import contextlib
import functools
import json
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from simharness import __version__
from simharness.agents.loading import BUILT_IN, absolute_name, find_policy, make_policy, trait
from simharness.cameras.sources import USE_RENDERED, choose_source
from simharness.metrics.totals import EPDMS
from simharness.runs import store
from simharness.runs.aggregation import aggregate
from simharness.runs.devkit_csv import write_devkit_csv
from simharness.runs.fingerprints import digests, file_digest, noting_files
from simharness.runs.hosting import PolicyHost
from simharness.runs.options import Options
from simharness.runs.pairing import with_extended_comfort
from simharness.runs.pools import InlinePool, Pool, RayPool, local_pool
from simharness.runs.progress import Progress, no_progress
from simharness.runs.selection import Selection, plans_for
from simharness.runs.survey import is_quick_to_survey, survey
from simharness.runs.tables import numbers
from simharness.runs.work import Job, make_units, run_unit
from simharness.scenarios.errors import DataError, RunError, SettingError
from simharness.scenarios.kernels import Array
from simharness.scenarios.navsim.submissions import read_submission
from simharness.scenarios.opening import open_scenes
from simharness.scenarios.vehicle import STEP_S

# Below these, starting workers takes longer than the work.
_FEW_SCENES = 8
_FEW_DECISIONS = 500


def evaluate(progress: Progress = no_progress, **options: Any) -> dict[str, Any]:
    """Run or resume an evaluation, and return its summary. The keywords are the fields of `Options`."""
    with contextlib.ExitStack() as resources:
        return _Evaluation(Options(**options), progress, resources).run()


class _Evaluation:
    def __init__(self, options: Options, progress: Progress, resources: contextlib.ExitStack) -> None:
        self.options, self.progress, self.resources, self.started = options, progress, resources, time.monotonic()
        self.custom = EPDMS.reweighted(options.weights) if options.weights else None
        self.scenes = open_scenes(options.data, options.split, options.maps)
        self.groups = () if options.closed_loop else self.scenes.split.groups
        name = options.policy and absolute_name(options.policy)
        arguments = json.dumps(dict(options.policy_args), sort_keys=True, default=str)
        self.job = Job(options.rules(bool(self.groups)), pdms=options.pdms, policy=name, policy_arguments=arguments)
        self.plans: dict[str, Array] | None = None
        self.policy_files = {os.path.abspath(v) for v in json.loads(arguments).values() if os.path.isfile(str(v))}

    def run(self) -> dict[str, Any]:
        found = self._check_data()
        selection = self._select(found)
        writer = self.resources.enter_context(store.open_for_writing(Path(self.options.out)))
        about = self._about()
        _refuse_other_run(writer, about)
        host = self._load_policy(found)
        about["policy_files"] = digests(self.policy_files)
        writer.begin(about)
        self._drive(selection, writer, host)
        return self._finish(selection, writer, about)

    @functools.cached_property
    def _pool(self) -> Pool:
        pool = RayPool(self.options.ray) if self.options.ray else local_pool(self.options.workers)
        self.resources.callback(pool.close)
        return pool

    def _pool_for(self, is_small: bool) -> Pool:
        is_left_to_us = self.options.workers is None and not self.options.ray
        return InlinePool() if is_small and is_left_to_us else self._pool

    def _check_data(self) -> Any:
        """Returns the policy's function or class. It is imported only once all that any policy needs is there."""
        options, name = self.options, self.job.policy
        found = find_policy(name) if name in BUILT_IN else None
        self._choose_cameras(found, is_known=name is None or found is not None)
        pool = self._pool_for(is_quick_to_survey(self.scenes))
        with self.progress("Checking the data", len(self.scenes.sources)) as advance:
            self.survey = survey(self.scenes, pool, self.job.cameras == "recorded", advance)
        if options.submission:
            submission = read_submission(Path(options.submission))
            self.plans = plans_for(
                self.survey, submission, Path(options.submission), self.scenes.split.name is not None
            )
            self.job = replace(self.job, pdms=options.pdms or submission.is_v1)
        if found is None and name is not None:
            if options.cameras == "recorded":
                self._require_images()
            self._refuse_problems()
            with noting_files(self.policy_files):
                found = find_policy(name)
            self._choose_cameras(found, is_known=True)
        if self.job.cameras == "recorded":
            self._require_images()
        self._refuse_problems()
        return found

    def _choose_cameras(self, policy: Any, is_known: bool) -> None:
        asked, closed_loop = self.options.cameras, self.job.rules.closed_loop
        if is_known and (policy is None or not trait(policy, "sensors").front):
            asked = asked if asked not in (None, "recorded", "rendered") else "none"
        elif self.job.policy in BUILT_IN and asked == "none":
            raise SettingError(f"The policy {self.job.policy} needs a camera. {USE_RENDERED}")
        elif not is_known and asked is None and closed_loop:
            asked = "none"  # for now: nothing that the survey does depends on it
        self.job = replace(self.job, cameras=choose_source(asked, self.scenes.generated, closed_loop))

    def _require_images(self) -> None:
        missing = self.survey.missing_images
        if missing and self.survey.scenes.keys() <= missing.keys():
            raise DataError(
                f"The policy reads a camera, but {self.scenes.where} has no images. {next(iter(missing.values()))[0]}\n"
                f"{USE_RENDERED} If the policy needs none, use --cameras none."
            )
        self.survey.require_images()

    def _refuse_problems(self) -> None:
        if self.survey.problems and not (self.options.skip_missing and self.survey.scenes):
            advice = "Nothing was run. With --skip-missing the rest is run, and marked as incomplete."
            raise DataError(f"{self.survey.describe()}\n{advice}")

    def _select(self, policy: Any) -> Selection:
        selection, steps = Selection(self.survey.scenes, self.groups), self.job.rules.steps
        if trait(policy, "needs_human"):
            if self.scenes.split.name and any(found.entry.synthetic for found in selection.scenes.values()):
                raise SettingError(
                    f"The policy {self.job.policy} follows the logged driver, "
                    f"and no human drove the synthetic scenes of {self.scenes.split.name}."
                )
            selection.keep(lambda found: not found.entry.synthetic, "synthetic, so no human drove them")
        if self.options.closed_loop or any(found.entry.future_steps for found in selection.scenes.values()):
            selection.keep(lambda found: found.entry.future_steps >= steps, f"under {steps * STEP_S:g} s of log ahead")
        selection.keep_whole_groups()
        if self.options.limit:
            selection.keep_first(self.options.limit)
        if not selection.scenes:
            reasons = "; ".join(f"{count} {reason}" for reason, count in selection.left_out.items())
            raise DataError(f"No scene of {self.scenes.where} is left to run: {reasons}.")
        return selection

    def _about(self) -> dict[str, Any]:
        options, job, split = self.options, self.job, self.scenes.split
        protocol = "closed-loop" if options.closed_loop else "two-stage" if self.groups else "one-stage"
        settings = {
            **self.scenes.origin,
            "split_digest": split.digest(),
            "policy": job.policy,
            "policy_args": json.loads(job.policy_arguments),
            "submission": options.submission and os.path.abspath(options.submission),
            "submission_digest": options.submission and file_digest(Path(options.submission)),
            "protocol": protocol,
            "traffic": job.rules.traffic,
            "cameras": job.cameras,
            "horizon": round(job.rules.steps * STEP_S, 1),
            "replan_interval": round(job.rules.steps_per_decision * STEP_S, 1),
            "pdms": job.pdms,
            "weights": self.custom and dict(self.custom.weights),
            "limit": options.limit,
        }
        labels = {"protocol": protocol, "traffic": job.rules.traffic, "cameras": job.cameras, "split": split.name}
        return labels | {"format_version": store.FORMAT_VERSION, "settings": settings, "package_version": __version__}

    def _load_policy(self, found: Any) -> PolicyHost | None:
        """A user's policy is loaded once, here, unless each worker needs a copy."""
        privileged = bool(trait(found, "privileged"))
        is_batched = trait(found, "batch") is not None and not privileged
        self.job = replace(self.job, privileged=privileged, batch_size=trait(found, "batch_size") if is_batched else 1)
        in_workers = privileged or self.job.policy in BUILT_IN or self.options.policy_per_worker
        if found is None or self.options.ray or (in_workers and self.options.workers != 1):
            return None
        with noting_files(self.policy_files):
            policy = make_policy(found, self.options.policy_args)
        self.job = replace(self.job, batch_size=trait(policy, "batch_size") if is_batched else 1)
        return PolicyHost(policy)

    def _drive(self, selection: Selection, writer: store.RunWriter, host: PolicyHost | None) -> None:
        """Scenes that failed before, or whose file has changed, are driven again."""
        stored = writer.rows(list(selection.scenes)).select(["token", "failed", "source_stamp"]).to_pylist()
        done = {(row["token"], row["source_stamp"]) for row in stored if not row["failed"]}
        remaining = [found for token, found in selection.scenes.items() if (token, found.stamp) not in done]
        decisions = len(remaining) * self.job.rules.steps / self.job.rules.steps_per_decision
        is_light = self.job.cameras == "none" and not self.options.policy_per_worker
        pool = self._pool_for(decisions < _FEW_DECISIONS if is_light else len(remaining) < _FEW_SCENES)
        with self.progress("Driving", len(remaining)) as advance:
            for row in pool.stream(
                functools.partial(run_unit, self.job), make_units(remaining, self.plans, pool.size), host
            ):
                writer.add(row)
                advance()

    def _finish(self, selection: Selection, writer: store.RunWriter, about: dict[str, Any]) -> dict[str, Any]:
        rows: pa.Table = writer.rows(list(selection.scenes))
        is_scored = any(found.entry.future_steps for found in selection.scenes.values())
        if is_scored and not self.job.rules.closed_loop:
            rows = with_extended_comfort(rows, selection.groups)
        branches = {first: following for group in selection.groups for first, following in group.branches()}
        totals = aggregate(rows, branches, self.custom)
        if totals.groups is not None:
            store.write_table(writer.folder / store.GROUPS, totals.groups)
        if is_scored and not self.options.closed_loop:
            write_devkit_csv(writer.folder / store.DEVKIT_CSV, totals)
        failed = int(numbers(rows, "failed").sum())
        is_subset = bool(selection.left_out or self.survey.problems or self.scenes.split.max_scenes)
        summary = {
            "scenes": len(rows),
            "failed": failed,
            "finished": True,
            "complete": not (failed or is_subset),
            "subset": is_subset,
            "scored": is_scored,
            **(totals.scores if is_scored else {"epdms": None}),
            "synthetic_scenes": int(numbers(rows, "synthetic").sum()),
            "unfiltered_scenes": sum("leaves its log" in (why or "") for why in rows["human_reason"].to_pylist()),
            "left_out": selection.left_out,
            "missing": {heading: len(items) for heading, items in self.survey.problems.items()},
            "seconds": round(time.monotonic() - self.started, 2),
            "pdms_cpu_seconds": round(float(np.nansum(numbers(rows, "pdms_seconds"))), 3),
            **about,
        }
        writer.finish(totals.scenes, summary)
        return store.read_summary(writer.folder)


def _refuse_other_run(writer: store.RunWriter, about: dict[str, Any]) -> None:
    earlier = writer.earlier_summary()
    if earlier and (differences := "; ".join(_differences(earlier, about))):
        raise RunError(f"{writer.folder} holds a different run: {differences}. Choose another --out.")


def _differences(earlier: dict[str, Any], about: dict[str, Any]) -> Iterator[str]:
    before, now = (summary["settings"] | {"simharness": summary["package_version"]} for summary in (earlier, about))
    for key in now:
        if before.get(key) != now[key]:
            changed_file = key.removesuffix("_digest")
            yield (
                f"{key} was {before.get(key)}, not {now[key]}" if key == changed_file else f"the {changed_file} differs"
            )
    for path, digest in earlier["policy_files"].items():
        if file_digest(path) != digest:
            yield f"the policy's file {path} has changed"
