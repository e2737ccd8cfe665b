"""Open-Sora's tiling: overlapping pieces of a clip are processed alone, and blended where they meet."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Process = Callable[[Tensor], Tensor]


class Tile(NamedTuple):
    """A tile's length along an axis before and after it is processed, and the share of it that the next one covers."""

    before: int
    after: int
    overlap: float

    @property
    def step(self) -> int:
        return int(self.before * (1 - self.overlap))

    @property
    def blend(self) -> int:
        return int(self.after * self.overlap)

    @property
    def keep(self) -> int:
        return self.after - self.blend

    def cut(self, x: Tensor, axis: int) -> list[Tensor]:
        size = x.shape[axis]
        return [x.narrow(axis, start, min(self.before, size - start)) for start in range(0, size, self.step)]


def tiled(process: Process, x: Tensor, time: Tile, space: Tile) -> Tensor:
    """`process` applied to (B, C, T, H, W) tile by tile."""
    if x.shape[2] <= time.before:
        return _tiled_in_space(process, x, space)
    pieces = [_tiled_in_space(process, piece, space) for piece in time.cut(x, 2)]
    for i in range(1, len(pieces)):
        _blend(pieces[i - 1], pieces[i], time.blend, axis=2)
    return torch.cat([piece[:, :, : time.keep] for piece in pieces], dim=2)


def _tiled_in_space(process: Process, x: Tensor, tile: Tile) -> Tensor:
    if max(x.shape[3:]) <= tile.before:
        return process(x)
    rows = [[process(piece) for piece in tile.cut(band, 4)] for band in tile.cut(x, 3)]
    for i, row in enumerate(rows):
        for j, piece in enumerate(row):
            if i:
                _blend(rows[i - 1][j], piece, tile.blend, axis=3)
            if j:
                _blend(row[j - 1], piece, tile.blend, axis=4)
    return torch.cat([torch.cat([piece[..., : tile.keep, : tile.keep] for piece in row], 4) for row in rows], 3)


def _blend(previous: Tensor, piece: Tensor, extent: int, axis: int) -> None:
    """Fade the start of `piece`, in place, from the end of `previous`."""
    extent = min(extent, previous.shape[axis], piece.shape[axis])
    fading = 1 - torch.arange(extent, device=piece.device).view(-1, *[1] * (4 - axis)) / extent
    piece.narrow(axis, 0, extent).lerp_(previous.narrow(axis, -extent, extent), fading.to(piece.dtype))
