"""The Intelligent Driver Model."""

import math
from typing import NamedTuple

from simharness.scenarios.geometry import clamp
from simharness.scenarios.kernels import inline_rule

HEADWAY_S = 1.5
_STANDING_GAP_M = 1.0


class Driver(NamedTuple):
    most_acceleration: float  # m/s2
    most_braking: float
    exponent: int  # how late the driver eases off before its desired speed


@inline_rule
def idm_acceleration(driver: Driver, speed: float, desired_speed: float, gap: float, leader_speed: float) -> float:
    closing = speed * (speed - leader_speed) / (2 * math.sqrt(driver.most_acceleration * driver.most_braking))
    crowding = (_STANDING_GAP_M + speed * HEADWAY_S + closing) / max(gap, _STANDING_GAP_M)
    acceleration = driver.most_acceleration * (1 - (speed / desired_speed) ** driver.exponent - crowding**2)
    return clamp(acceleration, -driver.most_braking, driver.most_acceleration)
