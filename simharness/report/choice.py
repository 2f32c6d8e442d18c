"""Which scenes get a replay."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from simharness.runs.progress import Progress
from simharness.scenarios.errors import SettingError, SimharnessError, UnknownSceneError

MOST_REPLAYS = 2000


def chosen_rows(
    ranked: Sequence[int], worst: int, asked: Iterable[str], index: Mapping[str, int], run: Path
) -> list[int]:
    if unknown := [token for token in asked if token not in index]:
        raise UnknownSceneError(f"No scene {unknown[0]!r} in {run}.")
    rows = list(dict.fromkeys([*(index[token] for token in asked), *ranked[:worst]]))
    if len(rows) > MOST_REPLAYS:
        raise SettingError(f"A page holds up to {MOST_REPLAYS} replays, not {len(rows)}.")
    return rows


def in_turns(*rankings: Sequence[int]) -> list[int]:
    """The first of each, then the second of each, and so on."""
    return [row for turn in zip_longest(*rankings) for row in turn if row is not None]


def replay_each(
    rows: Sequence[int], make: Callable[[int], Any], progress: Progress
) -> tuple[dict[int, Any], list[str]]:
    """The replays that can be made, and a note on those that cannot."""
    replays, errors = {}, []
    with progress("Replaying", len(rows)) as advance:
        for row in rows:
            try:
                replays[row] = make(row)
            except SimharnessError as error:
                errors.append(str(error))
            advance()
    return replays, [f"{len(errors)} of {len(rows)} replays are left out. {errors[0]}"] if errors else []
