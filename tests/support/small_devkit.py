"""A stand-in for the few names of the devkit that an agent touches, written into a folder for PYTHONPATH."""

_MODULES = {
    "nuplan/planning/simulation/trajectory/trajectory_sampling.py": """
from types import SimpleNamespace as TrajectorySampling
""",
    "navsim/agents/abstract_agent.py": """
class AbstractAgent:
    def __init__(self, trajectory_sampling, requires_scene=False):
        self._trajectory_sampling, self.requires_scene = trajectory_sampling, requires_scene
""",
    "navsim/common/dataclasses.py": """
from dataclasses import make_dataclass

def _record(name, fields):
    return make_dataclass(name, [(field, object, None) for field in fields.split()])

_CAMERAS = "cam_f0 cam_l0 cam_l1 cam_l2 cam_r0 cam_r1 cam_r2 cam_b0"
AgentInput = _record("AgentInput", "ego_statuses cameras lidars")
EgoStatus = _record("EgoStatus", "ego_pose ego_velocity ego_acceleration driving_command")
Camera = _record("Camera", "image sensor2lidar_rotation sensor2lidar_translation intrinsics distortion camera_path")
Cameras, Lidar = _record("Cameras", _CAMERAS), _record("Lidar", "lidar_pc")
Trajectory = _record("Trajectory", "poses trajectory_sampling")

class SensorConfig(_record("Fields", _CAMERAS + " lidar_pc")):
    build_no_sensors = classmethod(lambda cls: cls())

    def get_sensors_at_iteration(self, frame):
        return [name for name, frames in vars(self).items() if frames is True or frame in (frames or ())]
""",
}


def write_small_devkit(folder):
    for path, source in _MODULES.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(source)
    return folder
