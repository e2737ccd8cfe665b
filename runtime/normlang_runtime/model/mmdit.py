"""The MM-DiT of Open-Sora 2.0, at any size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from normlang_runtime.model.blocks import TIME_FEATURES, DoubleBlock, Embedder, FinalLayer, SingleBlock, time_features
from normlang_runtime.settings import require, require_positive


@dataclass(frozen=True)
class MMDiTConfig:
    """Open-Sora's names, and its released 11B model as the defaults."""

    in_channels: int = 128
    hidden_size: int = 3072
    num_heads: int = 24
    depth: int = 19
    depth_single_blocks: int = 38
    """0 bypasses the single-stream blocks, as the paper does."""
    mlp_ratio: float = 4.0
    context_in_dim: int = 4096
    vec_in_dim: int = 768
    axes_dim: tuple[int, int, int] = (16, 56, 56)
    """How many of a head's channels RoPE gives to time, row and column."""
    theta: float = 10000.0

    def __post_init__(self) -> None:
        sizes = "in_channels", "hidden_size", "num_heads", "depth", "mlp_ratio", "context_in_dim", "vec_in_dim", "theta"
        require_positive(self, *sizes)
        require(self.depth_single_blocks >= 0, "depth_single_blocks must not be negative")
        even = all(n > 0 and n % 2 == 0 for n in self.axes_dim)
        require(
            even and sum(self.axes_dim) * self.num_heads == self.hidden_size,
            "axes_dim must be even numbers that add up to hidden_size / num_heads",
        )


class Group(NamedTuple):
    """Tokens that share a stream and a time."""

    tokens: Tensor
    """(B, N, width)"""
    vec: Tensor
    """(B, width), which modulates every block."""
    angles: Tensor
    """(N, head width / 2), from `MMDiT.angles`; a leading batch axis is allowed."""
    text: bool = False


Memory = Sequence[tuple[Tensor, Tensor]]
"""Each block's keys and values, (B, heads, N, head width), of tokens that have been through the model already."""


def grid_ids(times: Tensor, rows: int, columns: int) -> Tensor:
    """(T·rows·columns, 3) positions of the tokens of latent frames at `times`."""
    return torch.cartesian_prod(times, torch.arange(rows).to(times), torch.arange(columns).to(times))


def pack(latents: Tensor) -> Tensor:
    """(B, C, T, H, W) -> (B, T·H·W, C)"""
    return latents.flatten(2).transpose(1, 2)


class MMDiT(nn.Module):
    def __init__(self, config: MMDiTConfig) -> None:
        super().__init__()
        self.config = config
        self.recompute = False
        """Activation checkpointing: keep only each block's input for the backward pass."""
        width = config.hidden_size
        sizes = width, config.num_heads, int(width * config.mlp_ratio)
        self.img_in = nn.Linear(config.in_channels, width)
        self.cond_in = nn.Linear(config.in_channels + 1, width)
        self.txt_in = nn.Linear(config.context_in_dim, width)
        self.time_in = Embedder(TIME_FEATURES, width)
        self.vector_in = Embedder(config.vec_in_dim, width)
        self.double_blocks = nn.ModuleList(DoubleBlock(*sizes) for _ in range(config.depth))
        self.single_blocks = nn.ModuleList(SingleBlock(*sizes) for _ in range(config.depth_single_blocks))
        self.final_layer = FinalLayer(width, config.in_channels)

    def forward(
        self, img: Tensor, cond: Tensor, img_ids: Tensor, txt: Tensor, txt_ids: Tensor, y_vec: Tensor, timesteps: Tensor
    ) -> Tensor:
        """Open-Sora's own text-to-video pass: the velocity (B, N, C) of the image tokens."""
        vec = self.time_in(time_features(timesteps)) + self.vector_in(y_vec)
        words = Group(self.txt_in(txt), vec, self.angles(txt_ids), text=True)
        image = Group(self.img_in(img) + self.cond_in(cond), vec, self.angles(img_ids))
        (_, tokens), _ = self.attend([words, image])
        velocity: Tensor = self.final_layer(tokens, vec)
        return velocity

    def angles(self, ids: Tensor) -> Tensor:
        """RoPE angles (..., N, head width / 2) for positions (..., N, 3) of time, row and column."""
        rates = [self.config.theta ** -(torch.arange(0, n, 2, device=ids.device) / n) for n in self.config.axes_dim]
        return torch.cat([ids[..., axis, None].float() * rate for axis, rate in enumerate(rates)], dim=-1)

    def attend(
        self, groups: Sequence[Group], memory: Memory = (), *, start: int = 0, stop: int | None = None
    ) -> tuple[list[Tensor], Memory]:
        """Run the blocks start:stop. The groups attend to one another and to `memory`, which does not see them.

        Returns each group's tokens, and those blocks' memory with these groups added.
        """
        angles = torch.cat([group.angles for group in groups], dim=-2).unsqueeze(-2)
        rotation = angles.cos().tile(2), torch.cat([-angles.sin(), angles.sin()], dim=-1)
        tokens, extended = [group.tokens for group in groups], []
        for index, block in enumerate([*self.double_blocks, *self.single_blocks][start:stop], start):
            inputs = block, groups, tokens, rotation, memory[index] if memory else None
            if self.recompute and torch.is_grad_enabled():
                tokens, seen = checkpoint(_run_block, *inputs, use_reentrant=False)
            else:
                tokens, seen = _run_block(*inputs)
            extended.append(seen)
        return tokens, extended


def _run_block(
    block: Any,
    groups: Sequence[Group],
    tokens: list[Tensor],
    rotation: tuple[Tensor, Tensor],
    earlier: tuple[Tensor, Tensor] | None,
) -> tuple[list[Tensor], tuple[Tensor, Tensor]]:
    parts = [block.project(x, group.vec, group.text) for x, group in zip(tokens, groups, strict=True)]
    query = _rotate(_join([part.query for part in parts]), *rotation).transpose(1, 2)
    key = _rotate(_join([part.key for part in parts]), *rotation).transpose(1, 2)
    value = _join([part.value for part in parts]).transpose(1, 2)
    if earlier:
        key, value = torch.cat([earlier[0], key], dim=2), torch.cat([earlier[1], value], dim=2)
    attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
    pieces = attended.split([x.shape[1] for x in tokens], dim=1)
    return [part.finish(piece) for part, piece in zip(parts, pieces, strict=True)], (key, value)


def _join(pieces: list[Tensor]) -> Tensor:
    return pieces[0] if len(pieces) == 1 else torch.cat(pieces, dim=1)


def _rotate(x: Tensor, cos: Tensor, signed_sin: Tensor) -> Tensor:
    """RoPE, pairing each channel with the one half a head away. The released weights need this pairing."""
    return torch.addcmul(x * cos, x.roll(x.shape[-1] // 2, dims=-1), signed_sin).to(x.dtype)
