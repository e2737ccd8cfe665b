"""Differentiable stations and offsets of points against the polylines of many scenes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from normlang.motion.boxes import norm
from normlang.motion.frames import wrap
from normlang.motion.nearest import SegmentIndex
from normlang.motion.polyline import BEND_REACH, Array, Polyline, seen_from

_COLUMNS = "x y cos sin length station heading turn_in turn_out low high width widening speed_limit"
_APART = 1e7
"""Added to stations once per scene, so that one sorted list holds them all."""


def tabulate(
    line: Polyline, origin: Array, *, start: float = 0.0, widths: Array | None = None, limits: Array | None = None
) -> Array:
    """(columns, K - 1) description of a line's segments as seen from `origin`, with stations counted from `start`.

    A line without `widths` is a closed outline; one with them is a lane, and goes on straight beyond its ends.
    """
    lengths, headings = np.diff(line.stations), line.headings - origin[2]
    turns = wrap(np.roll(headings, -1) - headings) / 2
    low, high = np.zeros_like(lengths), lengths.copy()
    if widths is None:
        widths = np.zeros(len(line.points))
    else:
        turns[-1], low[0], high[-1] = 0.0, -np.inf, np.inf
    geometry = *seen_from(line.points[:-1], origin).T, np.cos(headings), np.sin(headings), lengths
    course = line.stations[:-1] - start, headings, np.roll(turns, 1), turns, low, high
    lane = widths[:-1], np.diff(widths) / lengths, np.full_like(lengths, np.inf) if limits is None else limits
    return np.stack([*geometry, *course, *lane])


class Curves:
    """For each scene, the segments of one or more lines."""

    def __init__(self, tables: Sequence[Array], like: Tensor, *, overlapping: bool = False) -> None:
        """`tables` has each scene's `tabulate`d lines. `overlapping` lanes can be told apart by their direction."""
        table = torch.from_numpy(np.concatenate(tables, 1)).to(like)
        self.columns = dict(zip(_COLUMNS.split(), table, strict=True))
        self.counts = torch.tensor([rows.shape[1] for rows in tables], device=like.device)
        within = float(self.columns["width"].max()) / 2 if overlapping else 0.0
        self._index = SegmentIndex(table[:5], self.counts, within)

    def locate(self, scene: Tensor, x: Tensor, y: Tensor) -> "Place":
        """Points against their nearest segments. `scene` broadcasts against them."""
        return Place(self, self._index.nearest(scene, x.detach(), y.detach()), x, y)

    def occupy(self, scene: Tensor, x: Tensor, y: Tensor, heading: Tensor) -> "Place":
        """Like `locate`, but a lane that holds the point comes first, and of those one that runs the same way."""
        index = self._index.candidates(scene, x.detach(), y.detach())
        distance = torch.hypot(*self._index.offsets(index, x.detach()[..., None], y.detach()[..., None]))
        outside = distance > self.columns["width"].take(index) / 2
        across = (self.columns["heading"].take(index) - heading.detach()[..., None]).cos() < 0.5**0.5
        best = (distance + torch.where(outside, 200.0, 100.0 * across)).min(-1, keepdim=True).indices
        return Place(self, index.expand_as(distance).gather(-1, best)[..., 0], x, y)

    def heading_at(self, scene: Tensor, station: Tensor) -> Tensor:
        """The heading at given stations, where each scene has a single line."""
        last = (self.counts.cumsum(0) - 1)[scene]
        found = torch.searchsorted(self._stations, (station.detach().double() + _APART * scene.double()).contiguous())
        segment = Segment(self, (found - 1).clamp(last - self.counts[scene] + 1, last))
        return segment["heading"] + segment.bend_at(station - segment["station"])

    @cached_property
    def _stations(self) -> Tensor:
        return self.columns["station"].double() + _APART * torch.repeat_interleave(self.counts).double()


@dataclass
class Segment:
    curves: Curves
    index: Tensor

    def __getitem__(self, column: str) -> Tensor:
        return self.curves.columns[column].take(self.index)

    def bend_at(self, along: Tensor) -> Tensor:
        """How far the line's heading has turned from the segment's own, towards that of the nearer neighbour."""
        length = self["length"]
        reach = (length / 2).clamp_max(BEND_REACH)
        leaving, entering = ((along - length) / reach + 1).clamp(0, 1), (1 - along / reach).clamp(0, 1)
        return leaving * self["turn_out"] - entering * self["turn_in"]


@dataclass
class Place(Segment):
    """Where points are on a line. Each quantity is worked out when it is first read."""

    x: Tensor
    y: Tensor

    @cached_property
    def _local(self) -> tuple[Tensor, Tensor]:
        x, y, cos, sin = self.x - self["x"], self.y - self["y"], self["cos"], self["sin"]
        return x * cos + y * sin, y * cos - x * sin

    @cached_property
    def _bend(self) -> Tensor:
        return self.bend_at(self._local[0])

    @cached_property
    def offset(self) -> Tensor:
        """Signed distance, positive on the left."""
        along, across = self._local
        beyond = along - along.clamp(self["low"], self["high"])
        if not beyond.any():
            return across
        with torch.no_grad():
            turn = torch.where(beyond > 0, self["turn_out"], -self["turn_in"])
            side = (across - beyond * turn.tan()).sign()
        return torch.where(beyond == 0, across, side * norm(beyond, across))

    @cached_property
    def station(self) -> Tensor:
        """Distance along the line. The last term closes the jump that the nearest point makes inside a bend."""
        along, across = self._local
        return self["station"] + along + across * self._bend

    @cached_property
    def heading(self) -> Tensor:
        return self["heading"] + self._bend

    @property
    def width(self) -> Tensor:
        return self["width"] + self["widening"] * torch.minimum(self._local[0].clamp_min(0), self["length"])

    @property
    def speed_limit(self) -> Tensor:
        return self["speed_limit"]
