"""Which few segments can be nearest to a point: a grid that is filled in where plans really go."""

from typing import NamedTuple

import torch
from torch import Tensor

MOST_SEGMENTS = 1 << 24
"""In all groups together: a segment's number has to fit in the bits that `cheapest` takes from a cost."""
_FEW = 4
"""With no more segments than this in any group, trying them all is quicker than a look-up."""
_CELLS = (16.0, 1.0)
"""Cell sizes in metres. Each grid chooses among the candidates of the one before."""
_SPAN = 1 << 20
"""Cells along each axis of a key."""
_CHUNK = 1 << 16
"""Pairs of a point and a segment at a time, which keeps the work in the processor's cache."""


class _Grid(NamedTuple):
    keys: Tensor
    """(C,) sorted; each packs a group, a column and a row."""
    segments: Tensor
    """(K, C) each cell's candidates, padded with its last."""
    counts: Tensor


def gather(column: Tensor, index: Tensor) -> Tensor:
    """`column[index]`, by the quickest way for its size."""
    if index.numel() < 2048:
        return column.take(index)
    return column.index_select(0, index.reshape(-1)).view(index.shape)


def cheapest(costs: Tensor, segments: Tensor) -> Tensor:
    """Of (K, ...) segments, the one with the least cost, which must not be negative.

    With the segment written into the lowest bits of its cost, `amin` does the work of the far slower `argmin`. Costs
    that agree to 8 digits go to the first segment.
    """
    low = MOST_SEGMENTS - 1
    tagged = (costs.double() + 1e-200).view(torch.int64).bitwise_and_(~low).bitwise_or_(segments)
    return tagged.view(torch.float64).amin(0).view(torch.int64).bitwise_and_(low)


class SegmentIndex:
    """Segments in numbered groups, one group per scene."""

    def __init__(self, segments: Tensor, counts: Tensor, within: float = 0.0) -> None:
        """`segments` (5, E) holds x, y, unit direction and length, group after group; `counts` (S,) the groups' sizes.

        Candidates include every segment `within` that distance of the point, besides the nearest.
        """
        self._columns, self._within = segments.unbind(), within
        self._counts, self.firsts, self._most = counts, counts.cumsum(0) - counts, int(counts.max())
        empty = _Grid(counts.new_full((1,), torch.iinfo(torch.int64).max), counts.new_zeros(1, 1), counts.new_ones(1))
        self._grids = [empty] * len(_CELLS) if self._most > _FEW else []

    def candidates(self, group: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """(K, ...) segments for (...) points, padded with repeats. `group` broadcasts against the points."""
        return self._candidates(len(self._grids) - 1, group, x, y)

    def offsets(self, index: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The vector to each point from the nearest point of its segment."""
        x0, y0, cos, sin, length = (gather(column, index) for column in self._columns)
        x, y = x - x0, y - y0
        along = (x * cos).addcmul_(y, sin).clamp_min_(0).clamp_max_(length)
        return x.addcmul_(along, cos, value=-1), y.addcmul_(along, sin, value=-1)

    def nearest(self, group: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """The segment nearest to each point; the result broadcasts against the points."""
        if not self._grids:
            return self._closest(self.candidates(group, x, y), x, y)
        grid, cell = self._cells(len(self._grids) - 1, group, x, y)
        shape, cell, x, y = cell.shape, cell.flatten(), x.flatten(), y.flatten()
        counts = gather(grid.counts, cell)
        most = int(counts.max())
        if most * len(cell) <= _CHUNK // 8:
            return self._closest(grid.segments[:most, cell], x, y).view(shape)
        found = gather(grid.segments[0], cell)
        for fewest, width in ((2, 2), (3, 4), (5, most)):  # most cells have few candidates, and pay for no more
            points = ((counts >= fewest) & (counts <= width)).nonzero()[:, 0]
            for part in points.split(max(_CHUNK // width, 1)) if len(points) else ():
                options = grid.segments[:width].gather(1, gather(cell, part).expand(min(width, len(grid.segments)), -1))
                found.index_copy_(0, part, self._closest(options, gather(x, part), gather(y, part)))
        return found.view(shape)

    def _closest(self, options: Tensor, x: Tensor, y: Tensor) -> Tensor:
        dx, dy = self.offsets(options, x, y)
        return cheapest(dx.mul_(dx).addcmul_(dy, dy), options)

    def _candidates(self, level: int, group: Tensor, x: Tensor, y: Tensor) -> Tensor:
        if level < 0:
            rank = torch.arange(self._most, device=group.device).view(-1, *[1] * x.ndim)
            return self.firsts[group] + torch.minimum(rank, self._counts[group] - 1)
        grid, cell = self._cells(level, group, x, y)
        width = int(gather(grid.counts, cell).max())
        return grid.segments[:width].gather(1, cell.view(1, -1).expand(width, -1)).view(width, *cell.shape)

    def _cells(self, level: int, group: Tensor, x: Tensor, y: Tensor) -> tuple[_Grid, Tensor]:
        """A grid that has the points' cells, and where each is in it."""
        column, row = ((v / _CELLS[level] + _SPAN // 2).clamp_(0, _SPAN - 1).long() for v in (x, y))
        keys = row.add_(column, alpha=_SPAN).add_(group, alpha=_SPAN**2).contiguous()
        while True:
            grid = self._grids[level]
            cell = torch.searchsorted(grid.keys, keys)
            if torch.equal(found := gather(grid.keys, cell), keys):
                return grid, cell
            self._grids[level] = self._grown(grid, level, keys[found != keys].unique())

    def _grown(self, grid: _Grid, level: int, keys: Tensor) -> _Grid:
        size, parts = _CELLS[level], [grid]
        for key in keys.split(max(4 * _CHUNK // (min(self._most, 64) if level else self._most), 1)):
            x, y = ((v % _SPAN - _SPAN // 2).to(self._columns[0]).add(0.5) * size for v in (key // _SPAN, key))
            parts.append(_Grid(key, *self._prune(self._candidates(level - 1, key // _SPAN**2, x, y), x, y, size / 2)))
        width = max(len(part.segments) for part in parts)
        tables = [torch.cat([table, table[-1:].expand(width - len(table), -1)]) for _, table, _ in parts]
        keys, order = torch.cat([part.keys for part in parts]).sort()
        return _Grid(keys, torch.cat(tables, 1)[:, order], torch.cat([part.counts for part in parts])[order])

    def _prune(self, options: Tensor, x: Tensor, y: Tensor, half: float) -> tuple[Tensor, Tensor]:
        """Drop the (K, C) options that the one nearest to a cell's centre beats everywhere in that cell.

        Distance to a segment is convex, so its tangent plane bounds it from below and the corners settle the matter.
        """
        dx, dy = self.offsets(options, x, y)
        distance = dx.hypot(dy)
        best = cheapest(distance, options)
        right, up = half * x.new_tensor([[1, 1, -1, -1], [1, -1, 1, -1]])[..., None, None]
        least = distance + (dx * right + dy * up) / distance.clamp_min(1e-9)
        most = torch.hypot(*self.offsets(best, x + right, y + up)).clamp_min(self._within)
        keep = ((least - most).amin(0) <= 1e-4) | (options == best)
        keep[1:] &= options[1:] != options[:-1]
        counts = keep.sum(0)
        rank = torch.minimum(torch.arange(int(counts.max()), device=x.device)[:, None], counts - 1)
        return options.T[keep.T][counts.cumsum(0) - counts + rank], counts
