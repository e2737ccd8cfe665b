"""The driving model around the MM-DiT: the plan takes the text stream, and the past conditions both streams."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from normlang.motion.chunks import in_chunks
from normlang_runtime.model import flow
from normlang_runtime.model.blocks import TIME_FEATURES, Embedder, FinalLayer, time_features
from normlang_runtime.model.codec import Codec, latent_grid
from normlang_runtime.model.config import ModelConfig
from normlang_runtime.model.frames import Painter, Reader
from normlang_runtime.model.mmdit import Group, Memory, MMDiT, grid_ids, pack
from normlang_runtime.model.plan import PlanScaling

_OCTAVES = 5
_WAVES = 1 + 2 * _OCTAVES
_TYPICAL_POSE = (20.0, 5.0, 0.3, 10.0)  # x, y, heading, speed


class Context(NamedTuple):
    """What the model has made of the past. It serves every denoising step."""

    speed: Tensor
    vec: Tensor
    tokens: Tensor
    memory: Memory

    def repeated(self, times: int) -> "Context":
        """The whole batch, `times` times over."""

        def repeat(x: Tensor) -> Tensor:
            return torch.cat([x] * times)

        memory = [(repeat(key), repeat(value)) for key, value in self.memory]
        return Context(repeat(self.speed), repeat(self.vec), repeat(self.tokens), memory)


class Denoiser(nn.Module):
    """Predicts the velocities of a scaled plan (B, horizon, 4) and of future latents (B, C, T, H, W).

    In a plan-first model attention runs one way, from past to plan to future: the past is read once, and the plan is
    the same with or without a video. In a joint model, the paper's, every token attends to every other.
    """

    past_angles: Tensor
    plan_angles: Tensor
    future_angles: Tensor

    def __init__(self, config: ModelConfig, backbone: MMDiT, codec: Codec) -> None:
        super().__init__()
        self.config, self.backbone = config, backbone
        self.grid = grid = latent_grid(config.layout, codec)
        self.scaling = PlanScaling(config.layout, config.plan)
        width, channels, pooled = config.backbone.hidden_size, config.backbone.in_channels, config.backbone.vec_in_dim
        self.ego_in = nn.Linear(4 * config.plan.patch, config.backbone.context_in_dim)
        self.ego_time_in = Embedder(TIME_FEATURES, width)
        self.ego_head = FinalLayer(width, 4 * config.plan.patch)
        self.pooler = nn.Linear(channels, pooled)
        self.null = nn.Parameter(torch.zeros(pooled))
        self.speed_in = nn.Linear(_WAVES, pooled, bias=False)
        self.past_vector_in = Embedder(pooled, width)
        self.past_token_in = nn.Linear(channels + 1, width)
        self.pose_in = Embedder(4 * _WAVES * codec.time_factor, width) if config.pose_shortcut else None

        frames = config.frame_tokens
        self.reader = Reader(codec, frames.reader_width, channels) if frames else pack
        self.painter = Painter(config, codec, frames.painter_width, frames.painter_depth) if frames else None
        self.history_in = nn.Linear(len(grid.past_times) * width, width) if frames else None

        tokens = (1, 1) if frames else (grid.rows, grid.columns)
        plan_times = self.scaling.times.view(-1, config.plan.patch).mean(-1)
        places = {
            "past": grid_ids(grid.position(grid.past_times), *tokens),
            "plan": grid_ids(grid.position(plan_times), 1, 1),
            "future": grid_ids(grid.position(grid.future_times), *tokens),
        }
        self.positions = nn.ParameterDict()
        for name, ids in places.items():
            self.register_buffer(f"{name}_angles", backbone.angles(ids), persistent=False)
            if config.learned_positions:
                self.positions[name] = nn.Parameter(0.2 * torch.randn(len(ids), width))

    def read(self, past: Tensor, speed: Tensor, kept: Tensor, *, video: bool = True) -> Context:
        """Take in past latents (B, C, T, H, W) and speeds (B,). Where `kept` (B,) is false, the frames are dropped.

        Without `video`, the context serves `plan_velocity` alone.
        """
        mask = kept.to(past)[:, None, None]
        latents = self.reader(past) * mask
        pooled = torch.where(kept[:, None], self.pooler(latents.mean(1)), self.null)
        pooled = pooled + self.speed_in(_waves(speed[:, None] / _TYPICAL_POSE[3]))
        vec = self.backbone.vector_in(pooled) + self.past_vector_in(pooled)
        cond = torch.cat([mask.expand(-1, latents.shape[1], 1), latents], dim=-1)
        tokens = self._placed("past", self.backbone.img_in(latents) + self.backbone.cond_in(cond))
        tokens = tokens + self.past_token_in(cond)
        if self.config.order == "joint":
            return Context(speed, vec, tokens, ())
        clean = vec + self.backbone.time_in(time_features(torch.zeros_like(speed)))
        _, memory = self.backbone.attend(
            [Group(tokens, clean, self.past_angles)], stop=None if video else self.config.plan.depth
        )
        return Context(speed, vec, tokens, memory)

    def plan_velocity(self, context: Context, plan: Tensor, t: Tensor) -> Tensor:
        """The plan's velocity at times `t` (B,), with no video. For plan-first models only."""
        group = self._plan_group(context, plan, t)
        (tokens,), _ = self.backbone.attend([group], context.memory, stop=self.config.plan.depth)
        return self._plan_output(tokens, group.vec, plan, t)

    def forward(
        self,
        context: Context,
        plan: Tensor,
        plan_t: Tensor,
        video: Tensor,
        video_t: Tensor,
        cells: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The velocities of the plan and of the video, each at its own times (B,).

        With `cells` (B, N), the video's is for those cells of each frame alone, as `at_cells` gives them.
        """
        poses = self._poses(plan, context.speed)
        ego = self._plan_group(context, plan, plan_t)
        future = self._future_group(context, video, video_t, poses, plan_t)
        if self.config.order == "joint":
            past = Group(context.tokens, future.vec, self.past_angles)
            (ego_tokens, _, future_tokens), _ = self.backbone.attend([ego, past, future])
        else:
            (ego_tokens,), early = self.backbone.attend([ego], context.memory, stop=self.config.plan.depth)
            _, late = self.backbone.attend([ego._replace(tokens=ego_tokens)], context.memory, start=len(early))
            (future_tokens,), _ = self.backbone.attend([future], [*early, *late])
        output = self._video_output(self.backbone.final_layer(future_tokens, future.vec), poses, cells)
        video = at_cells(video, cells)
        video_velocity = self._velocity(output.view_as(video), video, video_t)
        return self._plan_output(ego_tokens, ego.vec, plan, plan_t), video_velocity

    def _poses(self, plan: Tensor, speed: Tensor) -> Tensor:
        """(B, F, 4) where the plan is at each future frame; zeros without the shortcut."""
        with torch.autocast(plan.device.type, enabled=False):
            return self.scaling.at_frames @ self.scaling.to_metres(plan, speed) * self.config.pose_shortcut

    def _plan_group(self, context: Context, plan: Tensor, t: Tensor) -> Group:
        features = time_features(t)
        vec = context.vec + self.backbone.time_in(features) + self.ego_time_in(features)
        tokens = self.backbone.txt_in(self.ego_in(plan.reshape(len(plan), len(self.plan_angles), -1)))
        return Group(self._placed("plan", tokens), vec, self.plan_angles, text=True)

    def _future_group(self, context: Context, video: Tensor, t: Tensor, poses: Tensor, plan_t: Tensor) -> Group:
        if self.config.predict == "clean":  # the output does not need the noise, which would swamp the token
            video = video * (1 - t).view(-1, 1, 1, 1, 1)
        latents, no_condition = self.reader(video), self.backbone.cond_in.bias
        tokens = self._placed("future", self.backbone.img_in(latents) + no_condition)
        if self.history_in is not None:
            tokens = tokens + self.history_in(context.tokens.flatten(1))[:, None]
        if self.pose_in is not None:
            features = _waves(poses / poses.new_tensor(_TYPICAL_POSE)).reshape(len(video), video.shape[2], -1)
            per_frame = self.pose_in(features) * (1 - plan_t)[:, None, None]
            tokens = tokens + per_frame.repeat_interleave(tokens.shape[1] // video.shape[2], dim=1)
        return Group(tokens, context.vec + self.backbone.time_in(time_features(t)), self.future_angles)

    def _placed(self, name: str, tokens: Tensor) -> Tensor:
        return tokens + self.positions[name] if self.config.learned_positions else tokens

    def _plan_output(self, tokens: Tensor, vec: Tensor, plan: Tensor, t: Tensor) -> Tensor:
        with torch.autocast(plan.device.type, enabled=False):  # bfloat16 would round a plan to decimetres
            output = self.ego_head(tokens.float(), vec.float()).reshape_as(plan)
            return self._velocity(self.scaling.smoother @ output, plan, t)

    def _video_output(self, tokens: Tensor, poses: Tensor, cells: Tensor | None) -> Tensor:
        """(B, C, T, cells) from the last layer's tokens. Whole videos are painted a few at a time, to bound memory."""
        count = self.grid.rows * self.grid.columns
        if self.painter is None:
            return at_cells(torch.unflatten(tokens.float().mT, -1, (-1, count)), cells)
        if cells is None:
            paint = partial(self.painter, cells=torch.arange(count, device=tokens.device)[None])
            latents = in_chunks(paint, 8 * count * tokens.shape[1], tokens, poses)
        else:
            latents = self.painter(tokens, poses, cells)
        return latents.float().movedim(-1, 1)

    def _velocity(self, output: Tensor, noisy: Tensor, t: Tensor) -> Tensor:
        return flow.velocity_from_clean(noisy, output, t) if self.config.predict == "clean" else output


def at_cells(video: Tensor, cells: Tensor | None) -> Tensor:
    """(B, C, T, H, W) -> (B, C, T, N) at the `cells` (B, N), counted row by row. With none, the whole video."""
    return video if cells is None else video.flatten(3).take_along_dim(cells[:, None, None], dim=3)


def _waves(values: Tensor) -> Tensor:
    """(..., n) numbers of about unit size -> (..., 11n): themselves, and their sines and cosines over five octaves."""
    angles = (values[..., None] * 2 ** torch.arange(_OCTAVES, device=values.device)).flatten(-2)
    return torch.cat([values, angles.sin(), angles.cos()], dim=-1)
