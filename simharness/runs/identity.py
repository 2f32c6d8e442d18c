"""What makes a run this run, so that its folder is never continued with other settings."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from simharness import __version__
from simharness.agents.plugins.fingerprints import digests, file_digest
from simharness.runs.preparation import Preparation
from simharness.runs.store import CONTINUATION, FORMAT_VERSION, RunWriter
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.errors import RunError


def identity(prepared: Preparation) -> dict[str, Any]:
    """The part of the summary that is known before any scene is driven."""
    options, job, spec, split = prepared.options, prepared.job, prepared.spec, prepared.scenes.split
    protocol = "closed-loop" if options.closed_loop else "two-stage" if prepared.groups else "one-stage"
    labels = {"protocol": protocol, "traffic": job.rules.traffic, "cameras": job.cameras.name}
    custom = options.custom_version()
    settings = {
        **prepared.scenes.origin,
        "split_digest": split.digest(),
        "policy": spec and spec.name,
        "policy_args": as_stored(options.policy_args),
        "camera_args": as_stored(options.camera_args) or None,
        "policy_python": spec and spec.python,
        "device": options.device,
        "submission": options.submission and os.path.abspath(options.submission),
        "submission_digest": options.submission and file_digest(Path(options.submission)),
        **labels,
        "horizon": round(job.rules.steps * STEP_S, 1),
        "replan_interval": round(job.rules.steps_per_decision * STEP_S, 1),
        "pdms": job.pdms,
        "weights": custom and dict(custom.weights),
        "limit": options.limit,
    }
    stored = {"format_version": FORMAT_VERSION, "settings": settings, "package_version": __version__}
    files = {"policy_files": digests(job.traits.files), "renderer_files": digests(job.cameras.files)}
    return labels | {"split": split.name} | stored | files


def as_stored(arguments: Mapping[str, Any]) -> Any:
    return json.loads(json.dumps(dict(arguments), default=str))


def refuse_other_run(writer: RunWriter, about: dict[str, Any]) -> None:
    earlier = writer.earlier_summary()
    if earlier and (differences := "; ".join(_differences(earlier, about))):
        raise RunError(f"{writer.folder} holds a different run: {differences}. Choose another --out.")


def _differences(earlier: dict[str, Any], about: dict[str, Any]) -> Iterator[str]:
    before, now = (summary["settings"] | {"simharness": summary["package_version"]} for summary in (earlier, about))
    for key in now:
        if before.get(key) != now[key]:
            file = key.removesuffix("_digest")
            yield f"{key} was {before.get(key)}, not {now[key]}" if key == file else f"the {file} differs"
    for owner in "policy", "renderer":
        for path, digest in earlier.get(f"{owner}_files", {}).items():
            if (about.get(f"{owner}_files", {}).get(path) or file_digest(path)) != digest:
                is_model = earlier.get("kind") == CONTINUATION
                yield f"the {'model' if is_model else owner}'s file {path} has changed"
