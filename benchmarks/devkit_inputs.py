"""Times the devkit's input for an agent that asks for 32 images. `speed.py` runs this in the devkit's interpreter."""

import json
import sys
import time
from pathlib import Path

from navsim.common.dataclasses import SceneFilter, SensorConfig
from navsim.common.dataloader import SceneLoader

data, sensors = Path(sys.argv[1]), SensorConfig.build_all_sensors(True)
sensors.lidar_pc = False
scenes = SceneFilter(frame_interval=1)
loader = SceneLoader(data / "navsim_logs/test", data / "sensor_blobs/test", scenes, sensor_config=sensors)
started = time.process_time()
for token in loader.tokens:
    loader.get_agent_input_from_token(token)
print(json.dumps((time.process_time() - started) / len(loader.tokens)))
