"""Commands that show what happened in a run."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from simharness.commands.options import (
    POLICY_HELP,
    AsJson,
    Data,
    Device,
    Maps,
    MovedData,
    MovedMaps,
    PolicyArguments,
    PolicyPython,
    PolicyTimeout,
    SplitName,
    policy_arguments,
)

app = typer.Typer()

RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or a file from save-scene.")]
Token = Annotated[str, typer.Argument(metavar="TOKEN", help="A scene of the run.")]
Worst = Annotated[int, typer.Option(min=0, help="How many of the worst scenes get a replay.")]
AskedScenes = Annotated[list[str] | None, typer.Option("--scene", help="A scene to replay too; may be repeated.")]
_WORST = 20


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="The folder for the run and its report.")] = Path("simharness-demo"),
) -> None:
    """Let a camera planner drive generated scenes. Needs no download."""
    from simharness.demo import run_demo
    from simharness.runs.presentation import text_console

    run_demo(out, text_console())


@app.command("explain")
def explain_command(
    run: RunPath,
    token: Annotated[str | None, typer.Argument(metavar="[TOKEN]", help="Default: list the worst scenes.")] = None,
    search: Annotated[bool, typer.Option(help="Look for the smallest change to the plan that passes.")] = True,
    data: MovedData = None,
    maps: MovedMaps = None,
    as_json: AsJson = False,
) -> None:
    """Say why a scene lost each sub-score, and what would have passed."""
    from simharness.debugging.explanation import explain, worst_scenes
    from simharness.debugging.run import open_run
    from simharness.debugging.wording import explanation_lines, worst_lines
    from simharness.scenarios.files import to_json

    if token is None:
        worst = worst_scenes(open_run(run, data, maps))
        print(to_json(worst) if as_json else "\n".join(worst_lines(worst)))
        return
    account = explain(open_run(run, data, maps), token, search).account
    print(to_json(account) if as_json else "\n".join(explanation_lines(account)))


@app.command()
def report(
    run: RunPath,
    out: Annotated[Path | None, typer.Option(help="The page to write. Default: RUN/report.html.")] = None,
    worst: Worst = _WORST,
    scenes: AskedScenes = None,
    data: MovedData = None,
    maps: MovedMaps = None,
) -> None:
    """Write one HTML file with a run's scores, failures and replays. It opens anywhere, with no server or data set."""
    from simharness.report.writing import write_report
    from simharness.runs.progress import progress_bar

    print(write_report(run, out, worst, scenes or [], data, maps, progress_bar))


@app.command("compare")
def compare_command(
    first: Annotated[Path, typer.Argument(metavar="RUN|CSV", help="A run folder or a devkit CSV.")],
    second: Annotated[Path, typer.Argument(metavar="RUN|CSV", help="Changes are this minus the first.")],
    out: Annotated[Path | None, typer.Option(help="The page of two runs. Default: SECOND/compare-FIRST.html.")] = None,
    page: Annotated[bool | None, typer.Option(help="Write that page. Default: yes, unless --json lacks --out.")] = None,
    worst: Annotated[int, typer.Option(min=0, help="How many of the most changed scenes get a replay.")] = _WORST,
    scenes: AskedScenes = None,
    lists_all: Annotated[bool, typer.Option("--all", help="List every scene that differs, as with a CSV.")] = False,
    data: MovedData = None,
    maps: MovedMaps = None,
    as_json: AsJson = False,
) -> None:
    """Give the change between two runs, its confidence interval, and the scenes fixed and broken."""
    from simharness.debugging.comparison import compare
    from simharness.debugging.wording import comparison_lines
    from simharness.report.writing import write_comparison
    from simharness.runs.progress import progress_bar
    from simharness.scenarios.errors import SettingError
    from simharness.scenarios.files import to_json

    comparison = compare(first, second, data, maps)
    if comparison.runs is None and (out or page):
        raise SettingError("A CSV holds no drives, so there is no page to write.")
    lines = comparison_lines(comparison.account, lists_all or comparison.runs is None)
    print(to_json(comparison.account) if as_json else "\n".join(lines), flush=True)
    if comparison.runs and (page if page is not None else out or not as_json):
        written = write_comparison(comparison, out, worst, scenes or [], progress_bar)
        print(f"\n{written}", file=sys.stderr if as_json else sys.stdout)


@app.command("stress")
def stress_command(
    token: Annotated[str, typer.Argument(metavar="TOKEN", help="The scene to vary.")],
    out: Annotated[Path, typer.Option(help="The folder for stress.html and stress.json.")],
    run: Annotated[Path | None, typer.Option(help="Take the options that are not given from this run.")] = None,
    vary: Annotated[list[str] | None, typer.Option(help="Only pose, speed, leader or cut-in; may be repeated.")] = None,
    policy: Annotated[str | None, typer.Option(help=POLICY_HELP)] = None,
    policy_arg: PolicyArguments = None,
    policy_python: PolicyPython = None,
    policy_timeout: PolicyTimeout = None,
    device: Device = None,
    data: Data = None,
    maps: Maps = None,
    split: SplitName = None,
    closed_loop: Annotated[bool, typer.Option("--closed-loop", help="Ask for new plans while driving.")] = False,
    horizon: Annotated[float | None, typer.Option(help="As for eval.")] = None,
    replan_interval: Annotated[float | None, typer.Option(help="As for eval.")] = None,
    traffic: Annotated[str | None, typer.Option(help="As for eval. Variants that add a vehicle have log.")] = None,
    cameras: Annotated[str | None, typer.Option(help="rendered or none: photographs do not show a variant.")] = None,
) -> None:
    """Vary a scene's start and its traffic, drive each variant, and draw where the policy fails."""
    given = {name: value for name, value in locals().items() if value is not None and value is not False}
    from simharness.debugging.wording import stress_lines
    from simharness.report.writing import write_stress
    from simharness.runs.progress import progress_bar

    if arguments := given.pop("policy_arg", None):
        given["policy_args"] = policy_arguments(arguments)
    options = {name: value for name, value in given.items() if name not in ("token", "run", "vary")}
    result, written = write_stress(token, run, options, vary or [], progress_bar)
    print("\n".join([*stress_lines(result), "", written]))


@app.command()
def video(
    run: RunPath,
    token: Token,
    out: Annotated[Path | None, typer.Option(help="A new .webm, .mp4 or .gif file. Default: TOKEN.webm.")] = None,
    data: MovedData = None,
    maps: MovedMaps = None,
) -> None:
    """Write a scene's replay as a video or a GIF."""
    from simharness.debugging.run import open_run
    from simharness.debugging.video import write_video

    out = out or _named_after(token, ".webm")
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
    opened = open_run(run, data, maps)
    *before, _ = save_scene(opened, token, out, images)
    for note in opened.doubts(row := opened.row(token), opened.find(row)[1]):
        print(note, file=sys.stderr)
    print(
        f"Wrote {out}, {out.stat().st_size / 1e3:.0f} kB",
        *(f"with the scene {t} before it, for EC" for t in before),
        sep=", ",
    )


def _named_after(token: str, suffix: str) -> Path:
    from urllib.parse import quote

    return Path(quote(token, safe="+") + suffix)
