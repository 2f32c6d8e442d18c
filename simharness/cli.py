"""The command line."""

import os
import sys
from typing import Annotated

import typer

from simharness import __version__
from simharness.commands import checking, continuing, debugging, evaluating, labelling
from simharness.scenarios.errors import SimharnessError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for topic in evaluating, continuing, labelling, debugging, checking:
    app.add_typer(topic.app)


def main() -> None:
    sys.path.append(os.getcwd())  # so that --policy package.module:name finds the user's project
    try:
        app()
    except SimharnessError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"simharness {__version__}")
        raise typer.Exit


@app.callback()
def _root(version: Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True)] = False) -> None:
    """A fast closed-loop simulation harness for driving planners, with NAVSIM's exact scores."""
