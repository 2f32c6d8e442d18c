"""Puts a scorer's evidence into words."""

from typing import NamedTuple

from simharness.metrics.drivable_area import MEASURED_UP_TO_M
from simharness.metrics.findings import METRICS, NC, NONE, Finding
from simharness.metrics.motion import SIGNALS, UNITS
from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import CORNER_NAMES
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import Scene
from simharness.scenarios.tracks import Kind, can_move


class Infraction(NamedTuple):
    """A sub-score below 1."""

    metric: str
    value: float  # before the human filter
    time: float | None  # seconds from the scene's start
    subject: str | None  # an object, a corner, a lane or a signal of motion
    measured: float
    limit: float
    message: str


_MESSAGES = {
    "nc": "Hit {subject}; the boxes overlap by {margin} m.",
    "dac": "The {subject} corner is {margin} m{or_more} outside the drivable area.",
    "ddc": "Drove {measured:.2f} m outside the route's lanes within a second; the limit is {limit:g} m.",
    "tlc": "On the connector {subject} at {measured:.1f} m/s while it is red.",
    "ep": "Gained {measured:.1f} m along the route, against the reference's {limit:.1f} m.",
    "ttc": "{measured:.1f} s from hitting {subject}; more than {limit:.1f} s is needed.",
    "lk": "More than {limit:g} m from the centerline for 2 s, and {measured:.2f} m at their end.",
    "hc": "The {subject} reaches {measured:.2f} {unit}; the limit is {limit:g}.",
    "ec": "The {subject} differs from the previous plan's by {measured:.2f} {unit} RMS; the limit is {limit:g}.",
}


def infractions(findings: Array, scene: Scene, objects: Array) -> list[Infraction]:
    """For one rollout's FINDING [metric] and the OBJECT rows that it was scored against."""
    found = [
        describe(metric, finding, _subject(metric, finding.subject, scene, objects))
        for metric, finding in zip(METRICS, map(Finding._make, findings.tolist()))
        if finding.value < 1
    ]
    if found and found[0][:2] == ("nc", 0) and not can_move(objects[findings[NC]["subject"]]["kind"]):
        found[0] = found[0]._replace(message=f"{found[0].message} A road user is hit later.")
    return found


def describe(metric: str, finding: Finding, subject: str | None) -> Infraction:
    or_more = " or more" * (finding.measured >= MEASURED_UP_TO_M)
    margin = "less than 0.01" if finding.measured < 0.005 else f"{finding.measured:.2f}"
    words = {"subject": subject, "margin": margin, "or_more": or_more, "unit": UNITS.get(subject or "")}
    message = _MESSAGES[metric].format_map(finding._asdict() | words)
    time = None if metric == "ec" and finding.step == NONE else round(finding.step * STEP_S, 1)
    return Infraction(metric, finding.value, time, subject, finding.measured, finding.limit, message)


def _subject(metric: str, index: int, scene: Scene, objects: Array) -> str | None:
    if metric in ("nc", "ttc"):
        kind = Kind(objects[index]["kind"]).name.lower().replace("_", " ")
        return f"{kind} {scene.log.detections.track_ids[objects[index]['track']]}"
    if metric in ("hc", "ec"):
        return SIGNALS[index]
    if metric == "dac":
        return CORNER_NAMES[index]
    return scene.map.lanes[index].id if metric == "tlc" else None
