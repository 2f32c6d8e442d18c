"""Runs a task over items: in this process, in worker processes, or on a Ray cluster."""

import contextlib
import gc
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import wait
from typing import Any, Protocol, cast

from simharness.agents.plugins.channel import Channel, Child
from simharness.scenarios.errors import RunError, SettingError, SimharnessError

_SEND_EVERY_S, _EXIT_PATIENCE_S = 0.1, 5.0
# A new interpreter, as a fork would inherit the policy's threads and the run's lock. The main process answers Ctrl-C.
_WORKER = """
import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)
import json, os, sys; sys.path[:] = json.loads(sys.argv[1]); os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
from simharness.runs.pools import work; work(*sys.argv[2:])
"""
_kept: dict[str, Any] = {}


class Request(Protocol):
    @property
    def is_continued(self) -> bool:
        """Whether the host is to serve nobody else before this worker's next message."""


Ask = Callable[[Any], Any]  # answers requests, always in the main process
Task = Callable[[Any, Ask | None], Iterator[Any]]


class Pool(Protocol):
    @property
    def size(self) -> int: ...

    def stream(self, task: Task, items: Sequence[Any], ask: Ask | None = None) -> Iterator[Any]:
        """All that the task yields, in any order."""

    def close(self) -> None: ...


class Workers:
    """What `--workers` and `--ray` ask for, started when first needed. By default, one for each core."""

    def __init__(self, count: int | None, ray: str | None = None) -> None:
        self._count, self._ray = count, ray
        self._pool: Pool | None = None

    def pool(self, is_small: bool = False) -> Pool:
        """Unless told otherwise, work that takes less than starting workers is done here."""
        if is_small and self._count is None and not self._ray:
            return InlinePool()
        if self._pool is None:
            self._pool = RayPool(self._ray) if self._ray else _local_pool(self._count)
        return self._pool

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()


def _local_pool(size: int | None) -> Pool:
    size = size or (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)
    return ProcessPool(size) if size > 1 and os.name == "posix" else InlinePool()


def kept_for_run(run_id: str, load: Callable[[], Any]) -> Any:
    """A worker's own copy of a policy or of models. It is closed when the worker turns to another run."""
    if run_id not in _kept:
        while _kept:
            _kept.popitem()[1].close()
        _kept[run_id] = load()
    return _kept[run_id]


class InlinePool:
    size = 1

    def stream(self, task: Task, items: Sequence[Any], ask: Ask | None = None) -> Iterator[Any]:
        for item in items:
            yield from task(item, ask)

    def close(self) -> None:
        pass


class ProcessPool:
    """Unlike the standard pools, it streams results and lets a task call back into the main process."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._workers: dict[Channel, Child] = {}

    def stream(self, task: Task, items: Sequence[Any], ask: Ask | None = None) -> Iterator[Any]:
        while len(self._workers) < min(self.size, len(items)):
            child = Child([sys.executable, "-c", _WORKER, json.dumps(sys.path)])
            self._workers[child.channel] = child
        waiting, busy = list(reversed(items)), list[Channel]()
        idle, served = list(self._workers), None
        while waiting or busy:
            try:
                while waiting and idle:
                    busy.append(worker := idle.pop())
                    worker.send((task, waiting.pop(), ask is not None))
                ready = wait(cast(Any, [served] if served else busy))
                worker = next(worker for worker in busy if worker in ready)
                (kind, content), served = worker.receive(), None
                busy.remove(worker)  # and back in at the end, so that each gets its turn
                (idle if kind == "done" else busy).append(worker)
                if kind == "request":
                    worker.send(cast(Ask, ask)(content))
                    served = worker if content.is_continued else None
            except (EOFError, ConnectionError) as error:
                raise RunError(
                    f"A worker died with exit code {self._workers.pop(worker).stop(_EXIT_PATIENCE_S)}; -9 often means "
                    "a lack of memory. Finished scenes are kept, and the same command resumes."
                ) from error
            if kind == "error":
                raise content
            if kind != "request":
                yield from content

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].stop()


def work(socket_descriptor: str, memory_descriptor: str) -> None:
    """A worker's life."""
    main, is_first = Channel(int(socket_descriptor), int(memory_descriptor)), True

    def ask(request: Request) -> Any:
        main.send(("request", request), shared=True)
        return main.receive()

    with contextlib.suppress(EOFError, ConnectionError):  # the main process has gone
        while True:
            task, item, may_ask = main.receive()
            try:
                results, sent_at = [], time.monotonic()
                for result in task(item, ask if may_ask else None):
                    results.append(result)
                    if may_ask or time.monotonic() - sent_at > _SEND_EVERY_S:  # the host may be waiting for word
                        main.send(("results", results))
                        results, sent_at = [], time.monotonic()
                main.send(("done", results))
                if is_first:
                    gc.freeze()  # the libraries and kernels, which full collections need not go through
                is_first = False
            except SimharnessError as error:
                main.send(("error", error))


class RayPool:
    """Tasks cannot call back, and their results arrive when an item is finished."""

    def __init__(self, address: str) -> None:
        try:
            import ray
        except ImportError as error:
            raise SettingError('--ray needs the extra: pip install ".[ray]" in the simharness checkout.') from error
        try:
            ray.init(address=address, logging_level="warning")
        except (OSError, RuntimeError, ValueError) as error:
            raise RunError(f"Cannot reach Ray at {address}: {error}") from error
        self._ray = ray
        self.size = max(int(ray.cluster_resources().get("CPU", 1)), 1)

    def stream(self, task: Task, items: Sequence[Any], ask: Ask | None = None) -> Iterator[Any]:
        remote = self._ray.remote(_collect)
        pending = [remote.remote(task, item) for item in items]
        while pending:
            finished, pending = self._ray.wait(pending)
            try:
                results = self._ray.get(finished[0])
            except self._ray.exceptions.RayError as error:
                cause = getattr(error, "cause", None)
                raise cause if isinstance(cause, SimharnessError) else RunError(f"Ray failed: {error}") from error
            yield from results

    def close(self) -> None:
        self._ray.shutdown()


def _collect(task: Task, item: Any) -> list[Any]:
    return list(task(item, None))
