"""Times the devkit on a batch of plans. `speed.py` runs this in the devkit's own interpreter, which has Python 3.9."""

import json
import sys
import time
from pathlib import Path

import hydra
import numpy as np
from navsim.common.dataclasses import Trajectory
from navsim.common.dataloader import MetricCacheLoader
from navsim.evaluate.pdm_score import get_trajectory_as_array, pdm_score, transform_trajectory

cache_folder, plans_file, traffic, *tokens = sys.argv[1:]
with hydra.initialize_config_module("navsim.planning.script.config.pdm_scoring", version_base=None):
    config = hydra.compose("default_run_pdm_score", ["experiment_name=x", "scorer.config.human_penalty_filter=false"])
simulator, scorer = hydra.utils.instantiate(config.simulator), hydra.utils.instantiate(config.scorer)
sampling, caches = simulator.proposal_sampling, MetricCacheLoader(Path(cache_folder))
idm = hydra.utils.instantiate(config.traffic_agents_policy.reactive, sampling)
plans = [Trajectory(poses, sampling) for poses in np.load(plans_file)]

seconds = 0.0
for token in tokens:
    cache = caches.get_from_token(token)
    if traffic == "idm":
        pdm_score(cache, plans[0], sampling, simulator, scorer, idm)  # reads the map
        started = time.process_time()
        for plan in plans:
            pdm_score(cache, plan, sampling, simulator, scorer, idm)
    else:
        # Converting the plans is not counted, which favours the devkit.
        paths = [cache.trajectory, *(transform_trajectory(plan, cache.ego_state) for plan in plans)]
        states = np.array([get_trajectory_as_array(path, sampling, cache.ego_state.time_point) for path in paths])
        started = time.process_time()
        scorer.score_proposals(
            simulator.simulate_proposals(states, cache.ego_state),
            cache.observation,
            cache.centerline,
            cache.route_lane_ids,
            cache.drivable_area_map,
            human_past_trajectory=cache.past_human_trajectory,
        )
    seconds += time.process_time() - started
print(json.dumps(seconds / (len(tokens) * len(plans))))
