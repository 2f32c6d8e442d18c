import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, needs, results_of, rows_of, straight

from simharness import evaluate, evaluate_continuations, label
from simharness.scenarios.kernels import cache_folder


@pytest.fixture
def cluster():
    """A real Ray on the loopback interface: its address, and the environment for its clients."""
    needs("ray")
    with tempfile.TemporaryDirectory() as home, socket.socket() as probe:
        # Ray asks cloud metadata services about the machine, even without usage statistics, unless it finds this file.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment = os.environ | {
            "HOME": home,
            "SIMHARNESS_CACHE": str(cache_folder()),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, keeps Ray to the loopback interface
        }
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        options = f"--head --block --node-ip-address=127.0.0.1 --port={port} --num-cpus=2 --include-dashboard=false"
        command = [sys.executable, "-u", "-m", "ray.scripts.scripts", "start", *options.split(), f"--temp-dir={home}"]
        with Path(home, "log").open("w") as log:
            head = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            deadline = time.monotonic() + 120
            while "--block" not in (text := Path(home, "log").read_text()):
                assert head.poll() is None and time.monotonic() < deadline, text
                time.sleep(0.2)
            yield f"127.0.0.1:{port}", environment
        finally:
            os.killpg(head.pid, signal.SIGKILL)  # a polite stop takes half a minute
            head.wait(60)


def test_ray_gives_the_results_of_one_process(cluster, data, tmp_path):
    address, environment = cluster
    for split in "few", "staged":
        where = "--data", data, "--split", split, "--out", tmp_path / f"ray-{split}"
        result = cli("eval", *where, "--policy", "pdm-closed", "--ray", address, env=environment)
        assert result.returncode == 0, result.stderr
        evaluate(out=tmp_path / split, data=data, split=split, policy="pdm-closed")
        assert results_of(tmp_path / f"ray-{split}") == results_of(tmp_path / split)

    result = cli("continue", "--model", "lane-follow", "--out", tmp_path / "ray", "--ray", address, env=environment)
    assert result.returncode == 0, result.stderr
    evaluate_continuations(model="lane-follow", out=tmp_path / "here")
    assert repr(rows_of(tmp_path / "ray")) == repr(rows_of(tmp_path / "here"))
    assert len(list((tmp_path / "ray" / "rollouts").iterdir())) == 6

    np.save(plans := tmp_path / "plans.npy", [straight(4), straight(9, left=2)])
    result = cli("label", "--plans", plans, "--out", tmp_path / "ray-labels", "--ray", address, env=environment)
    assert result.returncode == 0, result.stderr
    label(plans, tmp_path / "labels")
    assert np.load(tmp_path / "ray-labels/epdms.npy").tolist() == np.load(tmp_path / "labels/epdms.npy").tolist()
