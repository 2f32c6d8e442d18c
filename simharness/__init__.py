"""A fast closed-loop simulation harness for driving planners, with NAVSIM's exact scores."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from simharness.agents.policy import NO_SENSORS, Policy, Sensors, View
    from simharness.agents.world import World
    from simharness.cameras.moment import Moment
    from simharness.cameras.renderer import Picture, Renderer
    from simharness.continuation.run import evaluate_continuations
    from simharness.continuation.scores import ContinuationScores, score_continuation
    from simharness.continuation.task import observe_history
    from simharness.debugging.pictures import picture
    from simharness.debugging.run import open_run
    from simharness.labelling.run import label
    from simharness.runs.evaluation import evaluate
    from simharness.scenarios.errors import SimharnessError
    from simharness.scenarios.opening import open_scenes
    from simharness.scenarios.scene import Scene
    from simharness.scores import Scores
    from simharness.scoring import score

__version__ = "0.1.0"
__all__ = [
    "NO_SENSORS",
    "ContinuationScores",
    "Moment",
    "Picture",
    "Policy",
    "Renderer",
    "Scene",
    "Scores",
    "Sensors",
    "SimharnessError",
    "View",
    "World",
    "evaluate",
    "evaluate_continuations",
    "label",
    "observe_history",
    "open_run",
    "open_scenes",
    "picture",
    "score",
    "score_continuation",
]

# Imported on first use, so that `import simharness` and `--help` do not wait for Numba.
_HOMES = {
    **dict.fromkeys(("NO_SENSORS", "Policy", "Sensors", "View"), "agents.policy"),
    "World": "agents.world",
    "Moment": "cameras.moment",
    **dict.fromkeys(("Picture", "Renderer"), "cameras.renderer"),
    "evaluate_continuations": "continuation.run",
    "observe_history": "continuation.task",
    "picture": "debugging.pictures",
    "label": "labelling.run",
    "open_run": "debugging.run",
    **dict.fromkeys(("ContinuationScores", "score_continuation"), "continuation.scores"),
    "Scene": "scenarios.scene",
    "Scores": "scores",
    "SimharnessError": "scenarios.errors",
    "evaluate": "runs.evaluation",
    "open_scenes": "scenarios.opening",
    "score": "scoring",
}

gymnasium.register(
    "simharness/Drive-v0",
    entry_point="simharness.environment:DriveEnv",
    vector_entry_point="simharness.vector_environment:DriveVectorEnv",
)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simharness' has no attribute {name!r}")
    return getattr(importlib.import_module(f"simharness.{_HOMES[name]}"), name)
