"""Times every feature through its public interface, beside the peers whose interpreters are given.

python benchmarks/speed.py --reference ../shared [--devkit-python PATH] [--waymo-python PATH] [--only NAME ...]
"""

import argparse
import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import speed_eval
import speed_loop
import speed_scale
import speed_score
from bench import COMMAND, HERE, Bench, usage_of

_TABLES = (
    *(speed_eval.one_stage, speed_eval.two_stage, speed_eval.modes, speed_eval.commands, speed_eval.start_up),
    *(speed_score.batches, speed_score.labelling, speed_loop.closed_loop, speed_loop.inputs),
    *(speed_scale.large, speed_scale.scaling),
)


def _script(name: str, *arguments: object) -> None:
    """These print tables of their own."""
    print(flush=True)
    subprocess.run([sys.executable, HERE / name, *map(str, arguments)], check=True)


def _cameras(bench: Bench) -> None:
    _script("cameras.py", "--reference", bench.reference, "--only", "speed")


def _report(bench: Bench) -> None:
    where = ["--data", bench.large, "--split", speed_scale.ONE_STAGE] if bench.large else bench.where_options
    usage_of([*COMMAND, "eval", *where, "--policy", "constant-velocity", "--out", run := bench.folder()])
    _script("report.py", run)


def _continuations(options: argparse.Namespace, bench: Bench) -> None:
    peers = {"waymo-python": options.waymo_python, "trajtok": options.trajtok}
    given = (f"--{name}={value}" for name, value in peers.items() if value)
    _script("continuations.py", "--shared", bench.reference / "sim-agents", *given)


def main() -> None:
    options = argparse.Namespace()
    benchmarks = {table.__name__: table for table in _TABLES}
    benchmarks |= {"cameras": _cameras, "report": _report, "continuations": functools.partial(_continuations, options)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--reference", type=Path, required=True, help="the folder of reference data")
    parser.add_argument("--devkit-python", type=Path, help="an interpreter that can import navsim")
    parser.add_argument("--waymo-python", help="an interpreter that has waymo-open-dataset")
    parser.add_argument("--trajtok", help="a checkout of TrajTok; that interpreter then also needs torch")
    parser.add_argument("--large", type=Path, help="where navsim_sets.py has written, to spare writing it again")
    parser.add_argument("--only", nargs="+", choices=benchmarks, default=list(benchmarks))
    parser.parse_args(namespace=options)
    print("| Work | simharness | Peer | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(options.reference.resolve(), options.devkit_python, options.large, Path(work))
        for name in options.only:
            benchmarks[name](bench)


if __name__ == "__main__":
    main()
