"""Reads and writes the devkit's submission pickles."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simharness.scenarios.clock import PLAN_S
from simharness.scenarios.errors import DataError, expecting
from simharness.scenarios.kernels import Array
from simharness.scenarios.navsim.pickles import load_pickle
from simharness.scenarios.navsim.trajectories import plan_of

_V1, _FIRST_STAGE, _SECOND_STAGE = "predictions", "first_stage_predictions", "second_stage_predictions"


class Submission(NamedTuple):
    plans: dict[str, Array]  # cut to 4 s, at 0.5 s or 0.1 s, but not yet checked
    faults: dict[str, str]  # why a token's trajectory could not be brought into that form
    is_v1: bool


def read_submission(path: Path) -> Submission:
    content = load_pickle(path)
    with expecting(path, "a NAVSIM submission"):
        is_v1 = _FIRST_STAGE not in content
        submission = Submission({}, {}, is_v1)
        for key in [_V1] if is_v1 else [_FIRST_STAGE, _SECOND_STAGE]:
            seeds = content[key] if isinstance(content[key], list) else [content[key]]
            if len(seeds) != 1:
                raise DataError(f"{path}: {key} holds {len(seeds)} seeds. As in the devkit, it must hold one.")
            for token, trajectory in seeds[0].items():
                try:
                    submission.plans[token] = plan_of(trajectory)
                except (AttributeError, TypeError, ValueError) as error:
                    submission.faults[token] = str(error)
    return submission


def submission_bytes(about: Mapping[str, str], first: Mapping[str, Array], second: Mapping[str, Array]) -> bytes:
    """A pickle that the devkit loads. Without a second stage, its v1 branch loads it too.

    It names the devkit's classes, which `pickle` would want to import, so it is joined from opcodes.
    """
    fields = {key: _value(text) for key, text in about.items()}
    for key, plans in {_FIRST_STAGE: first, _SECOND_STAGE: second, **({} if second else {_V1: first})}.items():
        fields[key] = pickle.EMPTY_LIST + _dict({t: _trajectory(plan) for t, plan in plans.items()}) + pickle.APPEND
    return pickle.PROTO + b"\x02" + _dict(fields) + pickle.STOP


def _value(value: object) -> bytes:
    # NumPy 1 cannot find NumPy 2's module. Protocol 2 stores names as lines of text, so one can be replaced.
    opcodes = pickle.dumps(value, protocol=2)[2:-1]
    return opcodes.replace(b"numpy._core.", b"numpy.core.", 1) if isinstance(value, np.ndarray) else opcodes


def _dict(fields: Mapping[str, bytes]) -> bytes:
    items = b"".join(_value(key) + opcodes for key, opcodes in fields.items())
    return pickle.EMPTY_DICT + pickle.MARK + items + pickle.SETITEMS


def _instance(module: str, name: str, state: bytes) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode() + pickle.EMPTY_TUPLE + pickle.NEWOBJ + state + pickle.BUILD


def _trajectory(plan: Array) -> bytes:
    timing = {"num_poses": len(plan), "time_horizon": PLAN_S, "interval_length": PLAN_S / len(plan)}
    module = "nuplan.planning.simulation.trajectory.trajectory_sampling"
    fields = {"poses": _value(plan), "trajectory_sampling": _instance(module, "TrajectorySampling", _value(timing))}
    return _instance("navsim.common.dataclasses", "Trajectory", _dict(fields))
