"""A line to a child process. Messages go through a socket, and the images in them through shared memory."""

from __future__ import annotations

import contextlib
import io
import mmap
import os
import pickle
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

_SHARED_FROM_BYTES = 2**16


class Channel:
    """Arrays travel as plain bytes, since the two ends may have NumPy versions whose pickles differ."""

    def __init__(self, socket_descriptor: int, memory_descriptor: int) -> None:
        self._connection, self._descriptor = Connection(socket_descriptor), memory_descriptor
        self._memory: Any = b""
        for descriptor in socket_descriptor, memory_descriptor:
            os.set_inheritable(descriptor, False)

    def fileno(self) -> int:
        return self._connection.fileno()

    def send(self, message: Any, shared: bool = False) -> None:
        """With `shared`, nothing more may be sent that way until the other end has replied."""
        used, content = 0, io.BytesIO()

        def describe(value: Any) -> Any:
            nonlocal used
            if not isinstance(value, (np.ndarray, np.generic)) or value.dtype.kind not in "biuf":
                return None
            if not (shared and value.nbytes >= _SHARED_FROM_BYTES):
                return value.dtype.str, value.shape, value.tobytes()
            offset, used = used, used + value.nbytes
            if used > os.fstat(self._descriptor).st_size:
                os.ftruncate(self._descriptor, used)
            self._shared_array(value.dtype.str, value.shape, offset)[...] = value
            return value.dtype.str, value.shape, offset

        type("Pickler", (pickle.Pickler,), {"persistent_id": staticmethod(describe)})(content, 4).dump(message)
        self._connection.send_bytes(content.getbuffer())

    def receive(self, timeout_s: float | None = None) -> Any:
        """Raises EOFError or ConnectionError once the other end has gone, and TimeoutError."""
        if timeout_s is not None and not self._connection.poll(timeout_s):
            raise TimeoutError

        def restore(described: tuple[str, tuple[int, ...], int | bytes]) -> Any:
            dtype, shape, where = described
            array = (
                np.ndarray(shape, dtype, where) if isinstance(where, bytes) else self._shared_array(dtype, shape, where)
            )
            return array.copy()[()]  # a copy, as a policy may keep what it is given

        unpickler = type("Unpickler", (pickle.Unpickler,), {"persistent_load": staticmethod(restore)})
        return unpickler(io.BytesIO(self._connection.recv_bytes())).load()

    def close(self) -> None:
        self._connection.close()
        os.close(self._descriptor)
        self._memory = b""

    def _shared_array(self, dtype: str, shape: tuple[int, ...], offset: int) -> np.ndarray:
        if len(self._memory) != os.fstat(self._descriptor).st_size:
            self._memory = mmap.mmap(self._descriptor, 0)
        return np.ndarray(shape, dtype, self._memory, offset)


class Child:
    """A process that gets the two descriptors of its channel as its last arguments."""

    def __init__(self, command: Sequence[str]) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs, _memory_file() as memory:
            descriptors = theirs.fileno(), memory.fileno()
            arguments = [*command, *map(str, descriptors)]
            self._process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=2, pass_fds=descriptors)
            self.channel = Channel(ours.detach(), os.dup(memory.fileno()))

    def stop(self, patience_s: float = 0.0) -> int:
        """Returns its exit code."""
        self.channel.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(patience_s)
        self._process.kill()
        return self._process.wait()


def _memory_file() -> Any:
    """It has no name, so nothing is left behind, and on Linux a container's small /dev/shm does not limit it."""
    return open(os.memfd_create("simharness"), "rb+") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()
