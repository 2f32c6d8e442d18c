import pickle

import numpy as np
import pytest
from helpers import cli, needs, rows_of
from navsim_files import write_images, write_split

import simharness
from simharness.scenarios.rig import CAMERA_NAMES

pytestmark = pytest.mark.usefixtures("small_devkit")

AGENTS = """
import pathlib, pickle
from dataclasses import dataclass
import numpy as np
from navsim.agents.abstract_agent import AbstractAgent
from navsim.common.dataclasses import AgentInput, Camera, SensorConfig, Trajectory
from nuplan.planning.simulation.trajectory.trajectory_sampling import TrajectorySampling

def grey(camera):
    return None if camera.image is None else int(camera.image[0, 0, 0])

@dataclass
class Config:
    speed: float = 1.0
    lidar: bool = False

class ForkAgent(AbstractAgent):
    def __init__(self, config: Config, lr, checkpoint_path=None):
        super().__init__(TrajectorySampling(interval_length=0.25))
        self.config, self.checkpoint_path = config, checkpoint_path

    def initialize(self):
        self.factor = float(open(self.checkpoint_path).read()) if self.checkpoint_path else 1.0

    def get_sensor_config(self):
        return SensorConfig(cam_f0=True, cam_l0=[2, 3], lidar_pc=[3] * self.config.lidar)

    def compute_trajectory(self, given, dp_proposals=None):
        now = given.cameras[-1].cam_f0
        assert isinstance(given, AgentInput) and isinstance(now, Camera)
        seen = {
            "statuses": [vars(status) for status in given.ego_statuses],
            "greys": [[grey(c) for c in (f.cam_f0, f.cam_l0, f.cam_b0)] for f in given.cameras],
            "camera": (now.image.shape, now.camera_path, now.intrinsics, now.sensor2lidar_rotation),
        }
        pathlib.Path(__file__).with_name("seen.pkl").write_bytes(pickle.dumps(seen))
        poses = np.outer(np.arange(1, 21) / 4, [self.config.speed * self.factor, 0, 0])
        return {"trajectory": Trajectory(poses, self._trajectory_sampling), "scores": None}

class DeviceAgent(AbstractAgent):
    def __init__(self):
        super().__init__(TrajectorySampling(interval_length=0.5))

    initialize, get_sensor_config = lambda self: None, lambda self: SensorConfig()

    def to(self, device):
        self.device = device

    def forward(self, features):
        import torch
        assert features["status"][0].device.type == self.device == "meta"
        return {"trajectory": torch.zeros(8, 3)}

    def compute_trajectory(self, given):
        import torch
        poses = self.forward({"status": [torch.tensor(given.ego_statuses[-1].ego_velocity)]})["trajectory"].numpy()
        return Trajectory(poses, self._trajectory_sampling)
"""


@pytest.fixture
def run(own_data, tmp_path):
    (tmp_path / "my_agents.py").write_text(AGENTS)
    write_split(own_data, "one", {"frame_interval": 1, "tokens": ["left-turn+1"]})
    write_images(simharness.open_scenes(own_data, "one").values(), CAMERA_NAMES[:2], history=4)
    return lambda *more: cli("eval", "--data", own_data, "--split", "one", "--out", "run", *more, cwd=tmp_path)


def planned_metres(tmp_path):
    [row] = rows_of(tmp_path / "run").values()
    return row["plan_end_x"] - row["start_x"]


def test_an_agent_gets_the_devkits_input_in_its_own_interpreter(run, own_data, bare_python, tmp_path):
    arguments = "--policy-arg", "lr=1e-4", "--policy-arg", "config.speed=5"
    result = run("--policy", "my_agents:ForkAgent", "--policy-python", bare_python, *arguments)
    assert result.returncode == 0, result.stderr
    assert planned_metres(tmp_path) == pytest.approx(20)
    seen = pickle.loads((tmp_path / "seen.pkl").read_bytes())
    frames = pickle.loads((own_data / "navsim_logs/test/left-turn.pkl").read_bytes())[1:5]
    for status, frame in zip(seen["statuses"], frames, strict=True):
        behind = frame["ego2global_translation"] - frames[-1]["ego2global_translation"]
        np.testing.assert_allclose(status["ego_pose"], behind, atol=1e-5)
        motion = np.concatenate([status["ego_velocity"], status["ego_acceleration"]])
        assert motion.tobytes() == np.float32(frame["ego_dynamic_state"]).tobytes()
        assert (status["ego_pose"].dtype, status["driving_command"].tolist()) == (
            np.float32,
            frame["driving_command"].tolist(),
        )
    assert seen["greys"] == [[4, None, None], [8, None, None], [12, 32, None], [16, 36, None]]
    camera = frames[-1]["cams"]["CAM_F0"]
    np.testing.assert_equal(
        seen["camera"], ((1080, 1920, 3), *(camera[k] for k in ("data_path", "cam_intrinsic", "sensor2lidar_rotation")))
    )


def test_an_agent_drives_the_closed_loop_on_rendered_frames(run, tmp_path):
    result = run(
        "--policy",
        "my_agents.py:ForkAgent",
        "--policy-arg",
        "lr=1",
        "--closed-loop",
        "--horizon",
        1.5,
        "--cameras",
        "rendered",
    )
    assert result.returncode == 0, result.stderr
    seen = pickle.loads((tmp_path / "seen.pkl").read_bytes())
    assert [status["driving_command"].argmax() for status in seen["statuses"]] == [1, 0, 0, 0]
    assert seen["camera"][:2] == ((1080, 1920, 3), None)


def test_an_agent_from_its_hydra_file_with_its_checkpoint_guarded(run, tmp_path):
    needs("hydra")
    config = "config: {_target_: my_agents.Config, speed: '${lr}'}\n"
    (tmp_path / "agent.yaml").write_text(
        f"_target_: my_agents.ForkAgent\n_convert_: all\n{config}checkpoint_path: null\nlr: 2\n"
    )
    (checkpoint := tmp_path / "epoch=3, it's [best].ckpt").write_text("1.5")
    options = "--policy", "agent.yaml", "--policy-arg", f"checkpoint_path={checkpoint}", "--policy-arg", "lr=3"
    result = run(*options)
    assert result.returncode == 0, result.stderr
    assert planned_metres(tmp_path) == pytest.approx(4 * 3 * 1.5)
    checkpoint.write_text("2.5")
    assert "[best].ckpt has changed" in run(*options).stderr


def test_an_agent_that_needs_lidar_is_refused_by_name(run, tmp_path):
    result = run("--policy", "my_agents:ForkAgent", "--policy-arg", "lr=1", "--policy-arg", "config.lidar=true")
    assert result.returncode == 1 and "ForkAgent asks for LiDAR" in result.stderr
    assert not (tmp_path / "run").exists()


def test_features_are_moved_to_the_device(run):
    needs("torch")
    result = run("--policy", "my_agents:DeviceAgent", "--device", "meta")
    assert result.returncode == 0, result.stderr
