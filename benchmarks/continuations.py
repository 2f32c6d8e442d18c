"""Times `score_continuation` and `simharness continue`, and the peers beside them when they are given."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import simharness
from simharness.agents.lane_follow.model import lane_follow
from simharness.scenarios.clip import POSE_FIELDS

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests" / "support"))
from clip_files import waymo_scenario, write_argoverse, write_shard  # noqa: E402

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"), "1")


def time_scores(options: argparse.Namespace, scratch: Path) -> None:
    """On the real scenes, with 32 distinct samples of `lane-follow`. Only parsing is left out, as for the peers."""
    print("Scene       agents scored  score ms  peer       peer s    ratio  largest difference")
    for folder, protocol in ("av2", "av2"), ("waymo", "wosac-2025"):
        for token, scene in simharness.open_scenes(options.shared / "data" / folder).items():
            if not scene.future_steps:
                continue
            obs, seconds = simharness.observe_history(scene), []
            ids, states = obs["object_ids"], lane_follow(obs)
            for _ in range(6):
                started = time.process_time()
                scores = simharness.score_continuation(scene, ids, states, protocol)
                seconds.append(time.process_time() - started)
            own = float(np.median(seconds))
            print(start := f"{token[:8]:12}{len(ids):6}{len(scores.scored_ids):7}{own * 1e3:10.1f}", flush=True)
            if not options.waymo_python:
                continue
            np.savez(
                scratch / "samples.npz",
                object_id=ids.astype(np.int32),
                **dict(zip(POSE_FIELDS, np.moveaxis(states, -1, 0))),
            )
            proto = options.shared / f"expected/av2_protos/{token}.union.binproto"
            if folder == "waymo":
                (proto := scratch / "scenario").write_bytes(Path(scene.log.source).read_bytes()[12:-4])
            command = [
                options.waymo_python,
                HERE / "sim_agents_peer.py",
                proto,
                scratch / "samples.npz",
                str(obs["valid"].shape[1]),
            ]
            peers = {"Waymo": []} | ({"TrajTok": [options.trajtok]} if options.trajtok and folder == "waymo" else {})
            for name, more in peers.items():
                done = subprocess.run([*command, *more], env=os.environ | ONE_THREAD, capture_output=True, text=True)
                if done.returncode:
                    sys.exit(done.stderr)
                peer = json.loads(done.stdout.splitlines()[-1])
                ours = scores.as_dict() | ({"metametric": scores.realism} if folder == "waymo" else {})
                difference = max(abs(ours[key] - value) for key, value in peer["scores"].items() if key in ours)
                print(
                    f"{'':{len(start)}}  {name:9}{peer['seconds']:8.1f}{peer['seconds'] / own:8.0f}x  {difference:.0e}"
                )


def time_command(label: str, scenes: int, *arguments: object) -> None:
    started = time.monotonic()
    command = [sys.executable, "-m", "simharness", "continue", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{label} failed.")
    cpu_ms, wall = (usage.ru_utime + usage.ru_stime) / scenes * 1e3, time.monotonic() - started
    print(f"{label:44}{scenes:7}{wall:8.1f}{cpu_ms:14.1f}{usage.ru_maxrss / 1024:9.0f}", flush=True)


def time_runs(scenes: int, scratch: Path) -> None:
    """On generated files of the real size, start-up included."""
    waymo, av2 = scratch / "waymo", scratch / "av2"
    for shard in range(2):
        names = range(shard * scenes // 2, (shard + 1) * scenes // 2)
        write_shard(
            waymo / f"validation.tfrecord-{shard:05}-of-00002",
            (waymo_scenario(f"{n:016x}", 3, 128, seed=n) for n in names),
        )
    for number in range(scenes):
        write_argoverse(av2, f"{number:036x}", 2, 55, seed=number)
    print(f"\n{'simharness continue':44} scenes  wall s  CPU ms/scene  peak MB")
    for name, data in ("Waymo", waymo), ("Argoverse 2", av2):
        runs = {
            "lane-follow, 10 scenes": (10, "--model", "lane-follow", "--limit", 10),
            "lane-follow, 1 worker": (scenes, "--model", "lane-follow", "--workers", 1),
            "lane-follow, 2 workers": (scenes, "--model", "lane-follow", "--workers", 2, "--no-keep-rollouts"),
            "saved rollouts, 1 worker": (
                scenes,
                "--rollouts",
                scratch / f"{name}1",
                "--workers",
                1,
                "--no-keep-rollouts",
            ),
        }
        for index, (label, (count, *arguments)) in enumerate(runs.items()):
            time_command(f"{name}, {label}", count, "--data", data, "--out", scratch / f"{name}{index}", *arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=HERE.parents[1] / "shared" / "sim-agents")
    parser.add_argument("--waymo-python", help="an interpreter that has waymo-open-dataset 1.6.7")
    parser.add_argument("--trajtok", help="a checkout of TrajTok; that interpreter then also needs torch")
    parser.add_argument("--scenes", type=int, default=400, help="how many to generate of each data set")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        time_scores(given, Path(temporary))
        if given.scenes:
            time_runs(given.scenes, Path(temporary))
