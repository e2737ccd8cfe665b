"""Differentiable stations and offsets of points against the polylines of many scenes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from normlang.errors import InputError
from normlang.motion.boxes import turned
from normlang.motion.chunks import in_chunks
from normlang.motion.frames import wrap
from normlang.motion.nearest import MOST_SEGMENTS, SegmentIndex, cheapest, gather
from normlang.motion.polyline import BEND_REACH, Array, Polyline, seen_from

_COLUMNS = (
    "x y cos sin length station heading reach turn_in turn_out lean_in lean_out low high width widening speed_limit"
)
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
    course = line.stations[:-1] - start, headings, np.minimum(lengths / 2, BEND_REACH)
    ends = np.roll(turns, 1), turns, np.tan(np.roll(turns, 1)), np.tan(turns), low, high
    lane = widths[:-1], np.diff(widths) / lengths, np.full_like(lengths, np.inf) if limits is None else limits
    return np.stack([*geometry, *course, *ends, *lane])


class Curves:
    """For each scene, the segments of one or more lines."""

    def __init__(self, tables: Sequence[Array], like: Tensor, *, overlapping: bool = False) -> None:
        """`tables` has each scene's `tabulate`d lines. `overlapping` lanes can be told apart by their direction."""
        if (total := sum(rows.shape[1] for rows in tables)) > MOST_SEGMENTS:
            raise InputError(
                f"the maps of one batch may have {MOST_SEGMENTS:,} segments, not {total:,}; split the batch"
            )
        table = torch.from_numpy(np.concatenate(tables, 1)).to(like)
        self.columns = dict(zip(_COLUMNS.split(), table.unbind(), strict=True))
        self._counts = torch.tensor([rows.shape[1] for rows in tables], device=like.device)
        within = float(self.columns["width"].max()) / 2 if overlapping else 0.0
        self._index = SegmentIndex(table[:5], self._counts, within)
        self.straight = not self.columns["turn_out"].any()
        """No line bends, which spares most of the work on headings."""

    def locate(self, scene: Tensor, x: Tensor, y: Tensor, heading: Tensor | None = None) -> "Place":
        """Points against their nearest segments. `scene` broadcasts against them.

        With a `heading`, a lane that holds the point comes first, and of those one that runs the same way.
        """
        if len(self.columns["x"]) == len(self._counts):
            index = scene
        elif heading is None:
            index = self._index.nearest(scene, x.detach(), y.detach())
        else:
            index = in_chunks(self._occupied, 2 * x[0].numel(), scene, x.detach(), y.detach(), heading.detach())
        return Place(Segments(self, index), x, y)

    def _occupied(self, scene: Tensor, x: Tensor, y: Tensor, heading: Tensor) -> Tensor:
        options = Segments(self, self._index.candidates(scene, x, y))
        dx, dy = self._index.offsets(options.index, x, y)
        squared = dx.mul_(dx).addcmul_(dy, dy)
        outside = 4 * squared > options["width"] * options["width"]
        across = (options["cos"] * heading.cos()).addcmul_(options["sin"], heading.sin()) < 0.5**0.5
        return cheapest(squared.add_(outside | across, alpha=100).add_(outside, alpha=100), options.index)

    def course(self, scene: Tensor, x: Tensor, y: Tensor, distance: Tensor) -> Tensor:
        """The heading at distances on from points, where each scene has a single line. It broadcasts against them."""
        if self.straight:
            return self.columns["heading"].take(self._index.firsts.take(scene))
        return self.heading_at(scene, self.locate(scene, x, y).station + distance)

    def heading_at(self, scene: Tensor, station: Tensor) -> Tensor:
        """The heading at given stations, where each scene has a single line."""
        keys = station.detach().double().clamp(-_APART / 4, _APART / 4).add(scene, alpha=_APART)
        segments = Segments(self, torch.searchsorted(self._starts, keys.contiguous()) - 1)
        return segments["heading"] + segments.bend_at(station - segments["station"])

    @cached_property
    def _starts(self) -> Tensor:
        """Where each segment takes over. A line's first one does so long before it begins."""
        starts = self.columns["station"].double().masked_fill(self.columns["low"].isinf(), -_APART / 2)
        return starts.add(torch.repeat_interleave(self._counts), alpha=_APART)


class Segments(dict[str, Tensor]):
    """The columns of some segments, each fetched when it is first read."""

    def __init__(self, curves: Curves, index: Tensor) -> None:
        self.curves, self.index = curves, index

    def __missing__(self, column: str) -> Tensor:
        self[column] = values = gather(self.curves.columns[column], self.index)
        return values

    def bend_at(self, along: Tensor) -> Tensor:
        """How far the line's heading has turned from the segment's own, towards that of the nearer neighbour."""
        leaving = (along - self["length"]).div(self["reach"]).clamp(-1, 0) + 1
        entering = along.div(self["reach"]).clamp(0, 1) - 1
        return (leaving * self["turn_out"]).addcmul(entering, self["turn_in"])


@dataclass
class Place:
    """Where points are on a line. Each quantity is worked out when it is first read."""

    segments: Segments
    x: Tensor
    y: Tensor
    anchor: "Place | None" = None

    def nudged(self, x: Tensor, y: Tensor) -> "Place":
        """The place of points so close to these that they need no search of their own."""
        return Place(self.segments, x, y, self)

    @cached_property
    def offset(self) -> Tensor:
        """Signed distance, positive on the left."""
        base = self.anchor or self
        value, nx, ny = base._plane
        return value.addcmul(self.x - base.x.detach(), nx).addcmul(self.y - base.y.detach(), ny)

    @cached_property
    def station(self) -> Tensor:
        """Distance along the line. The last term closes the jump that the nearest point makes inside a bend."""
        along, across = self._local
        station = self.segments["station"] + along
        return station if self.segments.curves.straight else station.addcmul(across, self._bend)

    @cached_property
    def heading(self) -> Tensor:
        return self.segments["heading"] if self.segments.curves.straight else self.segments["heading"] + self._bend

    @property
    def width(self) -> Tensor:
        along = self._local[0].clamp_min(0).clamp_max(self.segments["length"])
        return self.segments["width"].addcmul(self.segments["widening"], along)

    @property
    def speed_limit(self) -> Tensor:
        return self.segments["speed_limit"]

    @cached_property
    def _local(self) -> tuple[Tensor, Tensor]:
        segments = self.segments
        return turned(self.x - segments["x"], self.y - segments["y"], segments["cos"], segments["sin"])

    @cached_property
    def _bend(self) -> Tensor:
        return self.segments.bend_at(self._local[0])

    @cached_property
    def _plane(self) -> tuple[Tensor, Tensor, Tensor]:
        """The offset and its gradient. Past a segment's end, it is the distance to a vertex, from outside the bend."""
        segments, (along, across) = self.segments, (part.detach() for part in self._local)
        beyond = along - along.clamp(segments["low"], segments["high"])
        if not beyond.any():
            return across, -segments["sin"], segments["cos"]
        lean = (beyond.clamp_max(0) * segments["lean_in"]).addcmul_(beyond.clamp_min(0), segments["lean_out"], value=-1)
        across = across + torch.finfo(across.dtype).eps ** 2  # so that a point on the line has a direction too
        offset = across.hypot(beyond).copysign_(across + lean)
        return offset, *turned(beyond / offset, across / offset, segments["cos"], -segments["sin"])
