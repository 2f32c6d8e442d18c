import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import cli, needs, rows_of, summary_of

EXAMPLES = Path(__file__).parents[1] / "examples"


def brakes_for_the_truck(run):
    return rows_of(run)["blocked-lane"]["nc"] == 1


def test_the_ten_line_policy(tmp_path):
    policy = f"{EXAMPLES}/ten_line_policy.py:plan"
    assert cli("check-policy", policy).returncode == 0
    assert cli("eval", "--policy", policy, "--closed-loop", "--out", tmp_path).returncode == 0
    assert brakes_for_the_truck(tmp_path)


def test_the_torch_network(tmp_path):
    needs("torch")
    result = cli("eval", "--policy", f"{EXAMPLES}/torch_policy.py:CameraNetwork", "--closed-loop", "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    assert summary_of(tmp_path)["ep"] > 0.5


@pytest.mark.usefixtures("small_devkit")
def test_the_navsim_agent(tmp_path, bare_python):
    policy = "--policy", f"{EXAMPLES}/navsim_agent.py:CautiousAgent", "--policy-python", bare_python
    result = cli("eval", *policy, "--closed-loop", "--out", tmp_path / "run")
    assert result.returncode == 0, result.stderr
    assert brakes_for_the_truck(tmp_path / "run")


def test_the_training_run():
    needs("stable_baselines3")
    output = subprocess.check_output([sys.executable, EXAMPLES / "train_sb3.py", "512"], text=True)
    before, after = re.findall(r"training: ([\d.]+)", output)
    assert before != after
