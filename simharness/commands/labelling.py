"""Commands that score plans for training."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from simharness.commands.options import Data, Maps, SplitName, Workers

app = typer.Typer()


@app.command("label")
def label_command(
    plans: Annotated[Path, typer.Option(help="The vocabulary: a .npy file of shape (N, 8, 3) or (N, 40, 3).")],
    out: Annotated[Path, typer.Option(help="The label folder. The same command resumes an unfinished one.")],
    data: Data = None,
    maps: Maps = None,
    split: SplitName = None,
    traffic: Annotated[str, typer.Option(help="log, idm or reactive.")] = "log",
    human_filter: Annotated[bool, typer.Option("--human-filter", help="Forgive what the human also failed.")] = False,
    pdms: Annotated[bool, typer.Option("--pdms", help="Also store NAVSIM v1.1's PDMS.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Label only the first scenes.")] = None,
    skip_missing: Annotated[bool, typer.Option("--skip-missing", help="Label what there is.")] = False,
    workers: Workers = None,
    ray: Annotated[str | None, typer.Option(help="The address of a Ray cluster to run on.")] = None,
) -> None:
    """Score every plan of a vocabulary in every scene, into arrays that training can memory-map."""
    options = dict(locals())
    from simharness.labelling.run import label
    from simharness.runs.progress import progress_bar

    summary = label(**options, progress=progress_bar)
    print(f"Labelled {summary['scenes'] - summary['failed']} scenes with {summary['plans']} plans each: {out}")
    for heading, count in summary["missing"].items():
        print(f"{heading}: {count}", file=sys.stderr)
    for token, error in list(summary["errors"].items())[:1]:
        print(f"{summary['failed']} failed, and their rows are NaN. The first, {token}:\n{error}", file=sys.stderr)
    if summary["failed"] or summary["missing"]:
        raise typer.Exit(1)
