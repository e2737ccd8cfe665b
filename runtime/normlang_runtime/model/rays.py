"""Where each latent cell looks, for a camera that has moved along a plan. Nothing here knows what is there."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from normlang.motion.boxes import turned
from normlang_runtime.model.clip import ClipLayout
from normlang_runtime.world.lens import Lens

_FARTHEST = 75.0
"""Metres. A ray that meets the ground further away counts as meeting it here."""
FIXED, SMOOTH = 5, 8


class Rays(NamedTuple):
    """Coordinates in the ego's frame at t = 0, (B, T, cells, ...)."""

    fixed: Tensor
    """`FIXED` that belong to a place, wherever it is seen from: two points of ground, or a bearing in the sky."""
    smooth: Tensor
    """`SMOOTH` of about unit size, in which the edges of roads and of upright things are nearly linear."""


class Camera(nn.Module):
    """The renderer's lens, with a ray through the upper half of each cell and one through its lower half."""

    table: Tensor

    def __init__(self, layout: ClipLayout, rows: int, columns: int) -> None:
        super().__init__()
        lens = Lens.rendered(layout.height, layout.width)
        halves = (torch.arange(rows)[:, None, None] + torch.tensor([0.25, 0.75])) * (lens.rows / rows)
        dip = (halves - lens.horizon) / lens.focal
        slope = (0.5 - (torch.arange(columns)[:, None] + 0.5) / columns) * (lens.columns / lens.focal)
        ahead = (lens.height / dip).clamp(0, _FARTHEST)
        parts = torch.broadcast_tensors(ahead, slope, dip)
        self.register_buffer("table", torch.stack(parts, dim=-1).flatten(0, 1), persistent=False)

    def forward(self, poses: Tensor, cells: Tensor) -> Rays:
        """`poses` are (B, T, 4), and `cells` (B, N) counts row by row."""
        ahead, slope, dip = self.table[cells][:, None].unbind(-1)
        x, y, heading, _ = poses[:, :, None, None].unbind(-1)
        dx, dy = turned(ahead, ahead * slope, heading.cos(), -heading.sin())
        ground, bearing = dip > 0, heading + slope[..., :1].atan()
        along, across = (x + dx) * ground, (y + dy) * ground
        fixed = torch.cat([0.4 * along, 0.4 * across, 5 * bearing * ~ground[..., 1:]], dim=-1)
        depth = along[..., 1:] / 30
        on_ground = depth, depth.square() / 2, across[..., 1:] / 4, across.diff() / 2
        upright = 3 * bearing.clamp(-1.2, 1.2).tan(), 7 * dip.mean(-1, keepdim=True) - 1, y / 2
        return Rays(fixed, torch.cat(torch.broadcast_tensors(torch.ones_like(y), *on_ground, *upright), dim=-1))
