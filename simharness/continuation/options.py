"""What a user asks of a run of continuations."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simharness.agents.plugins.hosting import PolicySpec
from simharness.agents.plugins.remote import policy_spec
from simharness.continuation.asking import LOG, MODELS
from simharness.continuation.futures import MOST_SAMPLES
from simharness.scenarios.errors import SettingError
from simharness.scenarios.opening import PathLike


@dataclass(frozen=True, kw_only=True)
class ContinuationOptions:
    """The options of `simharness continue`, under the same names. Several models or rollouts form an ensemble."""

    out: PathLike
    data: PathLike | None = None
    split: PathLike | None = None
    maps: PathLike | None = None
    model: str | Sequence[str] | None = None
    model_args: Mapping[str, Any] = field(default_factory=dict)
    model_python: PathLike | None = None
    model_timeout: float | None = None
    model_per_worker: bool = False
    rollouts: PathLike | Sequence[PathLike] | None = None
    protocol: str | None = None
    samples: int = 32
    seed: int = 0
    keep_rollouts: bool = True
    limit: int | None = None
    skip_missing: bool = False
    overwrite: bool = False
    workers: int | None = 1  # None for all cores
    ray: str | None = None

    def __post_init__(self) -> None:
        if bool(self.model) == bool(self.rollouts):
            raise SettingError("Give either --model or --rollouts.")
        if LOG in self.model_names and len(self.model_names) > 1:
            raise SettingError(f"The model {LOG} sees the future, so it joins no ensemble.")
        if (self.model_args or self.model_python) and self.model_names in ([], [LOG]):
            raise SettingError("--model-arg and --model-python need a model of your own.")
        if any(path.is_relative_to(Path(self.out).resolve()) for path in self.rollout_paths):
            raise SettingError(f"The run would replace the rollouts that it reads in {self.out}. Choose another --out.")
        if not 1 <= self.samples <= MOST_SAMPLES:
            raise SettingError(f"--samples must be from 1 to {MOST_SAMPLES}, not {self.samples}.")
        if min(count for count in (1, self.workers, self.limit) if count is not None) < 1:
            raise SettingError("--workers and --limit must be at least 1.")

    @property
    def model_names(self) -> list[str]:
        return [self.model] if isinstance(self.model, str) else list(self.model or ())

    @property
    def rollout_paths(self) -> list[Path]:
        paths = [self.rollouts] if isinstance(self.rollouts, str | os.PathLike) else self.rollouts or ()
        return [Path(path).expanduser().resolve() for path in paths]

    def specs(self) -> list[PolicySpec]:
        """None for `log`, which is no plug-in."""
        names = [name for name in self.model_names if name != LOG]
        return [
            policy_spec(name, self.model_args, None, self.model_python, self.model_timeout, MODELS) for name in names
        ]
