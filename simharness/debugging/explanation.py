"""`simharness explain`: why a scene lost points, from the scorers' own evidence."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from simharness.debugging.causes import BEFORE_THE_POLICY, START, cause_of, is_given
from simharness.debugging.places import later_collisions, place_of
from simharness.debugging.replay import Replay
from simharness.debugging.run import Run
from simharness.debugging.search import Alternative, Search, search
from simharness.metrics.costs import costs
from simharness.metrics.findings import METRICS
from simharness.runs.presentation import percent
from simharness.runs.rows import Row
from simharness.runs.tables import numbers
from simharness.scenarios.errors import SimharnessError

_WORST = 10


class Explanation(NamedTuple):
    account: dict[str, Any]  # plain values, as `--json` prints them
    replay: Replay | None
    search: Search | None


def explain(run: Run, token: str, with_search: bool = True) -> Explanation:
    """Without a replay that can be trusted it tells what the run stored, and says why it tells no more."""
    row, replay, notes = run.row(token), None, []
    if not row["failed"]:
        try:
            replay = run.replay(token)
        except SimharnessError as error:
            notes.append(f"No replay, so no places, causes or search. {error}")
    explanation = explain_row(row, replay, with_search)
    explanation.account["notes"] += notes
    explanation.account.update(protocol=run.summary["protocol"], group=_group(run, token))
    return explanation


def worst_scenes(run: Run) -> list[dict[str, Any]]:
    """Their stored accounts. Those that lost nothing are left out."""
    totals, tokens = numbers(run.table, "epdms")[:, 0], list(run.index)
    worst = [row for row in totals.argsort(kind="stable")[:_WORST] if totals[row] < 1]
    return [explain_row(run.row(tokens[row]), None).account for row in worst]


def explain_row(row: Row, replay: Replay | None, with_search: bool = True) -> Explanation:
    """`row` has the columns of scenes.parquet."""
    account = stored_account(row, costs(np.array([row[name] for name in METRICS], np.float64)).tolist())
    if replay is None:
        return Explanation(account, None, None)
    for item in account["infractions"]:
        metric, time = item["metric"], item["time"]
        item["cause"], item["cause_message"] = cause_of(replay, metric, time)
        item["where"] = place_of(replay, metric, time)
        item["later"] = [later._asdict() for later in later_collisions(replay)] if metric == "nc" else []
        if not row.get("human_reason") and replay.human:
            item |= _human(float(replay.human.raw[0, METRICS.index(metric)]))
    given = [item["metric"] for item in account["infractions"] if item["cause"] == START]
    result = search(replay, given) if with_search else None
    account |= {"search": result and _search(result), "notes": list(replay.notes)}
    return Explanation(account, replay, result)


def stored_account(row: Row, cost: Sequence[float]) -> dict[str, Any]:
    """As much as the run's own table tells. `cost` is that of each sub-score."""
    items = []
    for stored in row["infractions"]:
        metric, time = stored["metric"], stored["time"] or 0.0  # two scenes' plans disagree from the start
        cause, message = BEFORE_THE_POLICY if is_given(metric, time) else (None, None)
        judged = {"time": time, "cost": cost[METRICS.index(metric)], "forgiven": row[metric] > stored["value"]}
        unknown: dict[str, Any] = {"cause": cause, "cause_message": message, "where": None, "later": []}
        items.append(stored | judged | _human(row.get(f"human_{metric}")) | unknown)
    account = {key: row.get(key) for key in ("token", "log", "map", "traffic", "previous_token", "error")}
    return account | {
        "scores": {name: row[name] for name in (*METRICS, "epdms")},
        "infractions": sorted(items, key=lambda item: (-round(item["cost"], 9), item["time"])),
        "reasons": {name: row[f"{name}_reason"] for name in ("ec", "human", "untrusted") if row.get(f"{name}_reason")},
        "search": None,
        "notes": [],
    }


def _human(value: float | None) -> dict[str, Any]:
    if value is None or math.isnan(value):
        return {"human": None, "human_failed": None}
    return {"human": value, "human_failed": value < 1}


def _search(result: Search) -> dict[str, Any]:
    wanted, tried, found, steering = result
    passes = found is not None and found.passes == wanted
    sentences = [] if passes else [f"None of {tried:,} nearby plans passes {_listed(wanted)}."]
    if found:
        sentences.append(f"The smallest change that passes {_listed(found.passes)}: {_outcome(found)}")
    if steering:
        sentences.append(f"By steering alone: {_outcome(steering)}")
    return {
        "wanted": list(wanted),
        "tried": tried,
        "passes": passes,
        "message": " ".join(sentences),
        "alternative": found and _alternative(found),
        "steering": steering and _alternative(steering),
    }


def _outcome(found: Alternative) -> str:
    scores = found.replay.scores.as_dict()
    return f"{found.change} (EPDMS {percent(scores['epdms'], 1)}{' without EC' * math.isnan(scores['ec'])})."


def _alternative(found: Alternative) -> dict[str, Any]:
    plans = [plan.tolist() for plan in found.replay.episode.plans]
    return {"change": found.change, "scores": found.replay.scores.as_dict(), "plans": plans}


def _listed(names: tuple[str, ...]) -> str:
    return " and ".join(", ".join(names).upper().rsplit(", ", 1))


def _group(run: Run, token: str) -> dict[str, Any] | None:
    for group in run.groups:
        weights = dict(zip(group["second_stage_tokens"], group["weights"]))
        if token == group["token"] or token in weights:
            return group | {"weight": weights.get(token)}
    return None
