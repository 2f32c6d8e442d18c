"""A run's summary as people read it, in percent."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from simharness.metrics.findings import METRICS

GIVE_GROUPS = "Give the split file that has `reactive_all_mapping`, not its scene filter: such as --split navhard."


def text_console(stderr: bool = False) -> Console:
    """Users' names and paths stay plain text."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def percent(value: float | None, decimals: int = 2) -> str:
    return "-" if value is None or math.isnan(value) else f"{100 * value:.{decimals}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def scenes_of(summary: Mapping[str, Any]) -> str:
    """Such as "12,146 scenes of navtest"."""
    origin = summary["split"] or summary["settings"]["data"] or "the demo (for yours, give --data or --split)"
    return f"{counted(summary['scenes'], 'scene')} of {origin}"


def score_table(rows: Mapping[str, Mapping[str, Any]]) -> Table:
    table = Table("", box=box.SIMPLE_HEAD, padding=0, show_edge=False)
    for name in (*METRICS, "epdms"):
        table.add_column(name.upper(), justify="right", min_width=5, style="bold" if name == "epdms" else None)
    for label, scores in rows.items():
        table.add_row(label, *(percent(scores.get(name), 1) for name in METRICS), percent(scores["epdms"]))
    return table


def show_summary(summary: Mapping[str, Any], console: Console) -> None:
    labels = f"{summary['protocol']}, {summary['traffic']} traffic, cameras: {summary['cameras']}"
    console.print(f"{scenes_of(summary)}: {labels}\n")
    if summary.get("scored", True):
        stages = {"stage one": "stage_one", "stage two": "stage_two"} if "groups" in summary else {}
        rows = {label: summary[key] for label, key in stages.items()} | {"combined" if stages else "mean": summary}
        console.print(score_table(rows))
        console.print()
    for line in summary_notes(summary):
        console.print(line)


def summary_notes(summary: Mapping[str, Any]) -> Iterator[str]:
    if not summary.get("scored", True):
        yield "The split has no annotations, so only plans were made. `simharness export` writes them as a submission."
    else:
        yield f"EPDMS without the human filter (epdms_pre_fix): {percent(summary['epdms_pre_fix'])}"
    if summary.get("pdms_scenes"):
        yield f"PDMS (v1.1) over {counted(summary['pdms_scenes'], 'scene')}: {percent(summary['pdms'])}"
    elif "pdms_reason" in summary:
        yield f"No PDMS: {summary['pdms_reason']}"
    if "epdms_custom" in summary:
        yield _custom(summary)
    if "groups" in summary:
        yield (
            f"Combined is the mean over {summary['groups']} groups of stage one times weighted stage two. "
            f"In {summary['groups_with_uniform_weights']}, no start was near the plan's end and weights were uniform."
        )
    elif summary.get("synthetic_scenes"):
        yield f"{counted(summary['synthetic_scenes'], 'synthetic scene')} had IDM traffic and no human filter."
        if summary["protocol"] == "one-stage" and summary.get("scored", True):
            yield f"NOT A TWO-STAGE SCORE: this is a plain mean. {GIVE_GROUPS}"
    if summary["protocol"] == "closed-loop":
        yield "Closed-loop scores are not comparable with the leaderboard's."
    elif summary["traffic"] not in ("log", "idm"):
        yield f"No leaderboard uses {summary['traffic']} traffic. The devkit's `reactive` is --traffic idm."
    if summary.get("batch_error"):
        yield f"batch() failed, so scenes were asked one by one: {summary['batch_error'].splitlines()[-1]}"
    if summary.get("frames"):
        yield from _frame_notes(summary["frames"])
    if summary.get("unfiltered_scenes"):
        yield f"In {counted(summary['unfiltered_scenes'], 'scene')} the tracked human left its log and forgave nothing."
    yield from coverage_notes(summary)
    if summary["failed"]:
        yield f"FAILED: {counted(summary['failed'], 'scene')} with an error, scored 0. See `error` in scenes.parquet."


def coverage_notes(summary: Mapping[str, Any]) -> Iterator[str]:
    """What a run lacks of its split."""
    for reason, count in summary["left_out"].items():
        yield f"SUBSET: {counted(count, 'scene')} left out: {reason}."
    if unread := summary.get("unread_sources"):
        yield f"SUBSET: --limit left {unread:,} more files or records unread."
    for heading, count in summary["missing"].items():
        yield f"INCOMPLETE, a partial run. {heading}: {count}."
    if summary["subset"] and not (summary["left_out"] or summary["missing"] or unread):
        yield "SUBSET: the split has max_scenes."


def folder_line(summary: Mapping[str, Any], folder: object) -> str:
    reused = f"{counted(summary['reused_scenes'], 'scene')} kept from before; --overwrite starts again"
    return f"Run folder: {folder}" + f" ({reused})" * bool(summary["reused_scenes"])


def _frame_notes(frames: Mapping[str, Any]) -> Iterator[str]:
    if set(frames["sources"]) - {"recorded", "rendered"}:
        yield (
            f"Frames: {', '.join(f'{count} {source}' for source, count in frames['sources'].items())}; "
            f"{frames['mean_distance_m']:.2f} m from a recorded pose (at most {frames['max_distance_m']:.2f}), "
            f"{frames['mean_filled']:.1%} of pixels filled in (at most {frames['max_filled']:.1%})."
        )
    if frames["untrusted_scenes"]:
        yield (
            f"UNTRUSTED: {counted(frames['untrusted_scenes'], 'scene')} left the range in which frames can be trusted. "
            "The column `untrusted_reason` of scenes.parquet says when and how."
        )


def _custom(scores: Mapping[str, Any]) -> str:
    weights = ", ".join(f"{name}={weight:g}" for name, weight in scores["custom_weights"].items())
    return f"With custom weights ({weights}), not the benchmark's: {percent(scores['epdms_custom'])}"


def show_rescored_csv(result: Mapping[str, Any], console: Console) -> None:
    console.print(f"{result['scenes']} scenes, {result['protocol']}; {result['failed']} failed.")
    console.print(f"{result['disagreeing']} rows have a total that disagrees with their own columns.")
    for label, scores in {"": result, "Stage one ": result.get("stage_one")}.items():
        if scores:
            name = "pdms" if "pdms" in scores else "epdms"
            own = f"unknown, since {scores['epdms_reason']}" if "epdms_reason" in scores else percent(scores[name])
            console.print(f"{label}{name.upper()} as published: {percent(scores['published'])}")
            console.print(f"{label}{name.upper()} from the rows' own columns: {own}")
            if "epdms_custom" in scores:
                console.print(_custom(scores))
