"""A camera network that takes batches. Without a checkpoint its weights are random, and it drives nearly straight.

simharness eval --policy examples/torch_policy.py:CameraNetwork --policy-arg device=cpu --closed-loop --out RUN
"""

import numpy as np
import torch
from torch import nn

import simharness


class CameraNetwork(simharness.Policy):
    sensors = simharness.Sensors(strip_size=(512, 128))
    batch_size = 8

    def __init__(self, checkpoint=None, device="cpu"):
        torch.manual_seed(0)
        encoder = nn.Conv2d(3, 16, 8, stride=4), nn.ReLU(), nn.Conv2d(16, 32, 4, stride=2), nn.ReLU()
        self.network = nn.ModuleDict(
            {"image": nn.Sequential(*encoder, nn.AdaptiveAvgPool2d((2, 8)), nn.Flatten()), "head": nn.Linear(516, 2)}
        )
        if checkpoint:
            self.network.load_state_dict(torch.load(checkpoint, map_location="cpu"))
        self.device = device
        self.network.to(device).eval()

    @torch.no_grad()
    def batch(self, observations):
        def stacked(key):
            return torch.from_numpy(np.stack([obs[key] for obs in observations])).to(self.device)

        image = self.network["image"](stacked("camera").permute(0, 3, 1, 2) / 255)
        command = nn.functional.one_hot(stacked("command"), 4)
        acceleration, bend = self.network["head"](torch.cat([image, command], dim=1)).tanh().T[..., None]
        times = torch.arange(0.25, 4, 0.5, device=self.device)
        distance = ((stacked("ego")[:, -1, 3:4] + 2 * acceleration * times).clamp(min=0) * 0.5).cumsum(dim=1)
        return torch.stack([distance, 0.005 * bend * distance**2, 0.01 * bend * distance], dim=2)
