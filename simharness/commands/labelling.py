"""Commands that score plans for training."""

import typer

app = typer.Typer()
