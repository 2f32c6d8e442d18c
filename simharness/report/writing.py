"""Makes each kind of page, writes it, and says what was written."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simharness.debugging.comparison import Comparison
from simharness.debugging.fans import SampledRun, open_any_run
from simharness.debugging.stress import Stress, stress, stress_setting
from simharness.report.comparison_page import comparison_page
from simharness.report.continuation_page import continuation_page
from simharness.report.page import Page, refuse_foreign, write_page
from simharness.report.run_page import run_page
from simharness.report.stress_page import stress_page
from simharness.runs.presentation import counted
from simharness.runs.progress import Progress, no_progress
from simharness.runs.store import REPORT
from simharness.scenarios.errors import RunError
from simharness.scenarios.files import write_json
from simharness.scenarios.opening import PathLike


def write_report(
    run: Path,
    out: Path | None,
    worst: int,
    asked: Sequence[str] = (),
    data: PathLike | None = None,
    maps: PathLike | None = None,
    progress: Progress = no_progress,
) -> str:
    out = out or (run / REPORT if run.is_dir() else run.with_suffix(".html"))
    refuse_foreign(out)
    opened = open_any_run(run, data, maps)
    if isinstance(opened, SampledRun):
        return _write(out, continuation_page(opened, worst, asked, progress))
    return _write(out, run_page(opened, worst, asked, progress))


def write_comparison(
    comparison: Comparison, out: Path | None, worst: int, asked: Sequence[str] = (), progress: Progress = no_progress
) -> str:
    first, second = (side.path for side in comparison.results)
    out = out or (second if second.is_dir() else second.parent) / f"compare-{first.resolve().name}.html"
    refuse_foreign(out)
    return _write(out, comparison_page(comparison, worst, asked, progress))


def write_stress(
    token: str, run: Path | None, given: dict[str, Any], only: Sequence[str] = (), progress: Progress = no_progress
) -> tuple[Stress, str]:
    """`given` are fields of `Options`."""
    page, account = (Path(given["out"]) / name for name in ("stress.html", "stress.json"))
    if page.exists() or account.exists():
        raise RunError(f"{page.parent} holds a stress test already. Choose another --out.")
    setting = stress_setting(token, run, given)
    result = stress(setting, only, progress)
    write_json(account, result.account())
    return result, _write(page, stress_page(setting.scene, result, progress))


def _write(out: Path, page: Page) -> str:
    write_page(out, page)
    written = f"Wrote {out}, {out.stat().st_size / 1e6:.1f} MB, with {counted(len(page.replays), 'replay')}"
    return "\n".join([*page.problems, written])
