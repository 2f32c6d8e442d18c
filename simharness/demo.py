"""`simharness demo`: the vision planner drives the generated scenes in the closed loop."""

import shlex
from pathlib import Path

import numpy as np
from rich.console import Console

from simharness.debugging.pictures import Drawing, picture
from simharness.debugging.run import open_run
from simharness.report.writing import write_report
from simharness.runs.evaluation import evaluate
from simharness.runs.presentation import score_table
from simharness.runs.progress import progress_bar

_HORIZON_S, _PICTURED_S, _PICTURES_ACROSS = 8.0, 1.5, 3
_TRAFFIC = "log"  # IDM vehicles would keep their lanes, so nobody would cut in


def run_demo(folder: Path, console: Console) -> None:
    console.print(f"`vision` drives the generated scenes: closed loop, {_TRAFFIC} traffic, rendered cameras\n")
    summary = evaluate(
        progress_bar, out=folder, policy="vision", closed_loop=True, horizon=_HORIZON_S, traffic=_TRAFFIC
    )
    run = open_run(folder)
    rows = {token: run.row(token) for token in run.index}
    console.print(score_table(rows | {"mean": summary}))
    worst = min(rows, key=lambda token: rows[token]["epdms"])
    console.print(f"\nTo see why a scene lost points: {shlex.join(['simharness', 'explain', str(folder), worst])}")
    views = [picture(run.replay(token), time=_PICTURED_S).pixels for token in rows]
    lines = [np.hstack(views[first : first + _PICTURES_ACROSS]) for first in range(0, len(views), _PICTURES_ACROSS)]
    Drawing(np.vstack(lines)).save(folder / "demo.png")
    console.print(f"The camera and the view from above: {folder / 'demo.png'}")
    console.print(write_report(folder, None, worst=len(rows), progress=progress_bar))
