"""The command line."""

import io
import os
import sys
from typing import Annotated

import typer

from simharness import __version__
from simharness.commands import checking, continuing, debugging, evaluating, labelling
from simharness.scenarios.errors import SimharnessError

_INTERRUPTED = 130  # Typer's exit status for Ctrl-C
_KEPT = "A run keeps its finished scenes, and the same command resumes it."

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for topic in evaluating, continuing, labelling, debugging, checking:
    app.add_typer(topic.app)


def main() -> None:
    sys.path.append(os.getcwd())  # so that --policy package.module:name finds the user's project
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does, for a terminal that lacks "²"
    try:
        app()
    except (SimharnessError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit(f"Error: out of memory. {_KEPT} Fewer --workers need less.")
    except SystemExit as end:
        if end.code == _INTERRUPTED:
            print(f"Interrupted. {_KEPT}", file=sys.stderr)
        raise


def _show_version(asked: bool) -> None:
    if asked:
        print(f"simharness {__version__}")
        raise typer.Exit


@app.callback()
def _root(version: Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True)] = False) -> None:
    """A fast closed-loop simulation harness for driving planners, with NAVSIM's exact scores."""
