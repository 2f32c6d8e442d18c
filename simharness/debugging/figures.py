"""Scores as people read them: in percent, unless they are distances."""

import math

IN_METRES = ("min_ade", "min_fde", "coverage")
LOWER_IS_BETTER = ("min_ade", "min_fde", "miss_rate", "collision_rate", "offroad_rate")


def figure(name: str, value: float | None, sign: str = "", decimals: int = 2) -> str:
    """It is never minus zero."""
    if value is None or math.isnan(value):
        return "-"
    scale, decimals, unit = (1, decimals + 1, " m") if name in IN_METRES else (100, decimals, "")
    return f"{round(scale * value, decimals) + 0.0:{sign}.{decimals}f}{unit}"
