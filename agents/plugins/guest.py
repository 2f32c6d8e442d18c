"""The program that runs a policy in its own interpreter, where simharness is not installed."""

import contextlib
import functools
import os
import signal
import sys
import types
from typing import Any


def main(agents_folder: str, scenarios_folder: str, socket_descriptor: str, memory_descriptor: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the harness answers Ctrl-C
    sys.path[0] = os.getcwd()
    # Stand-ins for the packages make their light modules importable, and nothing else of the harness's environment.
    for name, folders in {"": [], ".agents": [agents_folder], ".scenarios": [scenarios_folder]}.items():
        package = sys.modules[f"simharness{name}"] = types.ModuleType(f"simharness{name}")
        package.__path__ = folders
    from simharness.agents import policy
    from simharness.agents.plugins.channel import Channel

    for name in "NO_SENSORS", "Policy", "Sensors", "View":
        setattr(sys.modules["simharness"], name, getattr(policy, name))
    with contextlib.suppress(EOFError, ConnectionError):  # the harness has gone
        _serve(Channel(int(socket_descriptor), int(memory_descriptor)))


def _serve(channel: Any) -> None:
    from simharness.agents.plugins.hosting import PolicyHost
    from simharness.agents.policy import views_of
    from simharness.scenarios.errors import SimharnessError

    def fetch(position: int, key: tuple[str, int]) -> Any:
        channel.send(("image", (position, key)))
        if isinstance(image := channel.receive(), SimharnessError):
            raise image
        return image

    try:
        host = PolicyHost(channel.receive())
        channel.send(("done", host.traits))
        channel.receive()
        host.load()
        channel.send(("done", host.traits))
    except SimharnessError as error:
        channel.send(("error", error))
        return
    while True:
        request = channel.receive()
        for position, obs in enumerate(request.observations):
            for key, view in views_of(obs).items():
                view.load = functools.partial(fetch, position, key)
        channel.send(("done", (host.answer(request), host.traits.later_files)))


if __name__ == "__main__":
    main(*sys.argv[1:])
