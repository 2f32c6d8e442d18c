"""A policy in another interpreter. A crash or a hang there costs the scene, and the policy is started again."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from simharness.agents.plugins import guest
from simharness.agents.plugins.channel import Child
from simharness.agents.plugins.hosting import (
    Answer,
    Host,
    PlanRequest,
    PolicyHost,
    PolicySpec,
    one_by_one_on_failure,
)
from simharness.agents.plugins.loading import POLICIES, PlugInKind, absolute_name
from simharness.agents.policy import Observation, views_of
from simharness.scenarios import clock
from simharness.scenarios.errors import PolicyError, SettingError, SimharnessError

_EXIT_PATIENCE_S = 5.0
_LONGEST_TIMEOUT_S = 86_400


def policy_spec(
    name: Any,
    arguments: Mapping[str, Any],
    device: str | None,
    python: Any,
    timeout_s: float | None,
    kind: PlugInKind = POLICIES,
) -> PolicySpec:
    """From the command line's options."""
    spec = PolicySpec(absolute_name(name, kind) if isinstance(name, str) else name, dict(arguments), device, kind=kind)
    noun = kind.noun
    if python is None:
        if timeout_s is not None:
            raise SettingError(f"--{noun}-timeout needs --{noun}-python: only another process can be stopped.")
        return spec
    if spec.is_built_in:
        raise SettingError(f"The {noun} {name} is built in, so it runs without --{noun}-python.")
    if timeout_s is not None and not 0 < timeout_s <= _LONGEST_TIMEOUT_S:
        raise SettingError(f"--{noun}-timeout must be above 0 and at most {_LONGEST_TIMEOUT_S} s, not {timeout_s}.")
    # Links are not followed, since a virtual environment's interpreter is one.
    path = os.path.abspath(shutil.which(os.path.expanduser(python)) or python)
    return spec._replace(python=path, timeout_s=timeout_s or spec.timeout_s)


def open_host(spec: PolicySpec) -> Host:
    return PolicyHost(spec) if spec.python is None else RemoteHost(spec)


class RemoteHost:
    def __init__(self, spec: PolicySpec) -> None:
        self._spec, self._noun = spec, spec.kind.noun
        self._child: Child | None = None
        self._start()
        if self.traits.privileged:
            self.close()
            raise PolicyError(
                f"A privileged {self._noun} needs simharness itself, so it cannot use --{self._noun}-python."
            )

    def load(self) -> None:
        self._set_up("load")

    def answer(self, request: PlanRequest) -> Answer:
        return one_by_one_on_failure(self._answer, request)

    def close(self) -> None:
        self._stop(_EXIT_PATIENCE_S)

    def _start(self) -> None:
        agents, scenarios = os.path.dirname(os.path.dirname(guest.__file__)), os.path.dirname(clock.__file__)
        try:
            self._child = Child([str(self._spec.python), guest.__file__, agents, scenarios])
        except OSError as error:
            raise PolicyError(f"Cannot run --{self._noun}-python {self._spec.python}: {error.strerror}.") from error
        self._set_up(self._spec)

    def _stop(self, patience_s: float) -> int | None:
        child, self._child = self._child, None
        return child.stop(patience_s) if child else None

    def _set_up(self, message: Any) -> None:
        """Loading has no time limit."""
        assert self._child is not None
        try:
            self._child.channel.send(message)
            kind, content = self._child.channel.receive()
        except (EOFError, ConnectionError) as error:
            raise PolicyError(
                f"{self._spec.python} ended with exit code {self._stop(_EXIT_PATIENCE_S)} while loading "
                f"the {self._noun}. It needs Python 3.9 or newer, with NumPy."
            ) from error
        except KeyboardInterrupt:
            self._stop(0.0)
            raise
        if kind == "error":
            self.close()
            raise content
        self.traits = content

    def _answer(self, request: PlanRequest) -> Answer | str:
        if self._child is None:
            self._start()
            self.load()
            request = request._replace(is_first=True)
        assert self._child is not None
        channel, deadline = self._child.channel, time.monotonic() + self._spec.timeout_s
        try:
            channel.send(request._replace(observations=list(map(_without_loaders, request.observations))), shared=True)
            while True:
                kind, content = channel.receive(max(deadline - time.monotonic(), 0.0))
                if kind == "done":
                    self.traits = self.traits._replace(later_files=content[1])
                    return content[0]
                position, key = content
                try:
                    channel.send(views_of(request.observations[position])[key].image, shared=True)
                except SimharnessError as error:
                    channel.send(error)
        except TimeoutError:
            self._stop(0.0)
            limit = f"{self._spec.timeout_s:g} s (--{self._noun}-timeout)"
            return f"The {self._noun} gave no answer within {limit}, and was stopped."
        except (EOFError, ConnectionError):
            return f"The {self._noun}'s process ended with exit code {self._stop(_EXIT_PATIENCE_S)}."


def _without_loaders(obs: Observation) -> Observation:
    """The other interpreter cannot decode or draw, so it asks for what it lacks."""
    if "cameras" not in obs:
        return obs
    return obs | {"cameras": {name: [replace(v, load=None) for v in views] for name, views in obs["cameras"].items()}}
