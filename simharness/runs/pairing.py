"""Extended comfort across scenes: each plan is compared with that of the scene half a second earlier."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from simharness.metrics.extended_comfort import ADJACENT_S, extended_comfort, steps_between
from simharness.metrics.findings import Finding
from simharness.metrics.infractions import describe
from simharness.metrics.motion import SIGNALS
from simharness.runs.tables import numbers, with_columns
from simharness.scenarios.kernels import Array
from simharness.scenarios.split import Group
from simharness.scenarios.vehicle import EGO_FIELDS, ego_states

_PAIRS_AT_ONCE = 1024


def with_extended_comfort(table: pa.Table, groups: Sequence[Group]) -> pa.Table:
    """In two stages the split names the pairs, and both of a pair get its score. Otherwise only the later one does."""
    tokens, times, failed = (table[name].to_pylist() for name in ("token", "time_us", "failed"))
    ec = np.where(failed, 0.0, np.nan)
    partners: list[str | None] = [None] * len(tokens)
    reasons = [None if gone else f"no scene of the run is paired with it, within {ADJACENT_S} s" for gone in failed]
    found = [[item for item in items if item["metric"] != "ec"] for items in table["infractions"].to_pylist()]

    by_shift = defaultdict(list)
    for later, earlier in _named_pairs(tokens, groups) if groups else _adjacent_pairs(table):
        partners[later] = tokens[earlier]
        if failed[later] or failed[earlier]:
            for row in later, earlier:
                reasons[row] = None if failed[row] else "the scene that it is paired with failed"
        elif shift := steps_between(times[earlier], times[later]):
            by_shift[shift].append((later, earlier))
    for shift, pairs in by_shift.items():
        for first in range(0, len(pairs), _PAIRS_AT_ONCE):
            rows = np.array(pairs[first : first + _PAIRS_AT_ONCE])
            findings = extended_comfort(_rollouts(table, rows[:, 1]), _rollouts(table, rows[:, 0]), shift)
            for pair, finding in zip(rows.tolist(), map(Finding._make, findings.tolist())):
                for row in pair if groups else pair[:1]:
                    ec[row], reasons[row] = finding.value, None
                    if finding.value < 1:
                        found[row].append(describe("ec", finding, SIGNALS[finding.subject])._asdict())
    return with_columns(
        table,
        {
            "raw_ec": ec,
            "ec_reason": pa.array(reasons, pa.string()),
            "previous_token": pa.array(partners, pa.string()),
            "infractions": pa.array(found, table["infractions"].type),
        },
    )


def _named_pairs(tokens: list[str], groups: Sequence[Group]) -> list[tuple[int, int]]:
    row = {token: index for index, token in enumerate(tokens)}
    return [(row[now], row[before]) for group in groups for now, before in (group.first_stage, *group.second_stage)]


def _adjacent_pairs(table: pa.Table) -> list[tuple[int, int]]:
    logs, times = table["log"].to_pylist(), table["time_us"].to_pylist()
    logged = sorted(np.flatnonzero(numbers(table, "synthetic") == 0).tolist(), key=lambda row: (logs[row], times[row]))
    return [
        (later, earlier)
        for earlier, later in itertools.pairwise(logged)
        if logs[earlier] == logs[later] and steps_between(times[earlier], times[later])
    ]


def _rollouts(table: pa.Table, rows: Array) -> Array:
    values = table["rollout"].take(rows).combine_chunks().flatten().to_numpy()
    return ego_states(values.reshape(len(rows), -1, len(EGO_FIELDS)))
