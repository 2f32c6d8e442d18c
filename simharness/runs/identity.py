"""What makes a run this run, so that its folder is never continued with other settings."""

import functools
import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from simharness import __version__
from simharness.agents.plugins.fingerprints import digests, file_digest
from simharness.runs.preparation import Preparation
from simharness.runs.store import CONTINUATION, FORMAT_VERSION, RunWriter
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.errors import RunError
from simharness.scenarios.kernels import cache_folder

_LATER_FILES = "policy_later_files"


def identity(prepared: Preparation) -> dict[str, Any]:
    """The part of the summary that is known before any scene is driven."""
    options, job, spec, split = prepared.options, prepared.job, prepared.spec, prepared.scenes.split
    protocol = "closed-loop" if options.closed_loop else "two-stage" if prepared.groups else "one-stage"
    labels = {"protocol": protocol, "traffic": job.rules.traffic, "cameras": job.cameras.name}
    custom = options.custom_version()
    settings = {
        **prepared.scenes.origin,
        "split_digest": split.digest(),
        "policy": spec and spec.label,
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


def begin_run(writer: RunWriter, about: dict[str, Any], overwrite: bool, can_resume: bool = True) -> None:
    """Resume the folder's run if it is this one. Another is replaced if asked, or if none of its scenes succeeded."""
    earlier = writer.earlier_summary()
    if earlier and ("settings" not in earlier or earlier.get("kind") != about.get("kind")):
        raise RunError(f"{writer.folder} holds a different run, of another command. Choose another --out.")
    if earlier and (overwrite or not writer.holds_results()):
        writer.clear()
    elif earlier:
        if not can_resume:
            raise RunError(
                f"{writer.folder} holds a run, and an object in memory may have changed since. "
                "Choose another `out`, or give overwrite=True."
            )
        refuse_other_run(writer, about, "Choose another --out, or give --overwrite.")
        about = about | {_LATER_FILES: earlier.get(_LATER_FILES, {})}
    writer.begin(about)


def later_files_noter(writer: RunWriter) -> Callable[[frozenset[str]], None]:
    """Notes in the run what a policy read for its first answer, the scene's own data aside."""
    settings = writer.about["settings"]
    others = [folder for folder in (settings["data"], settings["maps"], cache_folder()) if folder]

    @functools.cache  # every row brings the same paths
    def note(paths: frozenset[str]) -> None:
        if own := [path for path in paths if not any(map(Path(path).is_relative_to, others))]:
            writer.describe({_LATER_FILES: digests(own) | writer.about.get(_LATER_FILES, {})})

    return note


def refuse_other_run(writer: RunWriter, about: dict[str, Any], advice: str = "Choose another --out.") -> None:
    earlier = writer.earlier_summary()
    if earlier and (differences := "; ".join(_differences(earlier, about))):
        raise RunError(f"{writer.folder} holds a different run: {differences}. {advice}")


def _differences(earlier: dict[str, Any], about: dict[str, Any]) -> Iterator[str]:
    before, now = (summary["settings"] | {"simharness": summary["package_version"]} for summary in (earlier, about))
    for key in now:
        if before.get(key) != now[key]:
            file = key.removesuffix("_digest")
            yield f"{key} was {before.get(key)}, not {now[key]}" if key == file else f"the {file} differs"
    yield from changed_files(earlier, about)


def changed_files(earlier: dict[str, Any], about: Mapping[str, Any] = {}) -> Iterator[str]:
    """Since the run of that summary. `about` may hold today's digests."""
    policy = "model" if earlier.get("kind") == CONTINUATION else "policy"
    for key, owner in {"policy_files": policy, "renderer_files": "renderer", _LATER_FILES: policy}.items():
        for path, digest in earlier.get(key, {}).items():
            now = about.get(key, {}).get(path) or file_digest(path)
            if now != digest and (now or key != _LATER_FILES):  # a compiler's temporary files may be gone
                yield f"the {owner}'s file {path} has changed"
