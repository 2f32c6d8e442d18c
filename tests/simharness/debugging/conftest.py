import contextlib
import io

import pytest

from simharness import evaluate
from simharness.cli import app


@pytest.fixture(scope="session")
def command():
    """Runs a command in this process and returns what it printed. Its errors are raised."""

    def run(*arguments):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            assert not app(list(map(str, arguments)), standalone_mode=False), printed.getvalue()
        return printed.getvalue()

    return run


@pytest.fixture(scope="session")
def runs(data, tmp_path_factory):
    """Tests that write into a run take `own_run`."""
    folder, few = tmp_path_factory.mktemp("runs"), {"data": data, "split": "few"}
    evaluate(out=folder / "one-stage", policy="constant-velocity", **few)
    evaluate(out=folder / "human", policy="human", **few)
    evaluate(out=folder / "closed-loop", policy="constant-velocity", closed_loop=True, horizon=5, **few)
    evaluate(out=folder / "two-stage", policy="constant-velocity", data=data, split="staged")
    return folder


@pytest.fixture
def own_run(own_data, tmp_path):
    """Of `own_data`, which a test may move or change."""
    evaluate(out=tmp_path / "run", policy="constant-velocity", data=own_data, split="few")
    return tmp_path / "run"
