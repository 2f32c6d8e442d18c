"""`simharness demo`: the vision planner drives the generated scenes in the closed loop."""

from pathlib import Path

import cv2
import numpy as np
from rich.console import Console

from simharness.agents.planners.vision.planner import Vision
from simharness.environment import DriveEnv
from simharness.runs.presentation import percent, score_table
from simharness.scenarios.files import replacing
from simharness.scenarios.kernels import Array

_HORIZON_S, _PICTURED_S = 8.0, 1.5
_TRAFFIC = "log"  # IDM vehicles would keep their lanes, so nobody would cut in


def run_demo(folder: Path, console: Console) -> None:
    env = DriveEnv(traffic=_TRAFFIC, horizon=_HORIZON_S, render_mode="rgb_array")
    console.print(
        f"`vision` drives {len(env.scenes)} generated scenes: closed loop, {_TRAFFIC} traffic, rendered cameras\n"
    )
    policy, scores, notes, pictures = Vision(), {}, [], []
    for token in env.scenes:
        obs, info = env.reset(options={"token": token})
        policy.reset()
        while "scores" not in info:
            obs, *_, info = env.step(policy(obs))
            if info["time"] == _PICTURED_S:
                picture = np.hstack([obs["camera"], np.asarray(env.render())])
        scores[token] = info["scores"]
        notes += [
            f"{token}, {i.metric.upper()}: {i.message}" for i in info["infractions"] if scores[token][i.metric] < 0.7
        ]
        pictures.append(_captioned(picture, f"{token} at {_PICTURED_S} s: EPDMS {percent(scores[token]['epdms'], 1)}"))
    mean = {name: float(np.mean([row[name] for row in scores.values()])) for name in info["scores"]}
    console.print(score_table(scores | {"mean": mean}))
    with replacing(folder / "demo.png") as temporary:
        temporary.write_bytes(cv2.imencode(".png", cv2.cvtColor(np.vstack(pictures), cv2.COLOR_RGB2BGR))[1].tobytes())
    console.print("\n".join(["", *notes, f"The camera and the view from above: {folder / 'demo.png'}"]))


def _captioned(picture: Array, caption: str) -> Array:
    small = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    cv2.putText(small, caption, (10, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 2, cv2.LINE_AA)
    return np.pad(small, ((0, 4), (0, 0), (0, 0)), constant_values=255)
