"""The columns of a run's tables."""

import numpy as np
import pyarrow as pa

from simharness.runs.rows import HUMAN_COLUMNS, RAW_COLUMNS, REASONS, V1_COLUMNS
from simharness.scenarios.kernels import Array

_INFRACTION = pa.struct(
    {"metric": pa.string(), "value": pa.float64(), "time": pa.float64(), "subject": pa.string()}
    | {"measured": pa.float64(), "limit": pa.float64(), "message": pa.string()}
)
_FRAME = pa.struct(
    {"time": pa.float64(), "source": pa.string(), "distance_m": pa.float64(), "filled": pa.float64()}
    | {"doubt": pa.string()}
)
MOTION_COLUMNS = {"plans": pa.large_list(pa.list_(pa.float64())), "rollout": pa.large_list(pa.float64())}
# What workers report. Everything else in scenes.parquet is derived from these.
ROW_SCHEMA = pa.schema(
    dict.fromkeys(("token", "log", "map", "traffic", "error", "source_stamp"), pa.string())
    | {"time_us": pa.int64(), "command": pa.int8(), "synthetic": pa.bool_(), "failed": pa.bool_()}
    | dict.fromkeys((*RAW_COLUMNS, *HUMAN_COLUMNS, *V1_COLUMNS, "pdms_seconds"), pa.float64())
    | dict.fromkeys(("start_x", "start_y", "plan_end_x", "plan_end_y"), pa.float64())
    | dict.fromkeys((f"{name}_reason" for name in REASONS), pa.string())
    | {"infractions": pa.list_(_INFRACTION), "frames": pa.list_(_FRAME)}
    | MOTION_COLUMNS
)


def numbers(table: pa.Table, *columns: str) -> Array:
    """[row, column], with NaN for nulls."""
    return np.column_stack([table[column].to_numpy() for column in columns]).astype(np.float64)


def with_columns(table: pa.Table, columns: dict[str, object]) -> pa.Table:
    """Replaces or appends."""
    return pa.table({name: table[name] for name in table.column_names} | columns)


def first_plans(table: pa.Table) -> dict[str, Array]:
    """Each scene's first plan, (poses, 3), where there is one."""
    rows = zip(table["token"].to_pylist(), table["plans"].to_numpy())
    return {token: np.array(plans[0]).reshape(-1, 3) for token, plans in rows if len(plans)}
