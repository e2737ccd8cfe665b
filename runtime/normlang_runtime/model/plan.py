"""Between plans in metres and the unit-sized numbers that the model denoises."""

import numpy as np
import torch
from torch import Tensor, nn

from normlang_runtime.model.clip import ClipLayout
from normlang_runtime.model.config import PlanConfig


class PlanScaling(nn.Module):
    """A plan is its difference from constant velocity, over a scale that grows with time as that difference does.

    The model's errors then shrink towards t = 0, so plans start from the ego's state. Plans are (B, horizon, 4), and
    `speed` (B,) is the ego's at t = 0.
    """

    times: Tensor
    scale: Tensor
    coasting: Tensor
    smoother: Tensor
    at_frames: Tensor

    def __init__(self, layout: ClipLayout, config: PlanConfig) -> None:
        super().__init__()
        t = layout.dt * np.arange(1, layout.horizon + 1)
        # The offsets leave room for errors in the ego's recorded state.
        distance, rate = t * (t + 0.5) / 2, t + 0.2
        scale = [config.accel * distance, config.lat_accel * distance, config.yaw_rate * rate, config.accel * rate]
        steps = np.eye(layout.horizon)
        constants = {
            "times": t,
            "scale": np.stack(scale, axis=-1),
            "coasting": np.stack([t, 0 * t, 0 * t, np.ones_like(t)], axis=-1),
            "smoother": _projection(layout.horizon, config.basis) if config.basis else steps,
            "at_frames": np.stack([np.interp(layout.frame_times, t, step) for step in steps], axis=-1),
        }
        for name, value in constants.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float32), persistent=False)

    def from_metres(self, plans: Tensor, speed: Tensor) -> Tensor:
        return (plans - speed[:, None, None] * self.coasting) / self.scale

    def to_metres(self, scaled: Tensor, speed: Tensor) -> Tensor:
        return scaled * self.scale + speed[:, None, None] * self.coasting


def _projection(steps: int, polynomials: int) -> np.ndarray:
    basis = np.polynomial.legendre.legvander(np.linspace(-1, 1, steps), polynomials - 1)
    orthonormal = np.linalg.qr(basis).Q
    return np.asarray(orthonormal @ orthonormal.T)
