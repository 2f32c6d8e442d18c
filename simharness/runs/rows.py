"""A run's result for one scene, as a row of its tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simharness.cameras.sensing import FrameReport
from simharness.metrics.findings import METRICS
from simharness.metrics.totals import FORGIVABLE, PDMS
from simharness.scenarios.geometry import to_world
from simharness.scenarios.kernels import Array
from simharness.scenarios.scene import Scene
from simharness.scenarios.vehicle import ego_values
from simharness.scores import Scores

Row = dict[str, Any]

RAW_COLUMNS = tuple(f"raw_{name}" for name in METRICS)
HUMAN_COLUMNS = {f"human_{name}": METRICS.index(name) for name in FORGIVABLE}
V1_COLUMNS = {f"v1_{name}".replace("hc", "comfort"): METRICS.index(name) for name in (*PDMS.multipliers, *PDMS.weights)}
REASONS = ("ec", "pdms", "human", "untrusted")


def plan_row(scene: Scene, traffic: str, plans: Sequence[Array]) -> Row:
    """A scene that is not scored."""
    end = to_world(plans[0][-1], scene.pose) if plans else (None, None)
    return {
        "token": scene.token,
        "log": scene.log.name,
        "map": scene.log.map_name,
        "time_us": scene.time_us,
        "command": scene.command,
        "synthetic": scene.synthetic,
        "traffic": traffic,
        "failed": False,
        "start_x": scene.pose[0],
        "start_y": scene.pose[1],
        "plan_end_x": end[0],
        "plan_end_y": end[1],
        "plans": [plan.ravel() for plan in plans],
        "infractions": [],
    }


def failed_row(scene: Scene, traffic: str, plans: Sequence[Array], error: str, pdms: bool) -> Row:
    zeros = dict.fromkeys(RAW_COLUMNS, 0.0) | (failed_v1_cells() if pdms and not scene.synthetic else {})
    return plan_row(scene, traffic, plans) | zeros | {"failed": True, "error": error}


def scored_row(scores: Scores, traffic: str, plans: Sequence[Array]) -> Row:
    row = plan_row(scores.scene, traffic, plans) | dict(zip(RAW_COLUMNS, scores.raw[0].tolist()))
    row |= {column: float(scores.human[metric]) for column, metric in HUMAN_COLUMNS.items()}
    row |= {f"{name}_reason": reason for name, reason in scores.reasons.items()}
    row["infractions"] = [infraction._asdict() for infraction in scores.infractions()]
    row["rollout"] = np.ravel(ego_values(scores.rollouts[0]))
    return row


def frame_cells(frames: Sequence[FrameReport]) -> Row:
    doubts = (f"at {frame.time:g} s, {frame.doubt}" for frame in frames if frame.doubt)
    return {"frames": [frame._asdict() for frame in frames], "untrusted_reason": next(doubts, None)}


def v1_cells(scores: Scores) -> Row:
    return {column: float(scores.v1_values[0, metric]) for column, metric in V1_COLUMNS.items()}


def failed_v1_cells() -> Row:
    return dict.fromkeys(V1_COLUMNS, 0.0)
