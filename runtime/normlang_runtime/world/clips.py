"""Generated driving as training clips."""

from dataclasses import dataclass

import numpy as np
import torch

from normlang_runtime.model.clip import Clip, ClipLayout
from normlang_runtime.settings import require
from normlang_runtime.world.camera import render_along, render_past
from normlang_runtime.world.drivers import DT, NOW, TIMES
from normlang_runtime.world.driving import generate_scene


@dataclass(frozen=True)
class GeneratedClips:
    layout: ClipLayout
    seed: int = 0
    abrupt: float = 0.55
    """The share of clips driven at the vehicle's limits. They teach the video to follow whatever guidance may ask."""

    def __post_init__(self) -> None:
        steps = len(TIMES) - NOW - 1
        require((self.layout.dt, self.layout.horizon) == (DT, steps), f"generated plans have {steps} steps of {DT} s")

    def __len__(self) -> int:
        return 10**9

    def __getitem__(self, index: int) -> Clip:
        rng = np.random.default_rng([self.seed, index])
        abrupt = rng.random() < self.abrupt
        scene = generate_scene(rng, abrupt=abrupt)
        assert scene.recorded is not None
        plan = scene.recorded[:, 1:]
        past, future = render_past(scene, self.layout, exact=True), render_along(scene, plan, self.layout)
        return Clip(past, future, torch.from_numpy(plan).float(), scene.ego.speed, natural=not abrupt)
