"""Which few segments can be nearest to a point: a grid that is filled in where plans really go."""

import torch
from torch import Tensor

_FEW = 4
"""With no more segments than this in any group, trying them all is quicker than a look-up."""
_CELLS = (16.0, 1.0)
"""Cell sizes in metres. Each grid chooses among the candidates of the one before."""
_SPAN = 1 << 20
"""Cells along each axis of a key."""
_CHUNK = 1 << 18


class SegmentIndex:
    """Segments in numbered groups, one group per scene."""

    def __init__(self, segments: Tensor, counts: Tensor, within: float = 0.0) -> None:
        """`segments` (5, E) holds x, y, unit direction and length, group after group; `counts` (S,) the groups' sizes.

        Candidates include every segment `within` that distance of the point, besides the nearest.
        """
        self.segments, self.within = segments, within
        self._counts, self._firsts = counts, counts.cumsum(0) - counts
        empty = counts.new_full((1,), torch.iinfo(torch.int64).max), counts.new_zeros(1, 1), counts.new_zeros(1)
        self._grids = [empty] * len(_CELLS) if counts.max() > _FEW else []

    def candidates(self, group: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """(..., K) segments for (...) points, padded with repeats. `group` broadcasts against the points."""
        return self._candidates(len(self._grids) - 1, group, x, y)

    def offsets(self, index: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The vector to each point from the nearest point of its segment."""
        x0, y0, cos, sin, length = (column.take(index) for column in self.segments)
        x, y = x - x0, y - y0
        along = torch.minimum((x * cos).addcmul_(y, sin).clamp_min_(0), length)
        return x.addcmul_(along, cos, value=-1), y.addcmul_(along, sin, value=-1)

    def nearest(self, group: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """The segment nearest to each point; the result broadcasts against the points."""
        index = self.candidates(group, x, y)
        if index.shape[-1] == 1:
            return index[..., 0]
        dx, dy = self.offsets(index, x[..., None], y[..., None])
        best = dx.square_().addcmul_(dy, dy).min(-1, keepdim=True).indices
        return index.expand_as(dx).gather(-1, best)[..., 0]

    def _candidates(self, level: int, group: Tensor, x: Tensor, y: Tensor) -> Tensor:
        if level < 0:
            counts = self._counts[group][..., None]
            rank = torch.arange(int(counts.max()), device=group.device)
            return self._firsts[group][..., None] + torch.minimum(rank, counts - 1)
        column, row = ((v / _CELLS[level]).floor_().clamp_(-_SPAN // 2, _SPAN // 2 - 1).long() for v in (x, y))
        keys = ((group * _SPAN + _SPAN // 2 + column) * _SPAN + _SPAN // 2 + row).contiguous()
        while True:
            known, table, counts = self._grids[level]
            slot = torch.searchsorted(known, keys)
            missing = known.take(slot) != keys
            if not missing.any():
                return torch.nn.functional.embedding(slot, table[:, : int(counts.take(slot).max())])
            self._fill(level, keys[missing].unique())

    def _fill(self, level: int, keys: Tensor) -> None:
        cell = _CELLS[level]
        x, y = ((v % _SPAN - _SPAN // 2 + 0.5).to(self.segments.dtype) * cell for v in (keys // _SPAN, keys))
        parts = [self._grids[level]]
        size = max(_CHUNK // int(self._counts.max()), 1) if level == 0 else _CHUNK // 64
        for key, cx, cy in zip(keys.split(size), x.split(size), y.split(size), strict=True):
            options = self._candidates(level - 1, key // _SPAN**2, cx, cy)
            parts.append((key, *self._prune(options, cx[:, None], cy[:, None], cell / 2)))
        width = max(table.shape[1] for _, table, _ in parts)
        tables = [torch.cat([t, t[:, -1:].expand(-1, width - t.shape[1])], 1) for _, t, _ in parts]
        known, order = torch.cat([part[0] for part in parts]).sort()
        self._grids[level] = known, torch.cat(tables)[order], torch.cat([part[2] for part in parts])[order]

    def _prune(self, options: Tensor, x: Tensor, y: Tensor, half: float) -> tuple[Tensor, Tensor]:
        """Drop the (C, K) options that the one nearest to a cell's centre beats everywhere in that cell.

        Distance to a segment is convex, so its tangent plane bounds it from below and the corners settle the matter.
        """
        dx, dy = self.offsets(options, x, y)
        distance = dx.hypot(dy)
        best = options.gather(1, distance.argmin(1, keepdim=True))
        right, up = half * x.new_tensor([[1, 1, -1, -1], [1, -1, 1, -1]])[..., None, None]
        least = distance + (dx * right + dy * up) / distance.clamp_min(1e-9)
        most = torch.hypot(*self.offsets(best, x + right, y + up)).clamp_min(self.within)
        keep = (least <= most + 1e-4).any(0) | (options == best)
        keep[:, 1:] &= options[:, 1:] != options[:, :-1]
        counts = keep.sum(1)
        rank = torch.minimum(torch.arange(int(counts.max()), device=x.device), counts[:, None] - 1)
        return options.gather(1, (~keep).byte().argsort(dim=1, stable=True).gather(1, rank)), counts
