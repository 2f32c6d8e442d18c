"""What a run's camera frames were, in sum."""

from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def frame_summary(rows: pa.Table) -> dict[str, Any] | None:
    """None if no frame was made."""
    lists = rows["frames"].combine_chunks()
    frames = lists.flatten()
    if not len(frames):
        return None
    distances, filled = (frames.field(name).to_numpy() for name in ("distance_m", "filled"))
    untrusted = rows["token"].filter(pc.is_valid(rows["untrusted_reason"]))
    return {
        "sources": dict(Counter(frames.field("source").to_pylist())),
        "mean_distance_m": float(distances.mean()),
        "max_distance_m": float(distances.max()),
        "mean_filled": float(filled.mean()),
        "max_filled": float(filled.max()),
        "untrusted_scenes": len(untrusted),
    }
