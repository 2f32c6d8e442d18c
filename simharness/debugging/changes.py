"""The changes to a plan that the search tries: one of pace and one of course, each of which has a name."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simharness.scenarios.clock import STEP_S
from simharness.scenarios.geometry import to_frame, wrap_angle
from simharness.scenarios.kernels import Array
from simharness.scenarios.paths import project

_BRAKING_MPS2 = (0.1, 0.2, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 7.0)
_BRAKING_AFTER_S = (0.0, 1.0, 2.0)
_SPEEDING_UP_MPS2 = (0.1, 0.25, 0.5, 1.0, 1.5, 2.0)
_EARLIER_S = (0.1, 0.2, 0.3, 0.4, 0.5, 0.75, 1.0, 1.5, 2.0)
_SHIFTS_M = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 3.5)
_BENDS_M = (0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0)
_CENTRING = (0.25, 0.5, 0.75, 1.0)
_SLOWS_BY_MPS = 1.0  # a plan that loses less speed has no braking to move
_EASE_S, _LEAST_EASE_M, _BEND_S = 2.0, 6.0, 4.0
_BEYOND_M = 500.0
_ASIDE_PER_ALONG, _ASIDE_PER_MPS2 = 0.1, 0.1  # the second makes gentle braking smaller than late, hard braking


class Path:
    """Poses at each step, measured by the distance covered. Past its ends it goes straight on."""

    def __init__(self, poses: Array) -> None:
        self.speeds = np.hypot(*np.diff(poses[:, :2], axis=0).T) / STEP_S  # from each step to the next
        self.arcs = np.concatenate([[0.0], self.speeds.cumsum() * STEP_S])
        ends = poses[[0, -1]]
        ends[:, :2] += np.column_stack([np.cos(ends[:, 2]), np.sin(ends[:, 2])]) * [[-_BEYOND_M], [_BEYOND_M]]
        self._poses = np.vstack([ends[0], poses, ends[1]])
        self._arcs = np.concatenate([[-_BEYOND_M], self.arcs, [self.arcs[-1] + _BEYOND_M]])

    def at(self, arcs: Array) -> Array:
        return np.stack([np.interp(arcs, self._arcs, values) for values in self._poses.T], axis=-1)


class Pace(NamedTuple):
    words: str
    speeds: Callable[[Array], Array]  # from a path's speeds to the changed ones
    rate: float = 0.0  # m/s2


class Steer(NamedTuple):
    words: str
    shift_m: float = 0.0
    bend_m: float = 0.0
    centring: float = 0.0


class Changes:
    """For one drive, from `begin` seconds on. The first pace and the first steer change nothing."""

    def __init__(self, driven: Path, centerline: Array, begin: float) -> None:
        self.paces, self.steers = _paces(driven, begin), _steers(begin)
        self._driven, self._centerline = driven, centerline
        self._amounts = np.array([steer[1:] for steer in self.steers])
        times = np.arange(len(driven.arcs)) * STEP_S
        self._from_m, eased_m, bent_m = np.interp([begin, begin + _EASE_S, begin + _BEND_S], times, driven.arcs)
        self._ease_m = max(eased_m - self._from_m, _LEAST_EASE_M)
        self._bend_m = max(bent_m - self._from_m, 2 * _LEAST_EASE_M)
        self._first_arc = project(centerline, *driven.at(np.array(self._from_m))[:2].tolist())

    def words(self, pace: int, steer: int) -> str:
        return " and ".join(filter(None, (self.paces[pace].words, self.steers[steer].words)))

    def speeds(self, path: Path) -> Array:
        """[pace, step]."""
        return np.maximum([pace.speeds(path.speeds) for pace in self.paces], 0.0)

    def sizes(self) -> Array:
        """[pace, steer]: the furthest that each moves the drive, in metres sideways or their equivalent."""
        path, steers = self._driven, np.arange(len(self.steers))
        along = np.abs((self.speeds(path) - path.speeds).cumsum(axis=1) * STEP_S).max(axis=1)
        paces = along * _ASIDE_PER_ALONG + np.abs([pace.rate for pace in self.paces]) * _ASIDE_PER_MPS2
        moved = self.poses(path, np.tile(path.arcs, (len(steers), 1)), steers)[..., :2]
        return paces[:, None] + np.linalg.norm(moved - moved[0], axis=-1).max(axis=1)

    def poses(self, path: Path, arcs: Array, steers: Array) -> Array:
        """[candidate, step, 3]: at `arcs` [candidate, step] along a path, moved aside by each candidate's steer."""
        poses, (shift, bend, centring) = path.at(arcs), self._amounts[steers].T[:, :, None]
        beyond = np.maximum(arcs - self._from_m, 0.0)
        share, bent = np.minimum(beyond / self._ease_m, 1.0), beyond / self._bend_m
        eased, easing = share**2 * (3 - 2 * share), 6 * share * (1 - share) / self._ease_m
        offset, slope = shift * eased + bend * bent**2, shift * easing + 2 * bend * bent / self._bend_m
        cos, sin = np.cos(poses[..., 2]), np.sin(poses[..., 2])
        if (rows := np.flatnonzero(centring)).size:
            line, along = self._centerline, self._first_arc + beyond[rows]
            towards = (
                np.stack([np.interp(along, line["arc"], line[f]) for f in ("x", "y", "heading")], -1) - poses[rows]
            )
            towards[..., 2] = wrap_angle(towards[..., 2])
            slope[rows] += (
                centring[rows] * easing[rows] * to_frame(towards[..., 0], towards[..., 1], cos[rows], sin[rows])[1]
            )
            poses[rows] += (centring * eased)[rows, :, None] * towards
        return poses + np.stack([-offset * sin, offset * cos, np.arctan(slope)], axis=-1)


