"""Commands that score policies on NAVSIM's terms."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from simharness.commands.options import (
    POLICY_HELP,
    AsJson,
    Data,
    Device,
    Limit,
    Maps,
    MovedData,
    MovedMaps,
    Overwrite,
    PolicyArguments,
    PolicyPython,
    PolicyTimeout,
    Ray,
    RunOut,
    SkipMissing,
    SplitName,
    Weights,
    Workers,
    policy_arguments,
)

app = typer.Typer()
_TRAFFIC_HELP = "log, idm, reactive or lane-follow. Default: log in one stage, idm in two, reactive in the closed loop."
_CAMERAS_HELP = (
    "recorded, reprojected, rendered, none, or your renderer as file.py:name, package.module:name or an entry point. "
    "Default: recorded, or reprojected in the closed loop; rendered for generated scenes."
)


@app.command("eval")
def evaluate_command(
    out: RunOut,
    policy: Annotated[str | None, typer.Option(help=POLICY_HELP)] = None,
    policy_arg: PolicyArguments = None,
    policy_python: PolicyPython = None,
    policy_timeout: PolicyTimeout = None,
    device: Device = None,
    policy_per_worker: Annotated[bool, typer.Option("--policy-per-worker", help="Load a copy in each worker.")] = False,
    submission: Annotated[Path | None, typer.Option(help="Score a devkit submission instead of a policy.")] = None,
    data: Data = None,
    maps: Maps = None,
    split: SplitName = None,
    closed_loop: Annotated[bool, typer.Option("--closed-loop", help="Ask for a new plan as the ego drives.")] = False,
    horizon: Annotated[float | None, typer.Option(help="Seconds in a closed-loop episode. Default: 4.")] = None,
    replan_interval: Annotated[float | None, typer.Option(help="Seconds between plans. Default: 0.5.")] = None,
    traffic: Annotated[str | None, typer.Option(help=_TRAFFIC_HELP)] = None,
    cameras: Annotated[str | None, typer.Option(help=_CAMERAS_HELP)] = None,
    camera_arg: Annotated[list[str] | None, typer.Option(help="NAME=VALUE for your renderer; may be repeated.")] = None,
    pdms: Annotated[bool, typer.Option("--pdms", help="Also compute NAVSIM v1.1's PDMS.")] = False,
    weights: Weights = None,
    limit: Limit = None,
    skip_missing: SkipMissing = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
    ray: Ray = None,
    fail_under: Annotated[float | None, typer.Option(min=0, max=100, help="The least EPDMS: 85, or 0.85.")] = None,
) -> None:
    """Score a policy or a submission: in one stage, in two stages (by the split), or in the closed loop."""
    options = dict(locals())
    from simharness.runs import store
    from simharness.runs.evaluation import evaluate
    from simharness.runs.presentation import folder_line, percent, show_summary, text_console
    from simharness.runs.progress import progress_bar

    options["policy_args"] = policy_arguments(options.pop("policy_arg"))
    options["camera_args"] = policy_arguments(options.pop("camera_arg"), "--camera-arg")
    del options["fail_under"]
    summary = evaluate(progress_bar, **options)
    show_summary(summary, text_console())
    print(folder_line(summary, out))
    if summary["scored"]:
        print(f"For its worst scenes: simharness explain {shlex.quote(str(out))}")
    if summary["failed"]:
        rows = store.read_table(out / store.SCENES).select(["token", "error"]).drop_null().slice(0, 1).to_pylist()
        print(f"\nThe first failure, in scene {rows[0]['token']}:\n{rows[0]['error']}", file=sys.stderr)
    least = fail_under / 100 if fail_under and fail_under > 1 else fail_under
    if is_under := least is not None and (summary["epdms"] is None or summary["epdms"] < least):
        print(f"EPDMS {percent(summary['epdms'])} is under {percent(least)} (--fail-under).", file=sys.stderr)
    if summary["failed"] or summary["missing"] or is_under:
        raise typer.Exit(1)


@app.command("rescore")
def rescore_command(
    results: Annotated[Path, typer.Argument(metavar="RUN|CSV", help="A run folder or a devkit CSV.")],
    weights: Weights = None,
    pdms: Annotated[bool, typer.Option(help="Compute PDMS for a run that lacks it, from its data set.")] = True,
    data: MovedData = None,
    maps: MovedMaps = None,
    as_json: AsJson = False,
) -> None:
    """Give every score version from stored results."""
    from simharness.runs.presentation import show_rescored_csv, show_summary, text_console
    from simharness.runs.progress import progress_bar
    from simharness.runs.rescoring import rescore
    from simharness.scenarios.files import to_json

    result = rescore(results, weights, pdms, data, maps, progress_bar)
    if as_json:
        print(to_json(result))
    else:
        (show_rescored_csv if "published" in result else show_summary)(result, text_console())


@app.command()
def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A one-stage or two-stage run.")],
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("submission.pkl"),
    team: Annotated[str, typer.Option(help="The team's name. A leaderboard needs this and the next four.")] = "",
    authors: Annotated[str, typer.Option(help="All names, as one text.")] = "",
    email: Annotated[str, typer.Option(help="The contact's address.")] = "",
    institution: Annotated[str, typer.Option(help="The affiliation.")] = "",
    country: Annotated[str, typer.Option(help="The country or region.")] = "",
) -> None:
    """Write a run's plans as a submission that the devkit and the leaderboards load."""
    from simharness.runs.exporting import export_submission

    about = {"team_name": team, "authors": authors, "email": email, "institution": institution}
    print("\n".join(export_submission(run, out, about | {"country / region": country})))


@app.command()
def follow_ups(
    out: Annotated[Path, typer.Option(help="A new folder. `eval --data` scores it in two stages.")],
    data: Data = None,
    maps: Maps = None,
    split: SplitName = None,
    run: Annotated[Path | None, typer.Option(help="Build around this run's failures, not the human's path.")] = None,
    count: Annotated[int, typer.Option(min=1, max=256, help="The most starts for each pair of scenes.")] = 12,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Build a second stage: new scenes that start where a first-stage drive might have ended."""
    from simharness.runs.progress import progress_bar
    from simharness.second_stage.follow_ups import write_follow_ups

    print(write_follow_ups(out, data, split, maps, run, count, seed, progress_bar))
