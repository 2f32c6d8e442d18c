"""Commands for the continuations of all agents."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from simharness.commands.options import (
    Data,
    Limit,
    Maps,
    Overwrite,
    Ray,
    RunOut,
    SkipMissing,
    SplitName,
    Workers,
    policy_arguments,
)

app = typer.Typer()

_MODEL_HELP = "log, constant-velocity, lane-follow, an entry point, file.py:name or package.module:name."
_PROTOCOL_HELP = "av2 (default), av2-paper; wosac-2025 (default), wosac-2024, waymo-paper."
_SHOWN_FAILURES = 3


@app.command("continue")
def continue_command(
    out: RunOut,
    data: Data = None,
    split: SplitName = None,
    maps: Maps = None,
    model: Annotated[list[str] | None, typer.Option(help=f"{_MODEL_HELP} Repeat it for an ensemble.")] = None,
    model_arg: Annotated[list[str] | None, typer.Option(help="NAME=VALUE for the model; may be repeated.")] = None,
    model_python: Annotated[str | None, typer.Option(help="Run the model in this interpreter.")] = None,
    model_timeout: Annotated[float | None, typer.Option(help="Seconds for each answer there. Default: 120.")] = None,
    model_per_worker: Annotated[bool, typer.Option("--model-per-worker", help="Load a copy in each worker.")] = False,
    rollouts: Annotated[
        list[Path] | None, typer.Option(help="An npz file, a Waymo submission or a folder of them. May be repeated.")
    ] = None,
    protocol: Annotated[str | None, typer.Option(help=_PROTOCOL_HELP)] = None,
    samples: Annotated[int, typer.Option(help="How many to ask for, and the most that are kept.")] = 32,
    seed: int = 0,
    keep_rollouts: Annotated[bool, typer.Option(help="Store them in the run, at 1 to 5 MB a scene.")] = True,
    limit: Limit = None,
    skip_missing: SkipMissing = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Continue all agents from their history, and give the Sim Agents scores and minADE."""
    options = dict(locals())
    from simharness.continuation.presentation import show_continuations
    from simharness.continuation.run import evaluate_continuations
    from simharness.runs import store
    from simharness.runs.presentation import folder_line, text_console
    from simharness.runs.progress import progress_bar

    options["model_args"] = policy_arguments(options.pop("model_arg"), "--model-arg")
    summary = evaluate_continuations(progress_bar, **options)
    show_continuations(summary, text_console())
    print(folder_line(summary, out))
    if summary["failed"]:
        for error in store.read_table(out / store.SCENES)["error"].drop_null()[:_SHOWN_FAILURES].to_pylist():
            print(f"\nError: {error}", file=sys.stderr)
    raise typer.Exit(bool(summary["failed"] or summary["missing"]))


@app.command()
def export_waymo(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run of `simharness continue`.")],
    out: Annotated[Path, typer.Option(help="An archive of shards, or one .binproto.")] = Path("submission.tar.gz"),
    account: Annotated[str, typer.Option(help="The e-mail address registered at waymo.com/open.")] = "",
    method: Annotated[str, typer.Option(help="A short, unique name.")] = "",
    parameters: Annotated[str, typer.Option(help="The model's size, such as 200K.")] = "",
    author: Annotated[list[str] | None, typer.Option(help="May be repeated.")] = None,
    affiliation: str = "",
    description: str = "",
    link: str = "",
    public_model: Annotated[list[str] | None, typer.Option(help="A public LLM or VLM used in pre-training.")] = None,
    uses_lidar: bool = False,
    uses_cameras: bool = False,
    closed_loop: Annotated[bool, typer.Option(help="Declare that the model meets the challenge's 10 Hz rule.")] = False,
) -> None:
    """Write a run's rollouts as a submission to Waymo's Sim Agents challenge."""
    from simharness.continuation.exporting import export_rollouts

    about = {
        "account_name": account,
        "unique_method_name": method,
        "num_model_parameters": parameters,
        "authors": author or [],
        "affiliation": affiliation,
        "description": description,
        "method_link": link,
        "public_model_names": public_model or [],
        "uses_public_model_pretraining": bool(public_model),
        "uses_lidar_data": uses_lidar,
        "uses_camera_data": uses_cameras,
        "acknowledge_complies_with_closed_loop_requirement": closed_loop,
    }
    print("\n".join(export_rollouts(run, out, about)))
