"""A small linear codec: the principal components of each vertical strip of the frame."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from normlang_runtime.settings import require


class StripCodec(nn.Module):
    """One token for each frame, whose channels are those of its strips side by side.

    A fixed camera shows much the same things in the same place, so each strip has its own basis; one basis for the
    whole frame would be far larger. The channels are whitened half-way: squared error in pixels would hardly notice a
    distant car, and in fully whitened channels it would notice little but fine detail.
    """

    time_factor = 1
    grid = (1, 1)
    mean: Tensor
    basis: Tensor
    scale: Tensor

    def __init__(self, height: int, width: int, strips: int, channels: int, spread: float = 1.0) -> None:
        """`spread` is the root mean square of the latents."""
        super().__init__()
        require(strips > 0 and width % strips == channels % strips == 0, "codec.strips must divide width and channels")
        require(0 < channels <= 3 * height * width, "codec.channels must be between 1 and the size of a frame")
        self.height, self.strips, self.channels, self.spread = height, strips, channels, spread
        size = 3 * height * width // strips
        self.register_buffer("mean", torch.zeros(strips, 1, size))
        self.register_buffer("basis", torch.zeros(strips, size, channels // strips))
        self.register_buffer("scale", torch.ones(strips, 1, channels // strips))

    def fit(self, pixels: Tensor) -> None:
        """Take the basis from sample clips (N, 3, T, H, W)."""
        strips = self._cut(pixels)
        self.mean.copy_(strips.mean(dim=1, keepdim=True))
        strips = strips - self.mean
        # At equal lengths, the rare strip that a passing car fills takes no more of the basis than any other.
        self.basis.copy_(_principal_axes(normalize(strips, dim=-1), self.channels // self.strips))
        deviation = (strips @ self.basis).std(dim=1, keepdim=True).clamp(min=1e-3)
        self.scale.copy_((deviation * deviation.mean()).sqrt() / self.spread)

    def encode(self, pixels: Tensor) -> Tensor:
        """(B, 3, T, H, W) in [-1, 1] -> (B, channels, T, 1, 1)"""
        codes = (self._cut(pixels) - self.mean) @ self.basis / self.scale
        return torch.unflatten(codes, 1, (len(pixels), -1)).permute(1, 0, 3, 2).flatten(1, 2)[..., None, None]

    def decode(self, latents: Tensor) -> Tensor:
        codes = torch.unflatten(latents[..., 0, 0], 1, (self.strips, -1)).permute(1, 0, 3, 2).flatten(1, 2)
        strips = codes * self.scale @ self.basis.mT + self.mean
        strips = strips.view(len(strips), len(latents), latents.shape[2], 3, self.height, -1)
        return strips.permute(1, 3, 2, 4, 0, 5).flatten(-2)

    def _cut(self, pixels: Tensor) -> Tensor:
        """(B, 3, T, H, W) -> (strips, B * T, pixels in a strip)"""
        return torch.unflatten(pixels, -1, (self.strips, -1)).permute(4, 0, 2, 1, 3, 5).flatten(3).flatten(1, 2)


def _principal_axes(rows: Tensor, count: int) -> Tensor:
    """(..., N, size) -> (..., size, count), by subspace iteration from a fixed start."""
    axes = torch.randn(rows.shape[-1], 2 * count, generator=torch.Generator().manual_seed(0)).to(rows)
    for _ in range(3):
        axes = torch.linalg.qr(rows.mT @ (rows @ axes)).Q
    codes = rows @ axes
    rotation: Tensor = torch.linalg.eigh(codes.mT @ codes).eigenvectors
    return axes @ rotation.flip(-1)[..., :count]
