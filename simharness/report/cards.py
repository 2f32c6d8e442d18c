"""What is said beside a scene: one card for each infraction."""

from typing import Any

from simharness.debugging.causes import START, TRACKING
from simharness.debugging.wording import details, reason_notes
from simharness.report.parts import TITLES, Part
from simharness.runs.presentation import percent

_BADGES = {START: "before the policy acted", TRACKING: "tracking"}
_LONGEST_ERROR = 4000  # letters, from its end


def findings(account: dict[str, Any], label: str = "") -> Part:
    """From an explanation's account."""
    search = account["search"]
    return only_error(account["error"], label) | {
        "cards": [_card(item) for item in account["infractions"]],
        "search": search and {"text": search["message"], "found": search["alternative"] is not None},
        "notes": [*reason_notes(account), *account["notes"]],
    }


def only_error(error: str | None, label: str = "") -> Part:
    return {"label": label, "error": error and ("…" * (len(error) > _LONGEST_ERROR) + error[-_LONGEST_ERROR:])}


def _card(item: dict[str, Any]) -> Part:
    return {
        "metric": item["metric"].upper(),
        "title": TITLES[item["metric"]],
        "time": item["time"],
        "cost": None if item["forgiven"] else percent(item["cost"], 1),
        "badge": _BADGES.get(item["cause"]),
        "lines": [item["message"], *details(item)],
    }
