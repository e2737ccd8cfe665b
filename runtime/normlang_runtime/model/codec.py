"""What a world model needs from the frozen codec between pixels and latents."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from normlang_runtime.model.clip import ClipLayout
from normlang_runtime.settings import require


class Codec(Protocol):
    """A module between pixels (B, 3, T, H, W) in [-1, 1] and latents (B, channels, T / time_factor, *grid)."""

    @property
    def channels(self) -> int: ...

    @property
    def time_factor(self) -> int: ...

    @property
    def grid(self) -> tuple[int, int]: ...

    def encode(self, pixels: Tensor, /) -> Tensor: ...

    def decode(self, latents: Tensor, /) -> Tensor: ...


@dataclass(frozen=True)
class LatentGrid:
    rows: int
    columns: int
    past_times: Tensor
    """The mean time of the frames in each latent frame, in seconds; so is `future_times`."""
    future_times: Tensor

    @property
    def size(self) -> tuple[int, int, int]:
        """Frames, rows and columns of a whole clip's latent."""
        return len(self.past_times) + len(self.future_times), self.rows, self.columns

    def position(self, seconds: Tensor) -> Tensor:
        """Times on RoPE's first axis, where evenly spaced latent frames lie at 0, 1, 2..., as in Open-Sora."""
        spacing = (self.future_times[-1] - self.past_times[-1]) / len(self.future_times)
        return (seconds - self.past_times[0]) / spacing


def latent_grid(layout: ClipLayout, codec: Codec) -> LatentGrid:
    def grouped(times: tuple[float, ...]) -> Tensor:
        require(len(times) % codec.time_factor == 0, f"the codec takes frames in groups of {codec.time_factor}")
        return torch.tensor(times, dtype=torch.float32).view(-1, codec.time_factor).mean(-1)

    return LatentGrid(*codec.grid, grouped(layout.past_times), grouped(layout.frame_times))


def to_pixels(frames: Tensor) -> Tensor:
    """uint8 (B, T, H, W, 3) -> (B, 3, T, H, W) in [-1, 1]"""
    return frames.permute(0, 4, 1, 2, 3) / 127.5 - 1


def to_frames(pixels: Tensor) -> Tensor:
    """The inverse of `to_pixels`."""
    return ((pixels.float() + 1) * 127.5).round().clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 4, 1).contiguous()
