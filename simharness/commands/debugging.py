"""Commands that show what happened in a run."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def demo(out: Annotated[Path, typer.Option(help="The folder for the picture.")] = Path("simharness-demo")) -> None:
    """Let a camera planner drive generated scenes. Needs no download."""
    from simharness.demo import run_demo
    from simharness.runs.presentation import text_console

    run_demo(out, text_console())
