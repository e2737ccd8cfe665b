"""The rectified-flow loss of both streams."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from normlang_runtime.model import flow
from normlang_runtime.model.denoiser import at_cells
from normlang_runtime.model.network import Network
from normlang_runtime.settings import require
from normlang_runtime.training.config import LossConfig
from normlang_runtime.training.data import Batch


class Draws:
    """Random numbers with a stream for each clip, so that it does not matter how a batch is divided."""

    def __init__(self, keys: Sequence[Sequence[int]], device: torch.device) -> None:
        self.generators, self.device = [np.random.default_rng(key) for key in keys], device

    def uniform(self) -> Tensor:
        return torch.tensor([generator.random() for generator in self.generators], device=self.device)

    def normal(self, *shape: int) -> Tensor:
        draws = [generator.standard_normal(shape, dtype=np.float32) for generator in self.generators]
        return torch.from_numpy(np.stack(draws)).to(self.device)


class Loss:
    """Call it for each clip's (video, plan) mean squared errors, (B, 2)."""

    def __init__(self, network: Network, config: LossConfig) -> None:
        self.denoiser, self.config = network.denoiser, config
        self.plan_first = network.config.order == "plan-first"
        self.shift = network.shift(training=True)

    def __call__(self, batch: Batch, draws: Draws) -> Tensor:
        kept = draws.uniform() >= self.config.drop_past
        context = self.denoiser.read(batch.past, batch.speed, kept, video=batch.future is not None)
        plan = self.denoiser.scaling.from_metres(batch.plan, batch.speed)
        counted = plan.isfinite() & batch.natural[:, None, None]
        plan = plan.nan_to_num(0.0)  # unknown steps coast
        video_loss, plan_losses = torch.zeros_like(batch.speed), []

        if batch.future is not None:
            video_t = self._times(draws, self.config.video_shift or self.shift)
            plan_t = self._plan_times(draws, video_t)
            noisy_plan, plan_target = _noised(plan, plan_t, draws)
            noisy_video, video_target = _noised(batch.future, video_t, draws)
            cells, weights = _drawn_cells(batch.future, self.config.cells, draws)
            plan_velocity, video_velocity = self.denoiser(context, noisy_plan, plan_t, noisy_video, video_t, cells)
            video_errors = self._errors(video_velocity, at_cells(video_target, cells), video_t)
            video_loss = self._video_loss(weights * video_errors)
            errors = self._errors(plan_velocity, plan_target, plan_t)
            plan_losses.append(_masked_mean(errors, counted & (plan_t > 0)[:, None, None]))

        if self.plan_first:
            count = self.config.plan_draws
            times = [self._times(draws, self.shift) for _ in range(count)]
            noisy, target = map(torch.cat, zip(*(_noised(plan, t, draws) for t in times), strict=True))
            velocity = self.denoiser.plan_velocity(context.repeated(count), noisy, torch.cat(times))
            errors = self._errors(velocity, target, torch.cat(times))
            plan_losses.extend(_masked_mean(draw, counted) for draw in errors.chunk(count))

        require(plan_losses, "a joint model cannot train on clips that have no future frames")
        return torch.stack([video_loss, torch.stack(plan_losses).mean(0)], dim=1)

    def _times(self, draws: Draws, shift: float) -> Tensor:
        if self.config.times == "uniform":
            return flow.shifted(draws.uniform(), shift)
        return flow.logit_normal(draws.normal(), shift)

    def _plan_times(self, draws: Draws, video_t: Tensor) -> Tensor:
        if not self.plan_first:
            return video_t
        choice, clean = draws.uniform(), self.config.clean_plan
        noisy_t = torch.where(choice < clean + self.config.independent, self._times(draws, self.shift), video_t)
        return torch.where(choice < clean, 0.0, noisy_t)

    def _video_loss(self, errors: Tensor) -> Tensor:
        if self.config.robust:
            errors = (errors.flatten(3).mean((1, 3)) + self.config.robust).sqrt()
        return errors.flatten(1).mean(1)

    def _errors(self, velocity: Tensor, target: Tensor, t: Tensor) -> Tensor:
        level = flow.noise_level(t, target)
        return ((velocity - target) * level / level.clamp(min=self.config.floor)).square()


def _noised(clean: Tensor, t: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """The noisy sample, and the velocity that the model should predict for it."""
    noise = draws.normal(*clean.shape[1:])
    return flow.interpolate(clean, noise, t), flow.target_velocity(clean, noise)


def _drawn_cells(video: Tensor, count: int | None, draws: Draws) -> tuple[Tensor | None, Tensor | float]:
    """(B, count) cells, more of them where the picture changes, and weights that keep their mean error unbiased."""
    if count is None:
        return None, 1.0
    change = (video - video.mean(2, keepdim=True)).square().mean((1, 2)).sqrt().flatten(1)
    chances = torch.nn.functional.normalize(change + change.mean(1, keepdim=True) / 4 + 1e-6, p=1)
    marks = (torch.arange(count, device=video.device) + draws.uniform()[:, None]) / count
    cells = torch.searchsorted(chances.cumsum(1), marks).clamp(max=chances.shape[1] - 1)
    return cells, 1 / (chances.shape[1] * chances.gather(1, cells))[:, None, None]


def _masked_mean(errors: Tensor, counted: Tensor) -> Tensor:
    return (errors * counted).sum((1, 2)) / counted.sum((1, 2)).clamp(min=1)
