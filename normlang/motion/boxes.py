"""Exact, differentiable distances between oriented boxes."""

from typing import NamedTuple

import torch
from torch import Tensor


class Box(NamedTuple):
    """Tensors that broadcast together. The position is the centre, and the sizes are halves."""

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
        return self.x + forward * cos - left * sin, self.y + forward * sin + left * cos

    def reach_across(self, direction: Tensor) -> Tensor:
        """How far the box extends to either side of a line through its centre."""
        turn = self.heading - direction
        return self.half_length * turn.sin().abs() + self.half_width * turn.cos().abs()

    def towards(self, other: "Box", share: Tensor) -> "Box":
        """The box a share of the way to another pose."""
        x, y, heading = (torch.lerp(start, end, share) for start, end in zip(self[:3], other[:3], strict=True))
        return Box(x, y, heading, self.half_length, self.half_width)


def root(x: Tensor) -> Tensor:
    """The square root, which is 0 with no gradient at and below 0."""
    flat = x <= 0
    return x.masked_fill(flat, 1).sqrt().masked_fill(flat, 0)


def norm(x: Tensor, y: Tensor) -> Tensor:
    """The length of (x, y), with no gradient at the origin."""
    return root(x * x + y * y)


def _sign(x: Tensor) -> Tensor:
    """Never 0, so that a box dead ahead of another is still pushed to one side."""
    return x.new_ones(()).copysign(x.detach())


def clearance(a: Box, b: Box) -> Tensor:
    """The distance between two boxes, or minus the shortest move that parts them.

    This is the signed distance from b's centre to the octagon of centres at which the two touch. The octagon has two
    edges for each of the boxes' four axes, and only the one that faces the centre matters.
    """
    cos, sin, turn = a.heading.cos(), a.heading.sin(), b.heading - a.heading
    dx, dy = b.x - a.x, b.y - a.y
    x, y = cos * dx + sin * dy, cos * dy - sin * dx
    cos, sin = turn.cos(), turn.sin()
    u, v = cos * x + sin * y, cos * y - sin * x
    normal, tangent = torch.stack([x, y, u, v]), torch.stack([y, -x, -v, u])
    sizes = torch.stack(torch.broadcast_tensors(a.half_length, a.half_width, b.half_length, b.half_width))
    sizes = sizes.view(4, *[1] * (normal.ndim - sizes.ndim), *sizes.shape[1:])
    edge, facing, beside = sizes.roll(2, 0).flip(0), sizes.roll(2, 0), sizes.flip(0)

    side, hand, cos, sin = _sign(normal), _sign(cos) * _sign(sin), cos.abs(), sin.abs()
    apart = side * normal - sizes - facing * cos - beside * sin
    past_end = ((side * hand * tangent - facing * sin + beside * cos).abs() - edge).relu()
    widest = apart.amax(0)
    outside = (apart * apart + past_end * past_end).amin(0).clamp_min(1e-30).sqrt()
    return torch.where(outside > widest.abs() + 1e-12, outside, widest).where(widest > 0, widest)


def closest_moment(a0: Box, a1: Box, b0: Box, b1: Box) -> Tensor:
    """When, from 0 to 1, two boxes that move steadily from one pose to the next are closest, if not at either end.

    b's centre moves along a line past the octagon of `clearance`. It is closest when abreast of the octagon's
    outermost vertex; if it runs through the octagon, it is inside when it crosses the diagonal to that vertex.
    """
    x, y = b0.x - a0.x, b0.y - a0.y
    dx, dy = b1.x - a1.x - x, b1.y - a1.y - y
    along, across = torch.zeros_like(dx), torch.zeros_like(dx)
    for start, end in (a0, a1), (b0, b1):
        heading = (start.heading + end.heading) / 2
        cos, sin = heading.cos(), heading.sin()
        ahead, aside = dx * cos + dy * sin, dx * sin - dy * cos
        along = along + start.half_length * _sign(aside) * ahead - start.half_width * _sign(ahead) * aside
        across = across + start.half_length * aside.abs() + start.half_width * ahead.abs()
    depth = ((dx * y - dy * x) / across.clamp_min(1e-12)).clamp(-1, 1)
    return ((depth * along - x * dx - y * dy) / (dx * dx + dy * dy).clamp_min(1e-12)).clamp(0, 1)


def swept_clearance(a0: Box, a1: Box, b0: Box, b1: Box) -> Tensor:
    """The least clearance while two boxes move steadily from one pose to the next. Headings must be unwrapped."""
    moment = closest_moment(a0, a1, b0, b1)
    shares = torch.stack([torch.zeros_like(moment), moment, torch.ones_like(moment)])
    return clearance(a0.towards(a1, shares), b0.towards(b1, shares)).amin(0)


def touches(box: Box, outline: Tensor) -> Tensor:
    """Whether a box meets a polygon of (..., V, 2) vertices: an edge crosses the box, or its centre is inside."""
    cx, cy, heading, half_length, half_width = (part[..., None] for part in box)
    dx, dy, cos, sin = outline[..., 0] - cx, outline[..., 1] - cy, heading.cos(), heading.sin()
    x, y = cos * dx + sin * dy, cos * dy - sin * dx
    next_x, next_y = x.roll(-1, -1), y.roll(-1, -1)
    run, rise, moment = (next_x - x).abs(), (next_y - y).abs(), x * next_y - y * next_x
    crosses = ((x + next_x).abs() - run <= 2 * half_length) & ((y + next_y).abs() - rise <= 2 * half_width)
    crosses &= moment.abs() <= half_length * rise + half_width * run
    passes_in_front = ((y > 0) != (next_y > 0)) & ((moment > 0) == (next_y > y))
    return crosses.any(-1) | (passes_in_front.sum(-1) % 2 == 1)
