"""Run in a peer's interpreter: times one scoring of a serialised Scenario, and prints seconds and scores as JSON.

Usage: sim_agents_peer.py SCENARIO ROLLOUTS.npz HISTORY_STEPS [TRAJTOK_CHECKOUT]
"""

import dataclasses
import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import waymo_open_dataset
from waymo_open_dataset.protos import scenario_pb2, sim_agents_submission_pb2
from waymo_open_dataset.utils.sim_agents import submission_specs
from waymo_open_dataset.wdl_limited.sim_agents_metrics import metrics

scenario, rollouts = scenario_pb2.Scenario.FromString(Path(sys.argv[1]).read_bytes()), dict(np.load(sys.argv[2]))
challenge = submission_specs.ChallengeType.SIM_AGENTS
steps = {"current_time_index": int(sys.argv[3]) - 1, "n_simulation_steps": rollouts["x"].shape[2]}
specs = dataclasses.replace(submission_specs.get_submission_config(challenge), **steps)
submission_specs.get_submission_config = lambda _: specs
checkout = sys.argv[4:] and Path(sys.argv[4]).resolve()
os.chdir(Path(next(iter(waymo_open_dataset.__path__))).parent)  # where it looks for its configuration
config, states = metrics.load_metrics_config(challenge), [rollouts[name] for name in ("x", "y", "z", "heading")]

if checkout:
    sys.path.insert(0, str(checkout / "wosac_fast_eval_tool"))
    import torch
    from fast_sim_agents_metrics.metrics import compute_scenario_metrics_for_bundle
    from scenario_gt_converter import extract_gt_scenario

    torch.set_num_threads(1)
    truth = extract_gt_scenario(scenario)
    given = {"agent_id": torch.tensor(rollouts["object_id"]), "simulated_states": torch.tensor(np.stack(states, -1))}
    compute_scenario_metrics_for_bundle(config, truth, given, "2025")  # its first call is slower
    started = time.process_time()
    scores = {"metametric": float(compute_scenario_metrics_for_bundle(config, truth, given, "2025")["metametric"])}
else:
    given = sim_agents_submission_pb2.ScenarioRollouts(scenario_id=scenario.scenario_id)
    for sample in zip(*states):
        trajectories = given.joint_scenes.add().simulated_trajectories
        for agent, x, y, z, heading in zip(rollouts["object_id"], *sample):
            trajectories.add(object_id=agent, center_x=x, center_y=y, center_z=z, heading=heading)
    started = time.process_time()
    result = metrics.compute_scenario_metrics_for_bundle(config, scenario, given)
    scores = {field.name: value for field, value in result.ListFields() if field.name != "scenario_id"}
print(json.dumps({"seconds": time.process_time() - started, "scores": scores}))
