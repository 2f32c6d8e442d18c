"""`simharness export`: a run's plans as a submission for NAVSIM's leaderboards."""

from collections.abc import Mapping
from pathlib import Path

from simharness.runs import store
from simharness.runs.presentation import counted
from simharness.runs.tables import first_plans
from simharness.scenarios.errors import RunError
from simharness.scenarios.files import refuse_existing, replacing
from simharness.scenarios.navsim.submissions import submission_bytes


def export_submission(run: Path, path: Path, about: Mapping[str, str]) -> list[str]:
    """Says what was written, and what a leaderboard would object to. `about` has the devkit's keys."""
    summary, scenes = store.read_finished(run)
    if summary["protocol"] == "closed-loop":
        raise RunError(f"{run} is a closed-loop run; a submission holds one plan a scene.")
    rows = scenes.select(["token", "synthetic", "failed"]).to_pylist()
    if failed := [row["token"] for row in rows if row["failed"]]:
        raise RunError(f"{run}: {len(failed)} scenes failed, such as {failed[0]}, and a submission needs every plan.")
    refuse_existing(path)
    plans = first_plans(scenes)
    first, second = (
        {r["token"]: plans[r["token"]] for r in rows if r["synthetic"] == stage} for stage in (False, True)
    )
    with replacing(path) as temporary:
        temporary.write_bytes(submission_bytes(about, first, second))
    lines = [f"Wrote {counted(len(plans), 'plan')} to {path}"]
    if summary["subset"] or not summary["split"]:
        lines.append("The run is not a whole split, and a leaderboard needs a plan for each of its scenes.")
    if lacking := [key for key, text in about.items() if not text]:
        lines.append(f"A leaderboard also needs: {', '.join(lacking)}. See --help.")
    return lines
