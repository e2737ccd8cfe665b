"""Scenes, plans and a closed-form planner for the tests."""

import numpy as np
import torch

import normlang
from benchmarks.precedence.driving import Drive

TIMES = torch.arange(1, 41, dtype=torch.float64) / 10


def road(speed=15, gap=None, **more):
    """A one-lane road along +x, with a stopped car `gap` metres from the ego's bumper."""
    lead = {"id": "lead", "kind": "car", "length": 4.5, "width": 2, "y": 0, "heading": 0, "speed": 0}
    return normlang.Scene.from_dict(
        {
            "ego": {"x": 0, "y": 0, "heading": 0, "speed": speed, "length": 4.5, "width": 2},
            "lanes": [{"id": "main", "centerline": [[-50, 0], [400, 0]], "width": 3.5}],
            "agents": [] if gap is None else [lead | {"x": gap + 4.5}],
            "paths": {"target": {"brake": 3}},
        }
        | more
    )


def cruise(scene, times=TIMES):
    """(1, T, 4) at the ego's velocity."""
    ego, ones = scene.ego, torch.ones_like(times)
    x, y = ego.x + ego.speed * times * np.cos(ego.heading), ego.y + ego.speed * times * np.sin(ego.heading)
    return torch.stack([x, y, ego.heading * ones, ego.speed * ones], -1)[None]


def gaussian(mean, spread=1.0):
    """The exact clean estimate of a rectified flow whose data are Gaussian around `mean`; t = 1 is noise."""

    def clean(x, t):
        t = t[:, None, None]
        return mean + (1 - t) * spread**2 / ((1 - t) ** 2 * spread**2 + t**2) * (x - (1 - t) * mean)

    return clean


def planner(scenes, samples=1, steps=8, seed=0):
    """A `run` that cruises, give or take a smooth random acceleration."""
    mean = torch.cat([cruise(scene) for scene in scenes]).repeat_interleave(samples, 0)
    pedal = torch.randn(len(mean), 1, dtype=torch.float64, generator=torch.Generator().manual_seed(seed)) * 0.3
    heading = mean[..., 2]
    ahead = pedal * TIMES**2 / 2
    noise = torch.stack([ahead * heading.cos(), ahead * heading.sin(), 0 * ahead, pedal * TIMES], -1)
    return normlang.flow_run(gaussian(mean), noise, noise_at=1, predicts="clean", steps=steps)


def faults(scene, plan):
    """Why a (T, 4) plan is not drivable, by the benchmark's judge."""
    return list(Drive(scene.ego, plan[:, :2].double().numpy()).faults(plan.double().numpy()))


def holding(verdicts):
    return {name for name, verdict in verdicts.items() if verdict.holds}
