"""The summary of a run of continuations as people read it."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import Console
from rich.table import Table

from simharness.metrics.continuation.protocols import GROUPS
from simharness.runs.presentation import counted, coverage_notes, percent, scenes_of

_METRES = {
    "min_ade": "future steps, best joint sample",
    "min_ade_per_agent": "each agent's best sample",
    "min_ade_sim_agents": "Waymo's, history averaged in",
    "min_fde": "best joint sample, ego aside",
    "coverage": "between the samples' ends",
}
_RATES = ("miss_rate", "collision_rate", "offroad_rate", "traffic_light_violation_rate")


def show_continuations(summary: Mapping[str, Any], console: Console) -> None:
    source = summary["model"] or "saved rollouts"
    samples = " or ".join(map(str, summary["samples"])) or "no"
    console.print(f"{scenes_of(summary)}: {summary['protocol']}, {samples} samples of {source}\n")
    if summary["scored"] and summary["failed"] < summary["scenes"]:
        console.print(_table(summary))
        console.print()
    for line in continuation_notes(summary):
        console.print(line)


def _table(summary: Mapping[str, Any]) -> Table:
    table = Table.grid(padding=(0, 2))
    for side in "left", "right", "left":
        table.add_column(justify=side)
    table.add_row("realism", percent(summary["realism"]), "%", style="bold")
    for group, features in GROUPS.items():
        table.add_row(f"  {group}", percent(summary[group]), "%")
        for feature in features:
            table.add_row(f"    {feature}", percent(summary[f"{feature}_likelihood"]), "%", style="dim")
    for name, meaning in _METRES.items():
        table.add_row(name, "-" if summary[name] is None else f"{summary[name]:.3f}", f"m  {meaning}")
    for name in _RATES:
        table.add_row(name, percent(summary[name]), "%")
    return table


def continuation_notes(summary: Mapping[str, Any]) -> Iterator[str]:
    if not summary["scored"]:
        yield "The scenes have no logged future, so only rollouts were made. `simharness export-waymo` writes them."
    if summary["sees_future"]:
        yield "CEILING: `log` replays the logged future. It is no model, and its scores are not results."
    if summary["protocol"] == "navsim":
        yield "No benchmark uses the protocol `navsim`: its logs are interpolated from 2 Hz."
    for count in sorted(set(summary["undefined"].values())):
        names = ", ".join(name for name, scenes in summary["undefined"].items() if scenes == count)
        yield f"In {counted(count, 'scene')} no logged step counts for these, so their means leave them out: {names}."
    yield from coverage_notes(summary)
    if summary["failed"]:
        yield f"FAILED: {counted(summary['failed'], 'scene')}, left out of the means. See `error` in scenes.parquet."
