"""An explanation as lines for a terminal."""

from collections.abc import Iterator
from typing import Any

from simharness.runs.presentation import percent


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
    if footnotes := [*undefined_notes(account), *account["notes"]]:
        yield "\n" + "\n".join(footnotes)


def details(item: dict[str, Any]) -> Iterator[str]:
    """All that is known of an infraction beyond its message."""
    for later in item["later"]:
        yield f"Also at {later['time']:.1f} s: {later['message']}"
    if (where := item["where"]) and item["metric"] not in ("ep", "ec"):
        along = f"{abs(where['forward']):.1f} m {'ahead' if where['forward'] >= 0 else 'behind'}"
        aside = f"{abs(where['left']):.1f} m {'left' if where['left'] >= 0 else 'right'}"
        lane = f", on lane {where['lane']}" if where["lane"] else ""
        yield f"{along} and {aside} of the start{lane}, at {where['speed']:.1f} m/s."
    if item["cause_message"]:
        yield item["cause_message"]
    if item["human_failed"] is not None and item["metric"] == "ep":
        yield f"The human's EP is {item['human']:.3g}."
    elif item["human_failed"] is not None:
        yield f"The human failed too, with {item['human']:.3g}." if item["human_failed"] else "The human passed."


def undefined_notes(account: dict[str, Any]) -> list[str]:
    names = {"ec": "No EC", "human": "No human filter"}
    return [f"{names[name]}: {why}." for name, why in account["undefined"].items()]
