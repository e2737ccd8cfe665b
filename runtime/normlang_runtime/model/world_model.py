"""A trained, frozen world model, and Euler's method over its flow."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from normlang.scene.scene import Scene
from normlang_runtime.footage.frames import load_frames, past_files
from normlang_runtime.model import flow, store
from normlang_runtime.model.network import Network
from normlang_runtime.settings import require
from normlang_runtime.world.camera import render_past

T_MIN = 0.01
"""Steering divides by t, but never by less than this."""

Steer = Callable[[Tensor, Tensor, float], Tensor]
"""(clean plans, their velocity, t) -> steered clean plans; all (B, horizon, 4), in SI units and the ego's frame."""


@dataclass(frozen=True)
class Past:
    latents: Tensor
    """(B, C, T, H, W)"""
    speed: Tensor
    """(B,) at t = 0."""

    def __len__(self) -> int:
        return len(self.speed)

    def __getitem__(self, rows: Tensor | slice) -> "Past":
        return Past(self.latents[rows], self.speed[rows])


@dataclass(frozen=True)
class Noise:
    plan: Tensor
    video: Tensor

    def __len__(self) -> int:
        return len(self.plan)

    def __getitem__(self, rows: Tensor | slice) -> "Noise":
        return Noise(self.plan[rows], self.video[rows])


class WorldModel:
    """Generates plans and their video from a scene's past.

    Plans are (B, horizon, 4): x, y, heading and speed in SI units, in the ego's frame at t = 0. Videos are uint8
    (B, frames, height, width, 3). `steps` and `cfg`, the classifier-free guidance scale, default to the model's own.
    """

    def __init__(self, network: Network) -> None:
        self.network = network.requires_grad_(False).eval()
        self.config = config = network.config
        self.dt, self.horizon, self.frame_times = config.layout.dt, config.layout.horizon, config.layout.frame_times
        self.order, self.steps, self.cfg = config.order, config.steps, config.cfg
        self.tied = config.order == "joint"
        self._denoiser, self._scaling = network.denoiser, network.denoiser.scaling

    @classmethod
    def from_pretrained(cls, directory: str | os.PathLike[str] | None = None) -> Self:
        """Load a folder that `normlang train` or `save_pretrained` wrote; by default, the packaged model."""
        return cls(store.load_network(store.PACKAGED if directory is None else Path(directory)))

    def save_pretrained(self, directory: str | os.PathLike[str], *, dtype: torch.dtype | None = None) -> None:
        """Write all the weights, with any adapter merged in, as `dtype` if it is given."""
        store.export_network(self.network, Path(directory), dtype)

    @property
    def device(self) -> torch.device:
        return self.network.device

    def to(self, device: torch.device | str) -> Self:
        self.network.to(device)
        return self

    def observe(self, scenes: Sequence[Scene]) -> Past:
        """Each scene's past: its camera frames if it has any, and otherwise rendered ones."""
        latents = [self.network.encode_past(self._past_frames(scene)[None]) for scene in scenes]
        speeds = torch.tensor([scene.ego.speed for scene in scenes], dtype=torch.float32, device=self.device)
        return Past(torch.cat(latents), speeds)

    def observe_frames(self, frames: Tensor, speed: Tensor) -> Past:
        """The past from uint8 frames (B, P, H, W, 3) at the layout's `past_times`, and present speeds (B,)."""
        return Past(self.network.encode_past(frames), speed.to(self.device, torch.float32))

    def noise(self, batch: int, *, generator: torch.Generator) -> Noise:
        """Drawn sample by sample, so that a sample's noise does not depend on how many follow it."""
        grid = self._denoiser.grid
        shapes = (self.horizon, 4), (self.network.codec.channels, len(grid.future_times), grid.rows, grid.columns)
        draws = [[torch.randn(s, generator=generator, device=generator.device) for s in shapes] for _ in range(batch)]
        plan, video = (torch.stack(stream).to(self.device) for stream in zip(*draws, strict=True))
        return Noise(plan, self.config.video_temperature * video)

    @torch.no_grad()
    def roll_plan(
        self,
        past: Past,
        noise: Noise,
        *,
        steps: int | None = None,
        cfg: float | None = None,
        steer: Steer | None = None,
    ) -> Tensor:
        """Denoise the plans alone."""
        self._require_separate_times()
        field, plan = _Field(self, past, cfg, video=False), noise.plan
        for t, step in self._schedule(steps):
            plan = plan + step * self._steered(plan, field.plan(plan, t), t, past, steer)
        return self._scaling.to_metres(plan, past.speed)

    @torch.no_grad()
    def roll_video(
        self, past: Past, noise: Noise, plans: Tensor, *, steps: int | None = None, cfg: float | None = None
    ) -> Tensor:
        """Denoise the video of the given plans."""
        self._require_separate_times()
        field, video = _Field(self, past, cfg), noise.video
        plan = self._scaling.from_metres(plans.to(noise.plan), past.speed)
        for t, step in self._schedule(steps):
            video = video + step * field.both(plan, 0.0, video, t)[1]
        return self.network.decode_future(past.latents, video)

    @torch.no_grad()
    def roll_jointly(
        self,
        past: Past,
        noise: Noise,
        *,
        steps: int | None = None,
        cfg: float | None = None,
        steer: Steer | None = None,
        decode: bool = True,
    ) -> tuple[Tensor, Tensor | None]:
        """Denoise plans and video together, as the paper does. Without `decode`, the video is None."""
        field, plan, video = _Field(self, past, cfg), noise.plan, noise.video
        for t, step in self._schedule(steps):
            plan_velocity, video_velocity = field.both(plan, t, video, t)
            plan = plan + step * self._steered(plan, plan_velocity, t, past, steer)
            video = video + step * video_velocity
        frames = self.network.decode_future(past.latents, video) if decode else None
        return self._scaling.to_metres(plan, past.speed), frames

    def times(self, steps: int | None = None) -> list[float]:
        """The `steps` + 1 times of a run, from 1 to 0. The model and `steer` see all but the last."""
        steps = self.steps if steps is None else steps
        require(steps > 0, "sampling needs at least one step")
        return flow.sampling_times(steps, self.network.shift(training=False))

    def _past_frames(self, scene: Scene) -> Tensor:
        layout = self.config.layout
        if files := past_files(scene.frames, layout):
            return load_frames(files, layout)
        if scene.frames:
            times = ", ".join(f"{t:.2f}" for t in layout.past_times)
            problem = f"{scene.name}: the model needs camera frames at about t = {times} s, and some are missing"
            require(self.config.codec["kind"] != "dcae", f"{problem}; choose another moment with --at")
            warnings.warn(f"{problem}, so the past is rendered", stacklevel=3)
        return render_past(scene, layout)

    def _schedule(self, steps: int | None) -> Iterator[tuple[float, float]]:
        return ((t, after - t) for t, after in pairwise(self.times(steps)))

    def _steered(self, plan: Tensor, velocity: Tensor, t: float, past: Past, steer: Steer | None) -> Tensor:
        """The paper's Eq. 3, written so that it changes nothing when `steer` changes nothing."""
        if steer is None:
            return velocity
        clean = self._scaling.to_metres(flow.clean_from_velocity(plan, velocity, plan.new_tensor(t)), past.speed)
        steered = steer(clean.clone(), velocity * self._scaling.scale, t).to(clean)
        return velocity + (clean - steered) / self._scaling.scale / max(t, T_MIN)

    def _require_separate_times(self) -> None:
        require(not self.tied, "this model was trained with one time for plan and video, so its order must be joint")


