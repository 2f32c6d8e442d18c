"""`simharness export-waymo`: a run's rollouts as a submission to the Sim Agents challenge."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simharness.continuation import npz
from simharness.continuation.waymo_submission import write_submission
from simharness.runs import store
from simharness.scenarios.errors import RunError
from simharness.scenarios.files import refuse_existing

_CHALLENGE_SAMPLES = 32
_REQUIRED = ("account_name", "unique_method_name", "num_model_parameters")


def export_rollouts(run: Path, path: Path, about: Mapping[str, Any]) -> list[str]:
    """Says what was written, and what the leaderboard would object to."""
    summary = store.read_finished_summary(run)
    if summary.get("kind") != store.CONTINUATION:
        raise RunError(f"{run} is a run of `simharness eval`, and this needs one of `simharness continue`.")
    if summary["failed"]:
        raise RunError(f"{run}: {summary['failed']} scenes failed, so they have no rollouts to submit.")
    if not summary["settings"]["keep_rollouts"]:
        raise RunError(f"{run} was run with --no-keep-rollouts, so it has only scores.")
    refuse_existing(path)
    tokens = store.read_table(run / store.SCENES)["token"].to_pylist()
    rollouts = ((token, *npz.read_npz(npz.path_in_run(run, token))[:2]) for token in tokens)
    write_submission(path, len(tokens), rollouts, about)
    lines = [f"Wrote the rollouts of {len(tokens)} scenarios to {path}"]
    if not summary["protocol"].startswith("wosac") or summary["samples"] != [_CHALLENGE_SAMPLES]:
        lines.append(f"The leaderboard takes only {_CHALLENGE_SAMPLES} samples under a wosac protocol.")
    if not summary["complete"]:
        lines.append("The run is a subset, and the leaderboard needs every scenario.")
    if lacking := [name for name in _REQUIRED if not about.get(name)]:
        lines.append(f"The leaderboard also needs: {', '.join(lacking)}.")
    return lines
