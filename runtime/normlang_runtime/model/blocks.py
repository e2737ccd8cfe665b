"""The layers of the MM-DiT. Attribute names are the keys of the Open-Sora 2.0 checkpoint.

A block treats each group of tokens in two halves around one shared attention. `project` gives the group's queries,
keys and values, and a function that takes the attention's result and finishes the block.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

TIME_FEATURES = 256


class Projected(NamedTuple):
    query: Tensor
    """(B, N, heads, head width), like `key` and `value`."""
    key: Tensor
    value: Tensor
    finish: Callable[[Tensor], Tensor]


def time_features(t: Tensor) -> Tensor:
    """(B,) -> (B, 256), in float32 and in this order of operations, because the angles reach 1000."""
    half = TIME_FEATURES // 2
    frequencies = torch.exp(-math.log(10000) * torch.arange(half, dtype=torch.float32, device=t.device) / half)
    angles = (1000 * t.float())[:, None] * frequencies
    return torch.cat([angles.cos(), angles.sin()], dim=-1)


def modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return torch.addcmul(shift, 1 + scale, F.layer_norm(x, x.shape[-1:], eps=1e-6))


class Embedder(nn.Module):
    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.in_layer = nn.Linear(features, width)
        self.out_layer = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        embedded: Tensor = self.out_layer(F.silu(self.in_layer(x)))
        return embedded


class Modulation(nn.Module):
    """Shift, scale and gate for each of a block's `branches`, each (B, 1, width)."""

    def __init__(self, width: int, branches: int) -> None:
        super().__init__()
        self.pieces = 3 * branches
        self.lin = nn.Linear(width, self.pieces * width)

    def forward(self, vec: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.lin(F.silu(vec))[:, None].chunk(self.pieces, dim=-1))


class HeadNorm(nn.Module):
    def __init__(self, head_width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(head_width))

    def forward(self, x: Tensor) -> Tensor:
        exact = x.float()
        return (exact * torch.rsqrt((exact * exact).mean(-1, keepdim=True) + 1e-6) * self.scale).to(x.dtype)


class QKNorm(nn.Module):
    """Splits queries, keys and values into heads, and normalises the first two."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query_norm = HeadNorm(width // heads)
        self.key_norm = HeadNorm(width // heads)

    def forward(self, *projections: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        query, key, value = (x.unflatten(-1, (self.heads, -1)) for x in projections)
        return self.query_norm(query), self.key_norm(key), value


class Attention(nn.Module):
    """One stream's attention weights in a double block."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj, self.proj = (nn.Linear(width, width) for _ in range(4))
        self.norm = QKNorm(width, heads)


def _mlp(width: int, hidden: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, hidden), nn.GELU(approximate="tanh"), nn.Linear(hidden, width))


class DoubleBlock(nn.Module):
    """Image and text tokens have weights of their own."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.img_mod, self.img_attn, self.img_mlp = Modulation(width, 2), Attention(width, heads), _mlp(width, hidden)
        self.txt_mod, self.txt_attn, self.txt_mlp = Modulation(width, 2), Attention(width, heads), _mlp(width, hidden)

    def project(self, x: Tensor, vec: Tensor, text: bool) -> Projected:
        modulation, attention, mlp = (
            (self.txt_mod, self.txt_attn, self.txt_mlp) if text else (self.img_mod, self.img_attn, self.img_mlp)
        )
        shift, scale, gate, mlp_shift, mlp_scale, mlp_gate = modulation(vec)
        u = modulate(x, shift, scale)

        def finish(attended: Tensor) -> Tensor:
            y = torch.addcmul(x, gate, attention.proj(attended))
            return torch.addcmul(y, mlp_gate, mlp(modulate(y, mlp_shift, mlp_scale)))

        query, key, value = attention.norm(attention.q_proj(u), attention.k_proj(u), attention.v_proj(u))
        return Projected(query, key, value, finish)


class SingleBlock(nn.Module):
    """All tokens share the weights. Each group is still modulated by its own time."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.modulation = Modulation(width, 1)
        self.q_proj, self.k_proj = nn.Linear(width, width), nn.Linear(width, width)
        self.v_mlp = nn.Linear(width, width + hidden)
        self.norm = QKNorm(width, heads)
        self.linear2 = nn.Linear(width + hidden, width)

    def project(self, x: Tensor, vec: Tensor, text: bool) -> Projected:
        shift, scale, gate = self.modulation(vec)
        u = modulate(x, shift, scale)
        value, hidden = self.v_mlp(u).tensor_split([x.shape[-1]], dim=-1)

        def finish(attended: Tensor) -> Tensor:
            return torch.addcmul(x, gate, self.linear2(torch.cat([attended, F.gelu(hidden, approximate="tanh")], -1)))

        query, key, value = self.norm(self.q_proj(u), self.k_proj(u), value)
        return Projected(query, key, value, finish)


class FinalLayer(nn.Module):
    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.adaLN_modulation = nn.Sequential(nn.SiLU(), nn.Linear(width, 2 * width))
        self.linear = nn.Linear(width, channels)

    def forward(self, x: Tensor, vec: Tensor) -> Tensor:
        shift, scale = self.adaLN_modulation(vec)[:, None].chunk(2, dim=-1)
        output: Tensor = self.linear(modulate(x, shift, scale))
        return output
