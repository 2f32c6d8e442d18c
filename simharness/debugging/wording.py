"""Explanations, comparisons and stress tests as lines of text."""

import math
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

from simharness.debugging.comparison import TOLERANCE
from simharness.debugging.figures import figure
from simharness.debugging.stress import OUTCOMES, Stress
from simharness.runs.presentation import counted, percent

_LISTED = 10
_SIGNS = dict(zip(OUTCOMES, ".X#o!"))


def explanation_lines(account: dict[str, Any]) -> Iterator[str]:
    scores = account["scores"]
    yield f"Scene {account['token']}: EPDMS {percent(scores['epdms'])}"
    yield f"{account['protocol']}, {account['traffic']} traffic; log {account['log']}, map {account['map']}"
    if group := account["group"]:
        stages = f"{percent(group['stage_one'])} x {percent(group['stage_two'])} = {percent(group['product'])}"
        role = "Stage one" if group["weight"] is None else f"Stage two, with weight {group['weight']:.3f},"
        yield f"{role} of the group {group['token']}, which scores {stages}"
    if account["error"]:
        yield f"\nThe scene scores 0, as it ended in an error:\n{account['error']}"
    elif not account["infractions"]:
        yield "\nNothing was lost."
    for item in account["infractions"]:
        cost = "forgiven" if item["forgiven"] else f"costs {percent(item['cost'], 1)} points"
        yield f"\n{item['metric'].upper()} {item['value']:.3g} at {item['time']:.1f} s, {cost}"
        yield from (f"  {line}" for line in (item["message"], *details(item)))
    if account["search"]:
        yield f"\n{account['search']['message']}"
    if footnotes := [*reason_notes(account), *account["notes"]]:
        yield "\n" + "\n".join(footnotes)


def worst_lines(accounts: list[dict[str, Any]]) -> Iterator[str]:
    width = max((len(account["token"]) for account in accounts), default=0)
    for account in accounts:
        losses = (f"{item['metric'].upper()}: {item['message']}" for item in account["infractions"])
        cause = account["error"].splitlines()[-1] if account["error"] else next(losses)
        yield f"{account['token']:{width}}  EPDMS {percent(account['scores']['epdms']):>5}  {cause}"
    yield "\nAdd a token for its whole account." if accounts else "No scene lost anything."


def details(item: dict[str, Any]) -> Iterator[str]:
    """All that is known of an infraction beyond its message."""
    if (where := item["where"]) and item["metric"] not in ("ep", "ec"):
        along = f"{abs(where['forward']):.1f} m {'ahead' if where['forward'] >= 0 else 'behind'}"
        aside = f" and {abs(where['left']):.1f} m {'left' if where['left'] > 0 else 'right'}"
        lane = f", on lane {where['lane']}" if where["lane"] else ""
        yield f"Seen from the start: {along}{aside * (abs(where['left']) >= 0.05)}{lane}, at {where['speed']:.1f} m/s."
    if item["cause_message"]:
        yield item["cause_message"]
    if item["human_failed"] is not None and item["metric"] == "ep":
        yield f"The human's EP is {item['human']:.3g}."
    elif item["human_failed"] is not None:
        yield f"The human failed too, with {item['human']:.3g}." if item["human_failed"] else "The human passed."
    for later in item["later"]:
        yield f"Also at {later['time']:.1f} s: {later['message']}"


def reason_notes(account: dict[str, Any]) -> list[str]:
    names = {"ec": "No EC", "human": "No human filter", "untrusted": "The camera frames cannot be trusted"}
    return [f"{names[name]}: {why}." for name, why in account["reasons"].items()]


def comparison_lines(account: dict[str, Any], lists_all: bool) -> Iterator[str]:
    traffic = f", {account['traffic']} traffic" if "traffic" in account else ""
    yield f"first:  {account['first']}\nsecond: {account['second']}"
    yield f"{counted(account['scenes'], 'scene')} in both: {account['protocol']}{traffic}"
    most = sys.maxsize if lists_all else _LISTED
    yield from unshared_notes(account, most)
    yield f"\n{'':15}{'first':>10}{'second':>10}{'change':>10}   {account['confidence']:.0%} interval"
    intervals = account["sub_score_intervals"] | {account["version"]: account["interval"] or [math.nan] * 2}
    for name, (one, other) in [*account["sub_scores"].items(), (account["version"], account["totals"])]:
        if not (math.isnan(one) and math.isnan(other)):
            figures = figure(name, one), figure(name, other), figure(name, other - one, "+")
            interval = " to ".join(figure(name, end, "+") for end in intervals[name] if not math.isnan(end))
            yield f"{name.upper():15}{''.join(f'{text:>10}' for text in figures)}   {interval}".rstrip()
    yield f"\n{verdict(account)}"
    for key in "fixed", "broken":
        yield f"{key.capitalize()}: {_some(account[key], most)}"
    differing = account["differing"]
    yield f"\nScenes that differ by more than {TOLERANCE:g} in a score: {len(differing)}"
    for scene in differing[:most]:
        changes = (f"{n.upper()} {figure(n, one)} -> {figure(n, other)}" for n, (one, other) in scene["scores"].items())
        yield f"  {scene['token']}  {', '.join(changes)}"
    if len(differing) > most:
        yield f"  and {len(differing) - _LISTED} more; --all lists them"
    if account["notes"]:
        yield "\n" + "\n".join(account["notes"])


def verdict(account: dict[str, Any]) -> str:
    name = account["version"]
    if not (account["differing"] or abs(account["difference"]) > TOLERANCE):
        return f"They agree: each score of each scene in both is the same within {TOLERANCE:g}."
    change = f"{name.upper()} changes by {figure(name, account['difference'], '+')}"
    if account["interval"] is None:
        return f"{change}." if not math.isnan(account["difference"]) else "The totals are over different scenes."
    low, high = account["interval"]
    reading = "which includes no change" if low <= 0 <= high else f"so the second is {'better' if low > 0 else 'worse'}"
    interval = f"{account['confidence']:.0%} interval is {figure(name, low, '+')} to {figure(name, high, '+')}"
    return f"{change}. Over {account['logs']} logs the {interval}, {reading}."


def unshared_notes(account: dict[str, Any], most: int = _LISTED) -> list[str]:
    only = {account[side]: account[f"only_in_{side}"] for side in ("first", "second")}
    return [f"Left out, as only {path} has them: {_some(tokens, most)}" for path, tokens in only.items() if tokens]


def stress_lines(result: Stress) -> Iterator[str]:
    for family, trials in result.by_family():
        rows, columns = family.rows, family.columns
        yield f"{family.title}. Down: {rows.name} ({rows.unit}). Across: {columns.name} ({columns.unit})."
        yield " " * 6 + "".join(f"{value:>5g}" for value in columns.values)
        for number, value in enumerate(rows.values):
            own = trials[number * len(columns.values) :][: len(columns.values)]
            yield f"{value:>6g}" + "".join(f"{_SIGNS[trial.outcome]:>5}" for trial in own)
        yield ""
    for outcome, count in Counter(trial.outcome for trial in result.trials).most_common():
        yield f"{_SIGNS[outcome]} {count:4} {OUTCOMES[outcome]}"
    yield from result.about["notes"]


def _some(tokens: list[str], most: int) -> str:
    more = f" and {len(tokens) - most} more" * (len(tokens) > most)
    return f"{len(tokens)} ({', '.join(tokens[:most])}{more})" if tokens else "0"
