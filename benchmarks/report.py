"""Times `simharness report` on a large run, the page in headless Chromium, and the search of `explain`.

python benchmarks/report.py RUN [RUN ...]

For a run of navtest's size without navtest, see benchmarks/navsim_sets.py.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from devkit import child_cpu_seconds

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from browser import chromium

from simharness import open_run
from simharness.debugging.explanation import explain
from simharness.debugging.results import results_of_run

_REPEATS = 3  # the quickest counts
_SEARCHES = 100
_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def build(run: Path, out: Path) -> tuple[float, float]:
    """Wall and CPU seconds of the whole command."""
    started = time.monotonic()
    cpu, _ = child_cpu_seconds([sys.executable, "-m", "simharness", "report", run, "--out", out])
    return time.monotonic() - started, cpu


def browse(path: Path) -> dict[str, float]:
    """Wall seconds from each action until its result is painted, in a new browser."""
    with chromium() as browser:
        page, seconds = browser.new_page(), {}
        actions: dict[str, tuple[Callable[[], object], str]] = {
            "open": (lambda: page.goto(path.as_uri()), ".rows .row"),
            "show a scene": (lambda: page.dispatch_event(".rows .row", "click"), "#scene canvas"),
            "go back": (lambda: page.keyboard.press("Escape"), ".rows .row"),
            "sort": (lambda: page.dispatch_event(".head button", "click"), ".rows .row"),
            "search": (lambda: page.fill("[name=find]", "1"), ".rows .row"),
        }
        for name, (act, result) in actions.items():
            started = time.monotonic()
            act()
            page.wait_for_selector(result)
            page.evaluate(_PAINTED)
            seconds[name] = time.monotonic() - started
        return seconds


def searches(path: Path) -> str:
    """Over a sample of the failed scenes, once the kernels, the log and the map are loaded."""
    run, seconds, passed = open_run(path), [], []
    failed = np.array(list(run.index))[results_of_run(run, "epdms").failed].tolist()
    for token in failed[:: len(failed) // _SEARCHES + 1]:
        explain(run, token, with_search=False)
        started = time.process_time()
        if search := explain(run, token).account["search"]:
            seconds.append(time.process_time() - started)
            passed.append(search["passes"])
    median, most = np.percentile(seconds, [50, 100])
    return f"{sum(passed)} of {len(passed)} find a plan; {median:.3f} s of CPU at the median, at most {most:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    for run in parser.parse_args().runs:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "report.html")
            wall, cpu = min(build(run, out) for _ in range(_REPEATS))
            visits = [browse(out) for _ in range(_REPEATS)]
            print(f"{run}: built in {wall:.1f} s ({cpu:.1f} s of CPU), {out.stat().st_size / 1e6:.1f} MB")
            print(*(f"  {name}: {min(visit[name] for visit in visits):.2f} s" for name in visits[0]), sep="\n")
            print(f"  searches: {searches(run)}", flush=True)


if __name__ == "__main__":
    main()
