"""A finished run of continuations: its rows, and its rollouts as a Waymo submission."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from simharness.continuation import npz
from simharness.continuation.waymo_submission import write_submission
from simharness.runs import store
from simharness.scenarios.errors import RunError
from simharness.scenarios.kernels import Array

_CHALLENGE_SAMPLES = 32


class ContinuationRun:
    def __init__(self, folder: Path) -> None:
        self.folder, self.summary = folder, store.read_finished_summary(folder)
        if self.summary.get("kind") != store.CONTINUATION:
            raise RunError(f"{folder} is a run of `simharness eval`, and this needs one of `simharness continue`.")
        self.rows = store.read_table(folder / store.SCENES)

    def export(self, path: Path, about: Mapping[str, Any]) -> Iterator[str]:
        """Writes the submission, and then says what the leaderboard would object to."""
        summary, tokens = self.summary, self.rows["token"].to_pylist()
        if summary["failed"]:
            raise RunError(f"{self.folder}: {summary['failed']} scenes failed, so they have no rollouts to submit.")
        write_submission(path, len(tokens), ((token, *self._rollouts(token)[:2]) for token in tokens), about)
        yield f"Wrote the rollouts of {len(tokens)} scenarios to {path}"
        if not summary["protocol"].startswith("wosac") or summary["samples"] != [_CHALLENGE_SAMPLES]:
            yield f"The leaderboard takes only {_CHALLENGE_SAMPLES} samples under a wosac protocol."
        if not summary["complete"]:
            yield "The run is a subset, and the leaderboard needs every scenario."
        if lacking := [
            name for name in ("account_name", "unique_method_name", "num_model_parameters") if not about.get(name)
        ]:
            yield f"The leaderboard also needs: {', '.join(lacking)}."

    def _rollouts(self, token: str) -> tuple[Array, Array, Array | None]:
        if not self.summary["settings"]["keep_rollouts"]:
            raise RunError(f"{self.folder} was run with --no-keep-rollouts, so it has only scores.")
        return npz.read_npz(npz.path_in_run(self.folder, token))
