"""Models and data small enough to train in a test."""

import torch

from normlang_runtime.model.clip import Clip
from normlang_runtime.model.config import ModelConfig
from normlang_runtime.model.world_model import WorldModel
from normlang_runtime.settings import build
from normlang_runtime.training.config import TrainConfig
from normlang_runtime.training.start import untrained

MODEL = {
    "layout": {"height": 8, "width": 12, "past_times": [-0.3, 0], "frame_times": [0.3, 0.6, 0.9]},
    "codec": {"kind": "patches", "patch": 4, "channels": 6},
    "backbone": {
        "in_channels": 6,
        "hidden_size": 24,
        "num_heads": 2,
        "depth": 1,
        "depth_single_blocks": 1,
        "context_in_dim": 16,
        "vec_in_dim": 8,
        "axes_dim": [6, 2, 4],
    },
    "plan": {"patch": 4},
    "steps": 4,
}
SHORTCUTS = {
    "predict": "clean",
    "learned_positions": True,
    "pose_shortcut": True,
    "frame_tokens": {"reader_width": 4, "painter_width": 16, "painter_depth": 1},
    "plan": {"patch": 10, "basis": 6, "depth": 1},
}


class ShadedClips:
    """The brighter the frames, the harder the ego accelerates."""

    def __init__(self, first=0, count=1000):
        self.first, self.count = first, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        generator = torch.Generator().manual_seed(self.first + index)
        shade, speed = torch.rand(2, generator=generator).tolist()
        t, accel, speed = torch.arange(1, 41) / 10, 4 * shade - 2, 10 + 5 * speed
        frames = (torch.rand(5, 8, 12, 3, generator=generator) * 30 + 220 * shade).byte()
        plan = torch.stack([speed * t + accel * t**2 / 2, 0 * t, 0 * t, speed + accel * t], dim=-1)
        return Clip(frames[:2], frames[2:], plan, speed)


CLIPS = ShadedClips(), ShadedClips(first=1000)


def run_settings(out, **changes):
    data = {"codec_clips": 8, "validation_clips": 3}
    settings = {"out": str(out), "model": MODEL, "steps": 4, "batch": 3, "validate_every": 2, "save_every": 2}
    return settings | {"data": data} | changes


def run_config(out, **changes):
    return build(TrainConfig, run_settings(out, **changes), "run")


def random_model(**changes):
    """A model in which no weight is zero, so that every path through it matters."""
    network = untrained(build(ModelConfig, MODEL | changes, "model"))
    generator = torch.Generator().manual_seed(0)
    for tensor in network.state_dict().values():
        tensor.add_(0.1 * torch.randn(tensor.shape, generator=generator))
    return WorldModel(network)


def start(model, batch=3):
    """A past and noise to sample from."""
    clips = [CLIPS[0][index] for index in range(batch)]
    past = model.observe_frames(torch.stack([clip.past for clip in clips]), torch.tensor([c.speed for c in clips]))
    return past, model.noise(batch, generator=torch.Generator().manual_seed(1))
