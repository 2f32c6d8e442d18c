"""For a policy's own test suite."""

import contextlib
from collections.abc import Sequence
from typing import Any

from simharness.agents.plugins.remote import open_host, policy_spec
from simharness.cameras.sources import choose_source
from simharness.course import Rules
from simharness.metrics.findings import METRICS
from simharness.runs.driving import Drive, Job, drive_together
from simharness.scenarios.errors import SettingError
from simharness.scenarios.opening import PathLike, open_scenes


def assert_scores(
    policy: Any,
    tokens: str | Sequence[str],
    *,
    data: PathLike | None = None,
    split: PathLike | None = None,
    maps: PathLike | None = None,
    traffic: str = "log",
    cameras: Any = None,
    horizon: float = 4.0,
    replan_interval: float = 4.0,
    **least: float,
) -> None:
    """Drive the named scenes, and fail with the reasons unless each reaches every score given, as a fraction.

        assert_scores(my_policy, ["red-light", "pedestrian"], nc=1, tlc=1, epdms=0.8)

    `policy` is a function, a class, an instance or a name. By default it makes one decision, in the demo scenes.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    names = [tokens] if isinstance(tokens, str) else tokens
    if not (names and least) or not set(least) <= {*METRICS, "epdms"} or not all(0 <= v <= 1 for v in least.values()):
        raise SettingError(f"Name a scene, and a least score from 0 to 1 for any of: {', '.join(METRICS)}, epdms.")
    scenes, rules, shortfalls = (
        open_scenes(data, split, maps),
        Rules.from_seconds(traffic, horizon, replan_interval),
        [],
    )
    with contextlib.closing(open_host(policy_spec(policy, {}, None, None, None))) as host:
        host.load()
        job = Job(rules, choose_source(cameras, host.traits.sensors, scenes.generated, rules.closed_loop), host.traits)
        for token in names:
            drive = Drive(job, scenes[token])
            drive_together(job, [drive], host.answer, set())
            if (scores := drive.scores()) is None:
                shortfalls.append(f"{token}: {drive.error}")
                continue
            reached = scores.as_dict()
            if short := [name for name in least if not reached[name] >= least[name]]:
                shortfalls += [f"{token}: {name} is {reached[name]:.3f}, not {least[name]:g} or more" for name in short]
                shortfalls += [f"  {item.metric} at {item.time} s: {item.message}" for item in scores.infractions()]
                shortfalls += [f"  ec is undefined: {scores.reasons['ec']}" for name in short if name in scores.reasons]
    if shortfalls:
        raise AssertionError("\n".join(shortfalls))
