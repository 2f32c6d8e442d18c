"""Samples plans at the engine's rate."""

import math
from collections.abc import Sequence

import numpy as np

from simharness.scenarios.clock import PLAN_S, PLAN_STEPS, STEP_S
from simharness.scenarios.geometry import to_frame, to_local, wrap_angle
from simharness.scenarios.kernels import Array, kernel

POSE = np.dtype([("x", "f8"), ("y", "f8"), ("heading", "f8")])


def sample_plans(plans: Array, origin: Array | Sequence[float], time_us: int) -> Array:
    """POSE [plan, step] in the world, from checked plans that were made at the pose `origin`."""
    spacing = PLAN_S / plans.shape[1]
    knots_us = _clock(time_us, np.arange(-1, plans.shape[1]) * spacing + spacing)
    knots_us[0] = 0
    return _sampled(plans, origin, time_us, knots_us)


def sample_timed_path(poses: Array, time_us: int) -> Array:
    """POSE [1, step] from poses (41, 3) in the world, the first of which is for the present."""
    return _sampled(to_local(poses[None, 1:], poses[0]), poses[0], time_us, np.arange(len(poses)) * round(STEP_S * 1e6))


def _sampled(paths: Array, origin: Array | Sequence[float], time_us: int, knots_us: Array) -> Array:
    times = np.clip(_clock(time_us, np.arange(PLAN_STEPS + 1) * STEP_S), 0, knots_us[-1])
    positions = np.interp(times, knots_us, np.arange(len(knots_us)))
    samples = np.empty((len(paths), PLAN_STEPS + 1), POSE)
    _sample(paths, float(origin[0]), float(origin[1]), float(origin[2]), positions, samples)
    return samples


def _clock(time_us: int, seconds: Array) -> Array:
    # NAVSIM's oddity: times pass through floating-point seconds since 1970, which loses a microsecond here and there.
    return ((seconds + time_us * 1e-6) * 1e6).astype(np.int64) - time_us


@kernel
def _sample(paths: Array, x: float, y: float, heading: float, positions: Array, samples: Array) -> None:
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
