"""Waymo's SimAgentsChallengeSubmission files, which are too large to load whole."""

import io
import shutil
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from simharness.continuation.futures import listed
from simharness.scenarios.clip import POSE_FIELDS
from simharness.scenarios.clips.waymo_messages import message_class, number
from simharness.scenarios.clips.wire import Messages
from simharness.scenarios.errors import DataError, RunError
from simharness.scenarios.files import replacing
from simharness.scenarios.kernels import Array

ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar")
_SIM_AGENTS = 1
_SCENES_PER_SHARD = 100
_LARGEST_MESSAGE_BYTES = 2**31 - 1  # protobuf's own limit

Span = tuple[int, int]


def scenarios_in_submission(path: Path) -> Iterator[tuple[str, Span]]:
    """Each scenario's id and its place in the file."""
    try:
        whole = Messages.whole(np.memmap(path, mode="r"))
    except (OSError, ValueError) as error:
        raise DataError(f"{path} cannot be read: {error}.") from error
    scenarios = whole.children(number("Submission", "scenarios"))
    names = scenarios.children(number("Rollouts", "id"))
    if not whole.are_intact() or not len(scenarios.spans) or len(names.spans) != len(scenarios.spans):
        last = f" after scenario {names.content(-1).decode(errors='replace')}" if len(names.spans) else ""
        raise DataError(f"{path} is truncated or corrupt{last}, or neither an npz file nor a Waymo submission.")
    for index, (start, end) in enumerate(scenarios.spans.tolist()):
        yield names.content(index).decode(errors="replace"), (start, end)


def read_scenario(path: Path, span: Span) -> tuple[Array, Array]:
    """Ids and states. Each sample may list its agents in another order."""
    try:
        with path.open("rb") as file:
            file.seek(span[0])
            message = message_class("Rollouts").FromString(file.read(span[1] - span[0]))
    except (OSError, DecodeError) as error:
        raise ValueError(f"it cannot be read: {error}") from error
    samples = [sorted(sample.trajectories, key=lambda trajectory: trajectory.id) for sample in message.samples]
    ids = [[trajectory.id for trajectory in sample] for sample in samples]
    if not (everyone := {name for names in ids for name in names}):
        raise ValueError("it has no trajectories")
    for index, names in enumerate(ids):
        if missing := sorted(everyone - set(names)):
            raise ValueError(f"sample {index} lacks the agents {listed(missing)}")
        if repeated := sorted({name for name, following in pairwise(names) if name == following}):
            raise ValueError(f"sample {index} has the agents {listed(repeated)} more than once")
    parts = [part for sample in samples for one in sample for part in (one.x, one.y, one.z, one.heading)]
    sizes = np.array([len(part) for part in parts]).reshape(len(samples), -1, len(POSE_FIELDS))
    usual = int(np.median(sizes)) // 4
    if odd := np.array(ids[0])[(sizes != 4 * usual).any(axis=(0, 2))].tolist():
        raise ValueError(f"the agents {listed(odd)} do not have {usual} steps of x, y, z and heading, as the others do")
    return np.array(ids[0]), np.frombuffer(b"".join(parts), "<f4").reshape(*sizes.shape, usual).transpose(0, 1, 3, 2)


def unpack(archive: Path, folder: Path) -> list[Path]:
    """The shards of a submission's archive. They get names of our own, so that none can point elsewhere."""
    shards: list[Path] = []
    try:
        folder.mkdir(parents=True)
        with tarfile.open(archive) as members:
            for member in members:
                if member.isfile() and Path(member.name).name[0] != "." and (content := members.extractfile(member)):
                    if member.size > _LARGEST_MESSAGE_BYTES:
                        raise DataError(f"{archive}: {member.name} passes the limit of {_LARGEST_MESSAGE_BYTES} bytes.")
                    shards.append(folder / f"{archive.name}, file {len(shards) + 1}")
                    with shards[-1].open("wb") as file:
                        shutil.copyfileobj(content, file)
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        raise DataError(f"{archive} cannot be unpacked into {folder}: {error}") from error
    return shards


def write_submission(
    path: Path, count: int, scenarios: Iterable[tuple[str, Array, Array]], about: Mapping[str, Any]
) -> None:
    """An archive of shards, as the leaderboard takes it; or one message if the name has no archive's suffix."""
    with replacing(path) as temporary:
        if not path.name.endswith(ARCHIVE_SUFFIXES):
            temporary.write_bytes(_message(scenarios, about))
            return
        remaining, shards = iter(scenarios), range(0, count, _SCENES_PER_SHARD)
        packing: dict[str, Any] = {"mode": "w"} if path.suffix == ".tar" else {"mode": "w:gz", "compresslevel": 1}
        with tarfile.open(temporary, **packing) as archive:
            for index in range(len(shards)):
                content = _message(islice(remaining, _SCENES_PER_SHARD), about)
                member = tarfile.TarInfo(f"submission.binproto-{index:05}-of-{len(shards):05}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


def _message(scenarios: Iterable[tuple[str, Array, Array]], about: Mapping[str, Any]) -> bytes:
    # Messages that are joined as bytes are merged, so each scenario is encoded alone.
    parts, size = [], 0
    for name, ids, states in scenarios:
        parts.append(_scenario(name, ids.tolist(), states))
        if (size := size + len(parts[-1])) > _LARGEST_MESSAGE_BYTES:
            raise RunError("One message cannot hold more than 2 GB of rollouts. Write a .tar.gz of shards instead.")
    return b"".join([*parts, message_class("Submission")(type=_SIM_AGENTS, **about).SerializeToString()])


def _scenario(name: str, ids: Sequence[int], states: Array) -> bytes:
    submission = message_class("Submission")()
    scenario = submission.scenarios.add(id=name.encode())
    for sample in states.transpose(0, 1, 3, 2).astype("<f4", order="C"):
        trajectories = scenario.samples.add().trajectories
        for agent, (x, y, z, heading) in zip(ids, sample):
            trajectories.add(id=agent, x=x.tobytes(), y=y.tobytes(), z=z.tobytes(), heading=heading.tobytes())
    return bytes(submission.SerializeToString())
