"""The smallest policy that looks at the road.

simharness eval --policy examples/ten_line_policy.py:plan --out RUN
"""

import numpy as np


def plan(obs):
    ahead = obs["camera"][330:400, 950:1100].astype(int)  # the ground from about 11 to 23 m ahead
    is_blocked = np.mean(np.ptp(ahead, axis=2) > 80) > 0.02  # the road is grey, and objects are colourful
    speed, acceleration = obs["ego"][-1, 3], -3.0 if is_blocked else 0.0
    distance = np.cumsum(np.maximum(speed + acceleration * np.arange(0.25, 4, 0.5), 0) * 0.5)
    bend = (0.02, 0.0, -0.02, 0.0)[obs["command"]]  # left, straight, right, unknown
    return np.column_stack([distance, bend * distance**2 / 2, bend * distance])
