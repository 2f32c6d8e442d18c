"""Commands for the continuations of all agents."""

import typer

app = typer.Typer()
