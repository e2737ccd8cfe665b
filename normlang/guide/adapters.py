"""Turn other people's samplers into the `run` that `solve` takes."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Literal

import torch
from torch import Tensor

from normlang.errors import InputError
from normlang.guide.steering import Run, Step


def flow_run(
    model: Callable[[Tensor, Tensor], Tensor],
    noise: Tensor,
    *,
    noise_at: Literal[0, 1],
    predicts: Literal["velocity", "clean"] = "velocity",
    steps: int = 20,
) -> Run:
    """Euler sampling of a rectified flow, from (B, T, channels) noise.

    `model(x, time)` takes (B,) times on its own clock, on which noise lies at `noise_at` and data at the other end. It
    returns dx/dtime, or its estimate of the clean plans.
    """
    if noise_at not in (0, 1) or predicts not in ("velocity", "clean"):
        raise InputError("noise_at is 0 or 1, and predicts is 'velocity' or 'clean'")

    def run(step: Step) -> Tensor:
        x = noise
        for t, after in pairwise(torch.linspace(1, 0, steps + 1, dtype=torch.float64).tolist()):
            output = model(x, x.new_full((len(x),), t if noise_at else 1 - t))
            clean = output if predicts == "clean" else x - t * (output if noise_at else -output)
            x = torch.lerp(step(clean, t, (x - clean) / t), x, after / t)
        return x

    return run


def diffusers_run(model: Callable[[Tensor, Tensor], Tensor], scheduler: Any, noise: Tensor, *, steps: int = 20) -> Run:
    """Sampling with diffusers' `FlowMatchEulerDiscreteScheduler` or `DDIMScheduler`, from (B, T, channels) noise.

    `model(x, timestep)` returns what the scheduler's `step` expects.
    """
    if scheduler.config.get("clip_sample") or scheduler.config.get("thresholding"):
        raise InputError("this scheduler would clip the guided plans: set clip_sample and thresholding to False")

    def run(step: Step) -> Tensor:
        scheduler.set_timesteps(steps, device=noise.device)
        x = noise
        for index, timestep in enumerate(scheduler.timesteps):
            output = model(x, timestep)
            t, of_x, of_output = _clean_estimate(scheduler, index)
            clean = of_x * x + of_output * output
            output = output + (step(clean, t, (x - clean) / t) - clean) / of_output
            x = scheduler.step(output, timestep, x).prev_sample
        return x

    return run


def _clean_estimate(scheduler: Any, index: int) -> tuple[float, float, float]:
    """The share of noise at a step, and the a and b for which the clean estimate is a * x + b * the model's output."""
    if not hasattr(scheduler, "alphas_cumprod"):
        sigma = float(scheduler.sigmas[index])
        return sigma, 1.0, -sigma
    if hasattr(scheduler, "sigmas"):
        raise InputError(
            f"{type(scheduler).__name__} is not supported; use DDIMScheduler.from_config(scheduler.config)"
        )
    alpha = float(scheduler.alphas_cumprod[int(scheduler.timesteps[index])])
    signal, noise = max(alpha, 1e-12) ** 0.5, (1 - alpha) ** 0.5
    factors = {"epsilon": (1 / signal, -noise / signal), "v_prediction": (signal, -noise), "sample": (0.0, 1.0)}
    return noise / (signal + noise), *factors[scheduler.config.prediction_type]
