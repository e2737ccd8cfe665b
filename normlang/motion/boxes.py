"""Exact, differentiable distances between oriented boxes.

A pair of boxes is two tensors whose other axes broadcast: `poses` (6, ...) with the x, y and heading of each centre,
and `sizes` (4, ...) with the half length and half width of each.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Box(NamedTuple):
    """Tensors that broadcast together. The position is the centre."""

    x: Tensor
    y: Tensor
    heading: Tensor
    half_length: Tensor
    half_width: Tensor

    def corners(self) -> tuple[Tensor, Tensor]:
        """x and y of the four corners, on a new first axis."""
        cos, sin = self.heading.cos(), self.heading.sin()
        forward, left = cos.new_tensor([[1, 1, -1, -1], [1, -1, -1, 1]]).view(2, 4, *[1] * cos.ndim)
        forward, left = forward * self.half_length, left * self.half_width
        x, y = self.x.addcmul(forward, cos), self.y.addcmul(forward, sin)
        return x.addcmul(left, sin, value=-1), y.addcmul(left, cos)

    def reach_across(self, direction: Tensor) -> Tensor:
        """How far the box extends to either side of a line through its centre."""
        turn = self.heading - direction
        return self.half_length * turn.sin().abs() + self.half_width * turn.cos().abs()

    def touches(self, outline: Tensor) -> Tensor:
        """Whether it meets a polygon of (..., V, 2) vertices: an edge crosses the box, or its centre is inside."""
        cx, cy, heading, half_length, half_width = (part[..., None] for part in self)
        x, y = turned(outline[..., 0] - cx, outline[..., 1] - cy, heading.cos(), heading.sin())
        next_x, next_y = x.roll(-1, -1), y.roll(-1, -1)
        run, rise, moment = (next_x - x).abs(), (next_y - y).abs(), x * next_y - y * next_x
        crosses = ((x + next_x).abs() - run <= 2 * half_length) & ((y + next_y).abs() - rise <= 2 * half_width)
        crosses &= moment.abs() <= half_length * rise + half_width * run
        passes_in_front = ((y > 0) != (next_y > 0)) & ((moment > 0) == (next_y > y))
        return crosses.any(-1) | (passes_in_front.sum(-1) % 2 == 1)


def clearance(poses: Tensor, sizes: Tensor) -> Tensor:
    """The distance between two boxes, or minus the shortest move that parts them.

    This is the signed distance from the second centre to the octagon of centres at which the two touch. The octagon
    has two edges for each of the boxes' four axes, and only the one that faces the centre matters.
    """
    x0, y0, heading0, x1, y1, heading1 = poses.unbind()
    x, y = turned(x1 - x0, y1 - y0, heading0.cos(), heading0.sin())
    turn = heading1 - heading0
    cos, sin = turn.cos(), turn.sin()
    u, v = turned(x, y, cos, sin)
    normal, tangent = torch.stack([x, y, u, v]), torch.stack([y, -x, -v, u])
    facing, beside = sizes.roll(2, 0), sizes.flip(0)

    side, hand, cos, sin = _sign(normal), _sign(cos * sin), cos.abs(), sin.abs()
    apart = (-sizes).addcmul(side, normal).addcmul(facing, cos, value=-1).addcmul(beside, sin, value=-1)
    from_middle = (beside * cos).addcmul(facing, sin, value=-1).addcmul(side * hand, tangent)
    past_end = (from_middle.abs() - facing.flip(0)).relu()
    widest, squared = apart.amax(0), (apart * apart).addcmul(past_end, past_end).amin(0)
    at_corner = (widest > 0) & (squared > widest * widest + 1e-12)
    return squared.clamp_min(1e-12).sqrt().where(at_corner, widest)


def swept_clearance(start: Tensor, end: Tensor, sizes: Tensor, follows: Tensor, *, alike: bool = False) -> Tensor:
    """The least clearance of (Q, N) pairs that move steadily between two poses, whose headings are unwrapped.

    It is exact for boxes that do not turn. `follows` (Q,) says which start where the one before ends, and so need no
    second look at that pose. If the N are `alike`, the first one's closest moment serves for all.
    """
    moments = _closest_moments(start[..., :1], end[..., :1], sizes) if alike else _closest_moments(start, end, sizes)
    needed = torch.cat([((moments > 0) & (moments < 1)).any(-1), ~follows[None]])
    which, pair = needed.nonzero().unbind(1)
    shares = torch.cat([moments, torch.zeros_like(moments[:1])])[which, pair]
    others = start.index_select(1, pair).lerp(end.index_select(1, pair), shares)
    values = clearance(torch.cat([end, others], 1), torch.cat([sizes, sizes.index_select(1, pair)], 1))
    last, rest = values.split([end.shape[1], pair.shape[0]])
    ends = torch.minimum(last, last.roll(1, 0).where(follows[:, None], torch.inf))
    return ends.scatter_reduce(0, pair[:, None].expand_as(rest), rest, "amin")


def _closest_moments(start: Tensor, end: Tensor, sizes: Tensor) -> Tensor:
    """(2, ...) shares of the way at which a pair is closest, if it kept its first headings and if it had its last.

    The second centre moves along a line past the octagon of `clearance`. It is closest when abreast of the octagon's
    outermost vertex; if it runs through the octagon, it is inside when it crosses the diagonal to that vertex.
    """
    position = start[3:5] - start[:2]
    (x, y), (dx, dy) = position.unbind(), (end[3:5] - end[:2] - position).unbind()
    headings = torch.stack([start[2::3], end[2::3]])
    ahead, aside = turned(dx, dy, headings.cos(), headings.sin())
    lengths, widths = sizes[::2], sizes[1::2]
    along = (widths * _sign(ahead) * aside).addcmul(lengths * _sign(aside), ahead, value=-1).sum(1)
    across = (lengths * aside.abs()).addcmul(widths, ahead.abs()).sum(1)
    passed, missed = turned(x, y, dx, dy)
    depth = (missed / across.clamp_min(1e-12)).clamp(-1, 1)
    return ((depth * along - passed) / (dx * dx).addcmul(dy, dy).clamp_min(1e-12)).clamp(0, 1)


def turned(x: Tensor, y: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    """A vector's parts along a direction and to its left."""
    return (x * cos).addcmul(y, sin), (y * cos).addcmul(x, sin, value=-1)


def _sign(x: Tensor) -> Tensor:
    """Never 0, so that a box dead ahead of another is still pushed to one side."""
    return x.new_ones(()).copysign(x.detach())
