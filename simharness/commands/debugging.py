"""Commands that show what happened in a run."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from simharness.commands.options import AsJson

app = typer.Typer()

RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or a file from save-scene.")]
Token = Annotated[str, typer.Argument(metavar="TOKEN", help="A scene of the run.")]
MovedData = Annotated[Path | None, typer.Option(help="The run's data set, if it has moved.")]
MovedMaps = Annotated[Path | None, typer.Option(help="The run's maps, if they have moved.")]


@app.command()
def demo(out: Annotated[Path, typer.Option(help="The folder for the picture.")] = Path("simharness-demo")) -> None:
    """Let a camera planner drive generated scenes. Needs no download."""
    from simharness.demo import run_demo
    from simharness.runs.presentation import text_console

    run_demo(out, text_console())


@app.command("explain")
def explain_command(
    run: RunPath,
    token: Token,
    search: Annotated[bool, typer.Option(help="Look for the smallest change to the plan that passes.")] = True,
    data: MovedData = None,
    maps: MovedMaps = None,
    as_json: AsJson = False,
) -> None:
    """Say why a scene lost each sub-score, and what would have passed."""
    from simharness.debugging.explanation import explain
    from simharness.debugging.run import open_run
    from simharness.debugging.wording import explanation_lines
    from simharness.scenarios.files import to_json

    account = explain(open_run(run, data, maps), token, search).account
    print(to_json(account) if as_json else "\n".join(explanation_lines(account)))


@app.command()
def video(
    run: RunPath,
    token: Token,
    out: Annotated[Path | None, typer.Option(help="A new .mp4, .webm or .gif file. Default: TOKEN.mp4.")] = None,
    data: MovedData = None,
    maps: MovedMaps = None,
) -> None:
    """Write a scene's replay as a video or a GIF."""
    from simharness.debugging.run import open_run
    from simharness.debugging.video import write_video

    out = out or _named_after(token, ".mp4")
    for note in write_video(open_run(run, data, maps), token, out):
        print(note, file=sys.stderr)
    print(f"Wrote {out}")


@app.command("save-scene")
def save_scene_command(
    run: RunPath,
    token: Token,
    out: Annotated[Path | None, typer.Option(help="A new .scene file. Default: TOKEN.scene.")] = None,
    images: Annotated[str | None, typer.Option(help="none, front or all. Default: front if the run read any.")] = None,
    data: MovedData = None,
    maps: MovedMaps = None,
) -> None:
    """Save a scene with its map as one small file, which opens without the data set and scores the same."""
    from simharness.debugging.run import open_run
    from simharness.debugging.saving import save_scene

    out = out or _named_after(token, ".scene")
    *before, _ = save_scene(open_run(run, data, maps), token, out, images)
    print(
        f"Wrote {out}, {out.stat().st_size / 1e3:.0f} kB",
        *(f"with the scene {t} before it, for EC" for t in before),
        sep=", ",
    )


def _named_after(token: str, suffix: str) -> Path:
    from urllib.parse import quote

    return Path(quote(token, safe="+") + suffix)