def _paces(driven: Path, begin: float) -> list[Pace]:
    def times(speeds: Array) -> Array:
        return (np.arange(len(speeds)) + 0.5) * STEP_S

    def accelerating(rate: float, start: float) -> Pace:
        words = f"{'speed up' if rate > 0 else 'brake'} by {abs(rate):g} m/s² more{_from(start)}"
        return Pace(words, lambda speeds: speeds + rate * np.maximum(times(speeds) - start, 0.0), rate)

    def earlier(by: float) -> Pace:
        def speeds(own: Array) -> Array:
            later = np.interp(times(own) + by, times(own), own)
            return np.where(times(own) > begin, np.minimum(own, later), own)

        return Pace(f"brake {by:g} s earlier", speeds)

    ahead = driven.speeds[round(begin / STEP_S) :]
    slows = (np.maximum.accumulate(ahead) - ahead).max() > _SLOWS_BY_MPS
    return [
        Pace("", lambda speeds: speeds),
        *(earlier(by) for by in _EARLIER_S if slows),
        *(accelerating(-rate, begin + after) for rate in _BRAKING_MPS2 for after in _BRAKING_AFTER_S),
        *(accelerating(rate, begin) for rate in _SPEEDING_UP_MPS2),
    ]


def _steers(begin: float) -> list[Steer]:
    sides, when = (("left", 1), ("right", -1)), _from(begin)
    return [
        Steer(""),
        *(Steer(f"keep {m:g} m to the {side}{when}", shift_m=sign * m) for m in _SHIFTS_M for side, sign in sides),
        *(
            Steer(f"bend to the {side} by {m:g} m in {_BEND_S:g} s{when}", bend_m=sign * m)
            for m in _BENDS_M
            for side, sign in sides
        ),
        *(
            Steer(
                f"keep {share:.0%} closer to the centerline{when}" if share < 1 else f"follow the centerline{when}",
                centring=share,
            )
            for share in _CENTRING
        ),
    ]


def _from(time: float) -> str:
    return f" from {time:.1f} s on" if time else ""
