"""Samples plans at the engine's rate."""

import math
from collections.abc import Sequence

import numpy as np

from simharness.scenarios.clock import PLAN_S, PLAN_STEPS, STEP_S
from simharness.scenarios.geometry import to_frame, to_local, wrap_angle
from simharness.scenarios.kernels import Array, inline_rule, kernel, rule

POSE = np.dtype([("x", "f8"), ("y", "f8"), ("heading", "f8")])


def sample_plans(plans: Array, origin: Array | Sequence[float], time_us: int) -> Array:
    """POSE [plan, step] in the world, from checked plans that were made at the pose `origin`."""
    return _sampled(plans, origin, time_us, has_exact_times=False)


def sample_timed_path(poses: Array, time_us: int) -> Array:
    """POSE [1, step] from poses (41, 3) in the world, the first of which is for the present."""
    return _sampled(to_local(poses[None, 1:], poses[0]), poses[0], time_us, has_exact_times=True)


def _sampled(paths: Array, origin: Array | Sequence[float], time_us: int, has_exact_times: bool) -> Array:
    samples, positions = np.empty((len(paths), PLAN_STEPS + 1), POSE), np.empty(PLAN_STEPS + 1)
    x, y, heading = float(origin[0]), float(origin[1]), float(origin[2])
    _sample(paths, x, y, heading, time_us, has_exact_times, positions, samples)
    return samples


@inline_rule
def _clock(time_us: int, seconds: float) -> int:
    # NAVSIM's oddity: times pass through floating-point seconds since 1970, which loses a microsecond here and there.
    return int((seconds + time_us * 1e-6) * 1e6) - time_us


@rule
def _locate_steps(poses: int, time_us: int, has_exact_times: bool, positions: Array) -> None:
    """Where each step lies among the poses, counted from the origin."""
    spacing, knot, before_us, after_us = PLAN_S / poses, -1, 0, 0
    for step in range(len(positions)):
        now_us = max(_clock(time_us, step * STEP_S), 0)
        while after_us <= now_us and knot < poses:
            knot, before_us = knot + 1, after_us
            exact_us = (knot + 1) * round(spacing * 1e6)
            after_us = exact_us if has_exact_times else _clock(time_us, knot * spacing + spacing)
        positions[step] = min(1 / (after_us - before_us) * (now_us - before_us) + knot, poses)


@kernel
def _sample(
    paths: Array,
    x: float,
    y: float,
    heading: float,
    time_us: int,
    has_exact_times: bool,
    positions: Array,
    samples: Array,
) -> None:
    _locate_steps(paths.shape[1], time_us, has_exact_times, positions)
    cos, sin = math.cos(heading), math.sin(heading)
    for index in range(len(paths)):
        for step in range(len(positions)):
            knot = min(int(positions[step]), paths.shape[1] - 1)
            share, after = positions[step] - knot, paths[index, knot]
            forward, left, turn = 0.0, 0.0, 0.0
            if knot > 0:
                forward, left, turn = paths[index, knot - 1, 0], paths[index, knot - 1, 1], paths[index, knot - 1, 2]
            dx, dy = to_frame(forward + share * (after[0] - forward), left + share * (after[1] - left), cos, -sin)
            sample = samples[index, step]
            sample.x, sample.y, sample.heading = x + dx, y + dy, heading + turn + share * wrap_angle(after[2] - turn)
