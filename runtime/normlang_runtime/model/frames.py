"""One token for each frame, which makes a video model small enough for a CPU.

A reader sums a frame's latents up as a code, the MM-DiT works on the codes, and a painter turns each code back into
latents, cell by cell. The painter is told where each cell looks, which makes a steered view easier to learn.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from normlang_runtime.model.codec import Codec
from normlang_runtime.model.config import ModelConfig
from normlang_runtime.model.rays import FIXED, SMOOTH, Camera

_WAVES = 64
_AXES = 8
_STEADINESS = 0.2
"""Scales the code's say over the axes, since the fastest waves magnify each change of them 16 times."""


class Reader(nn.Module):
    def __init__(self, codec: Codec, width: int, code: int) -> None:
        super().__init__()
        self.cell_in = nn.Linear(codec.channels, width)
        self.places = nn.Parameter(0.3 * torch.randn(*codec.grid, width))
        self.merge = nn.Conv2d(width, 2 * width, 3, stride=2, padding=1)
        self.code_out = nn.Linear(2 * width * math.prod((size + 1) // 2 for size in codec.grid), code)

    def forward(self, latents: Tensor) -> Tensor:
        """(B, C, T, H, W) -> (B, T, code)"""
        cells = self.cell_in(latents.movedim(1, -1).flatten(0, 1))
        merged = F.silu(self.merge(F.silu(cells + self.places.to(cells.dtype)).movedim(-1, 1)))
        codes: Tensor = self.code_out(merged.movedim(1, -1).reshape(len(latents), latents.shape[2], -1))
        return codes


class Painter(nn.Module):
    """An MLP over waves of a cell's ray. Some run along fixed axes, and some along axes that the code lays out."""

    def __init__(self, config: ModelConfig, codec: Codec, width: int, depth: int) -> None:
        super().__init__()
        code = config.backbone.in_channels
        self.camera = Camera(config.layout, *codec.grid)
        self.fixed_rates = nn.Parameter(torch.randn(FIXED, _WAVES // 2) * (torch.rand(FIXED, _WAVES // 2) < 0.5))
        self.axes = nn.Parameter(_first_axes() / _STEADINESS)
        self.axes_in = nn.Linear(code, SMOOTH * _AXES, bias=False)
        octaves = torch.logspace(-2, 2, _WAVES, base=2)
        self.rates = nn.Parameter(torch.eye(_AXES).repeat(1, _WAVES // _AXES) * octaves)
        self.phases = nn.Parameter(math.tau * torch.rand(_WAVES))
        self.waves_in = nn.Linear(2 * _WAVES + _AXES, width)
        self.ramps_in = nn.Linear(code, SMOOTH * width)
        self.places = nn.Parameter(0.2 * torch.randn(math.prod(codec.grid), width))
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.cell_out = nn.Linear(width, codec.channels)

    def forward(self, codes: Tensor, poses: Tensor, cells: Tensor) -> Tensor:
        """Codes (B, T, code) and the camera's poses (B, T, 4) -> (B, T, N, C) latents of the `cells` (B, N)."""
        with torch.autocast(codes.device.type, enabled=False):  # bfloat16 would round a phase by a radian
            rays = self.camera(poses, cells)
            axes = self.axes + torch.unflatten(self.axes_in(codes.float()), -1, self.axes.shape)
            coordinates, fixed = rays.smooth @ (_STEADINESS * axes), rays.fixed @ self.fixed_rates
            waves = fixed.sin(), fixed.cos(), (coordinates @ (4 * self.rates) + self.phases).sin(), coordinates
        ramps = rays.smooth @ torch.unflatten(self.ramps_in(codes) / 2, -1, (SMOOTH, -1))
        hidden = self.waves_in(torch.cat([part.to(ramps.dtype) for part in waves], dim=-1)) + ramps
        hidden = (hidden + F.embedding(cells, self.places)[:, None].to(ramps.dtype)).relu()
        for layer in self.layers:
            hidden = layer(hidden).relu()
        latents: Tensor = self.cell_out(hidden)
        return latents


def _first_axes() -> Tensor:
    """Half start across the ground, as a road's lines need, and the others across and down the picture."""
    across_ground, across_picture, down_picture = 3, 5, 6
    chosen = torch.tensor([across_ground, across_ground, across_picture, down_picture]).repeat(_AXES // 4)
    return torch.eye(SMOOTH)[:, chosen] + 0.1 * torch.randn(SMOOTH, _AXES)
