"""Runs an unmodified NAVSIM agent, with the classes of whichever devkit or fork it was written for."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from simharness.agents.policy import Observation, Sensors, View
from simharness.scenarios.clock import HISTORY_FRAMES
from simharness.scenarios.errors import PolicyError
from simharness.scenarios.navsim.trajectories import plan_of
from simharness.scenarios.rig import CAMERA_NAMES

_COMMANDS = 4


def is_navsim_agent(candidate: Any) -> bool:
    return hasattr(candidate, "compute_trajectory") and hasattr(candidate, "get_sensor_config")


def agent_from_yaml(path: Path, overrides: Mapping[str, Any]) -> Any:
    """As the devkit builds it. An override's name may be dotted, as in `config.latent`."""
    import hydra

    settings = [f"++{name}={_hydra_value(value)}" for name, value in overrides.items()]
    with hydra.initialize_config_dir(str(path.parent), version_base=None):
        return hydra.utils.instantiate(hydra.compose(path.name, settings))


def _hydra_value(value: Any) -> str:
    return "'{}'".format(value.replace("'", "\\'")) if isinstance(value, str) else json.dumps(value)


def agent_from_class(agent: type, arguments: Mapping[str, Any]) -> Any:
    """A parameter that is a data class, as most agents' `config` is, is built from dotted arguments."""
    given = {name: value for name, value in arguments.items() if "." not in name}
    for name, parameter in inspect.signature(agent).parameters.items():
        prefix, kind = f"{name}.", parameter.annotation
        fields = {key[len(prefix) :]: value for key, value in arguments.items() if key.startswith(prefix)}
        if fields or (name not in given and parameter.default is parameter.empty and dataclasses.is_dataclass(kind)):
            given[name] = kind(**fields)
    if unused := [name for name in arguments if name.partition(".")[0] not in given]:
        raise PolicyError(f"{agent.__name__} has no parameter for {unused[0]}.")
    return agent(**given)


class NavsimPolicy:
    def __init__(self, agent: Any, device: str | None) -> None:
        self._agent, self._device = agent, device
        config, name = agent.get_sensor_config(), type(agent).__name__
        self._asked = [config.get_sensors_at_iteration(frame) for frame in range(HISTORY_FRAMES)]
        if any("lidar_pc" in sensors for sensors in self._asked):
            raise PolicyError(
                f"{name} asks for LiDAR (lidar_pc), and simharness has only cameras. "
                "TransFuser drives without it with --policy-arg config.latent=true."
            )
        if getattr(agent, "requires_scene", False):
            raise PolicyError(f"{name} needs the devkit's Scene. For the logged driver, use --policy human.")
        cameras = tuple(camera for camera in CAMERA_NAMES if any(camera.lower() in asked for asked in self._asked))
        oldest = next((frame for frame, sensors in enumerate(self._asked) if sensors), HISTORY_FRAMES - 1)
        self.sensors = Sensors(front=False, cameras=cameras, history=HISTORY_FRAMES - oldest, statuses=True)

    def initialize(self) -> None:
        """Load the checkpoint, and move to the device."""
        self._agent.initialize()
        if self._device is not None:
            self._agent.to(self._device)
            forward = self._agent.forward

            # The devkit's compute_trajectory makes its features on the CPU and expects its result there.
            def forward_on_device(*given: Any, **named: Any) -> Any:
                return _moved(forward(*_moved(given, self._device), **_moved(named, self._device)), "cpu")

            self._agent.forward = forward_on_device

    def __call__(self, obs: Observation) -> np.ndarray:
        compute = self._agent.compute_trajectory
        takes_device = self._device is not None and "device" in inspect.signature(compute).parameters
        result = compute(self._input(obs), **({"device": self._device} if takes_device else {}))
        trajectory = result["trajectory"] if isinstance(result, Mapping) else result
        return plan_of(trajectory) if hasattr(trajectory, "poses") else trajectory

    def _input(self, obs: Observation) -> Any:
        devkit = importlib.import_module("navsim.common.dataclasses")
        statuses = [
            devkit.EgoStatus(pose, row[3:5], row[5:7], np.eye(_COMMANDS, dtype=np.int64)[command])
            for pose, row, command in zip(obs["poses"], obs["ego"], obs["commands"])
        ]

        def camera(name: str, frame: int) -> Any:
            if name.lower() not in self._asked[frame] or "cameras" not in obs:
                return devkit.Camera()
            return _lazy_camera(devkit.Camera)(obs["cameras"][name][frame - HISTORY_FRAMES])

        frames = range(HISTORY_FRAMES)
        cameras = [devkit.Cameras(**{name.lower(): camera(name, frame) for name in CAMERA_NAMES}) for frame in frames]
        return devkit.AgentInput(statuses, cameras, [devkit.Lidar() for _ in frames])


@functools.cache
def _lazy_camera(camera: Any) -> Any:
    """Makes the devkit's Camera from a View, with an image that is fetched when it is first read."""

    class Camera(camera):
        def __getattribute__(self, name: str) -> Any:
            fields = object.__getattribute__(self, "__dict__")
            if name == "image" and isinstance(fields["image"], View):
                fields["image"] = fields["image"].image
            return super().__getattribute__(name)

    def of_view(view: View) -> Any:
        made = Camera(view, view.rotation, view.translation, view.intrinsics, view.distortion)
        made.camera_path = view.path
        return made

    return of_view


def _moved(value: Any, device: str | None) -> Any:
    if isinstance(value, dict):
        return {key: _moved(item, device) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_moved(item, device) for item in value)
    return value.to(device) if hasattr(value, "to") else value
