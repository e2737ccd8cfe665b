"""A small linear codec: the principal components of the frame's square patches."""

import torch
from torch import Tensor, nn

from normlang_runtime.model.clip import ClipLayout
from normlang_runtime.settings import require


class PatchCodec(nn.Module):
    """All patches share one basis, so a thing is kept equally well wherever steering moves it in the picture.

    The channels are whitened half-way: squared error in pixels would hardly notice a lane marking, and in fully
    whitened channels it would notice little but fine detail.
    """

    time_factor = 1
    mean: Tensor
    basis: Tensor
    scale: Tensor

    def __init__(self, layout: ClipLayout, patch: int, channels: int, spread: float = 1.0) -> None:
        """`patch` is a side in pixels, and `spread` the root mean square of the latents."""
        super().__init__()
        size = 3 * patch**2
        require(patch > 0 and layout.height % patch == layout.width % patch == 0, "patch must divide height and width")
        require(0 < channels <= size, f"channels must be between 1 and {size}, the size of a patch")
        self.patch, self.channels, self.spread = patch, channels, spread
        self.grid = layout.height // patch, layout.width // patch
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("basis", torch.zeros(size, channels))
        self.register_buffer("scale", torch.ones(channels))

    def fit(self, pixels: Tensor) -> None:
        """Take the basis from sample clips (N, 3, T, H, W)."""
        patches = self._cut(pixels).flatten(0, -2)
        variance, axes = torch.linalg.eigh(patches.T.cov())
        deviation = variance.flip(0)[: self.channels].clamp(min=1e-6).sqrt()
        self.mean.copy_(patches.mean(0))
        self.basis.copy_(axes.flip(1)[:, : self.channels])
        self.scale.copy_((deviation * deviation.mean()).sqrt() / self.spread)

    def encode(self, pixels: Tensor) -> Tensor:
        """(B, 3, T, H, W) in [-1, 1] -> (B, channels, T, rows, columns)"""
        return ((self._cut(pixels) - self.mean) @ self.basis / self.scale).movedim(-1, 1)

    def decode(self, latents: Tensor) -> Tensor:
        patches = (latents.movedim(1, -1) * self.scale) @ self.basis.T + self.mean
        patches = torch.unflatten(patches, -1, (self.patch, self.patch, 3))
        return patches.permute(0, 6, 1, 2, 4, 3, 5).flatten(5, 6).flatten(3, 4)

    def _cut(self, pixels: Tensor) -> Tensor:
        """(B, 3, T, H, W) -> (B, T, rows, columns, values in a patch)"""
        return pixels.unfold(3, self.patch, self.patch).unfold(4, self.patch, self.patch).movedim(1, -1).flatten(4)