class _Field:
    """The model's velocities for one batch of pasts, after classifier-free guidance."""

    def __init__(self, model: WorldModel, past: Past, cfg: float | None, *, video: bool = True) -> None:
        self.denoiser, self.autocast = model.network.denoiser, model.network.autocast
        self.cfg = model.cfg if cfg is None else cfg
        self.ones = torch.ones_like(past.speed)
        kept = self.ones.bool()
        masks = [kept] if self.cfg == 1 else [kept, ~kept]
        with self.autocast():
            self.contexts = [self.denoiser.read(past.latents, past.speed, mask, video=video) for mask in masks]

    def plan(self, plan: Tensor, t: float) -> Tensor:
        with self.autocast():
            return self._guided([self.denoiser.plan_velocity(one, plan, t * self.ones) for one in self.contexts])

    def both(self, plan: Tensor, plan_t: float, video: Tensor, video_t: float) -> tuple[Tensor, Tensor]:
        inputs = plan, plan_t * self.ones, video, video_t * self.ones
        with self.autocast():
            plans, videos = zip(*(self.denoiser(context, *inputs) for context in self.contexts), strict=True)
        return self._guided(plans), self._guided(videos)

    def _guided(self, velocities: Sequence[Tensor]) -> Tensor:
        return velocities[0] if self.cfg == 1 else torch.lerp(velocities[1], velocities[0], self.cfg)
