"""Rectified flow as Open-Sora 2.0 defines it: t = 0 is data, t = 1 is noise, and velocities point towards noise."""

import math

import torch
from torch import Tensor

SIGMA_MIN = 1e-5


def noise_level(t: Tensor, like: Tensor) -> Tensor:
    """σ at the times `t` (B,), shaped to broadcast against `like` (B, ...)."""
    return SIGMA_MIN + (1 - SIGMA_MIN) * _per_sample(t, like)


def interpolate(clean: Tensor, noise: Tensor, t: Tensor) -> Tensor:
    return (1 - _per_sample(t, clean)) * clean + noise_level(t, clean) * noise


def target_velocity(clean: Tensor, noise: Tensor) -> Tensor:
    return (1 - SIGMA_MIN) * noise - clean


def clean_from_velocity(noisy: Tensor, velocity: Tensor, t: Tensor) -> Tensor:
    return (1 - SIGMA_MIN) * noisy - noise_level(t, noisy) * velocity


def velocity_from_clean(noisy: Tensor, clean: Tensor, t: Tensor) -> Tensor:
    return ((1 - SIGMA_MIN) * noisy - clean) / noise_level(t, noisy)


def resolution_shift(frames: int, rows: int, columns: int, *, training: bool) -> float:
    """Open-Sora's α for a latent of this size. In training it counts a quarter of each frame's tokens."""
    tokens = rows * columns // 4 if training else rows * columns
    return (1 + (tokens - 256) / 1920) * math.sqrt(frames)


def shifted(times: Tensor, shift: float) -> Tensor:
    """Move times in [0, 1] towards noise if `shift` is above 1."""
    return shift * times / (1 + (shift - 1) * times)


def sampling_times(steps: int, shift: float) -> list[float]:
    """The `steps` + 1 times of Euler's method, from 1 down to 0."""
    return shifted(torch.linspace(1, 0, steps + 1, dtype=torch.float64), shift).tolist()


def logit_normal(normal: Tensor, shift: float) -> Tensor:
    """Training times, from standard normal draws."""
    return shifted(normal.sigmoid(), shift)


def _per_sample(t: Tensor, like: Tensor) -> Tensor:
    return t.reshape(-1, *[1] * (like.ndim - 1))
