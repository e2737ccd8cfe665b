"""Clearances between pairs of road users. A cheap bound picks the moments that need the exact distance."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from normlang.analysis.rules import Node
from normlang.energy.bodies import Bodies
from normlang.energy.scope import Scope, both, take
from normlang.energy.stage import TAIL_STEP
from normlang.motion.boxes import Box, clearance, swept_clearance
from normlang.motion.chunks import in_chunks
from normlang.motion.frames import wrap

_LONGEST_TAIL = 256
"""Intervals of braking: 64 s."""
_ALONG, _ACROSS = 0.4, 0.9
"""Radians from the route's heading up to which braking follows the route, and from which it goes straight."""


@dataclass(frozen=True)
class Party:
    """One side of P encounters: boxes over (R, N, K) samples, and (P,) which of them takes part in each."""

    boxes: Box
    index: Tensor

    def disc(self, alike: bool) -> tuple[Tensor, Tensor, Tensor | None]:
        """(P, K) x, y and radius of a disc around the centres in all N plans. The radius is None for a point."""
        x, y = self.boxes.x.detach(), self.boxes.y.detach()
        if alike or x.shape[1] == 1:
            return x[:, 0].index_select(0, self.index), y[:, 0].index_select(0, self.index), None
        left, right, low, high = x.amin(1), x.amax(1), y.amin(1), y.amax(1)
        disc = (
            torch.stack([left + right, low + high, (right - left).hypot(high - low)]).div(2).index_select(1, self.index)
        )
        return disc[0], disc[1], disc[2]

    def poses(self, case: Tensor, samples: Tensor) -> Tensor:
        """(3, ..., Q, N) for Q cases, each at its (..., Q) samples."""
        places = samples.add(self.index[case], alpha=self.boxes.x.shape[2])
        return self._table.index_select(1, places.flatten()).unflatten(1, places.shape)

    @cached_property
    def _table(self) -> Tensor:
        return torch.stack([part.mT for part in self.boxes[:3]]).flatten(1, 2)

    @cached_property
    def sizes(self) -> Tensor:
        """(2, P, 1)."""
        return torch.stack(self.boxes[3:])[:, self.index, 0]


@dataclass(frozen=True)
class Encounter:
    """P pairs of road users over K samples."""

    first: Party
    second: Party
    alike: bool
    known: Tensor | None = None
    """(P, 1, K) when both are there."""
    swept: bool = False
    """Each sample stands for the interval that ends with it."""
    lasting: Tensor | None = None
    """(P, N, K) for braking: the share of each interval before the first party stops; negative if it does not count.

    The intervals then make one value, their least.
    """

    @cached_property
    def bounds(self) -> tuple[Tensor, Tensor]:
        """(P, K) bounds on the clearance in all plans, from below and above; both infinite where it does not count."""
        (x0, y0, spread0), (x1, y1, spread1) = self.first.disc(self.alike), self.second.disc(self.alike)
        x, y = x1 - x0, y1 - y0
        most = x.hypot(y)
        least = most - (torch.hypot(*self.first.sizes) + torch.hypot(*self.second.sizes))
        if self.swept:
            moved = x.diff().hypot(y.diff())
            least[:, 1:] = (least[:, 1:] + least[:, :-1] - moved) / 2
        if self.lasting is not None:  # the last interval is cut short, by an amount that the discs do not know
            strayed = x1.diff().hypot(y1.diff())
            least[:, 1:] -= strayed
            most[:, 1:] += strayed
        for spread in spread0, spread1:
            if spread is not None:
                least, most = least - spread.maximum(spread.roll(1, 1)), most + spread
        counts = self._counts()
        return (least, most) if counts is None else (least.where(counts, math.inf), most.where(counts, math.inf))

    def clearances(self, near: Tensor | None = None, cases: Tensor | None = None) -> Tensor:
        """(P, N, K), or (P, N, 1) for braking: exact at the `near` samples, and infinite at the others.

        With `cases`, the result is for those alone.
        """
        if near is None:
            near = self.first.index.new_ones(len(self.first.index), self.first.boxes.x.shape[2], dtype=torch.bool)
            near = both(near, None if self.lasting is None else self._counts())
        assert near is not None
        near = near if cases is None else near[cases]
        case, sample = near.nonzero().unbind(1)
        plans = max(party.boxes.x.shape[1] for party in (self.first, self.second))
        values = in_chunks(self._exact, plans, case if cases is None else cases[case], sample)
        table = values.new_full((near.numel(), plans), math.inf)
        table = table.index_copy(0, sample.add(case, alpha=near.shape[1]), values).unflatten(0, near.shape).mT
        return table if self.lasting is None else table.amin(-1, keepdim=True)

    def _counts(self) -> Tensor | None:
        counts = both(self.known, None if self.lasting is None else self.lasting.detach().amax(1, keepdim=True) >= 0)
        return None if counts is None else counts[:, 0]

    def _exact(self, case: Tensor, sample: Tensor) -> Tensor:
        sizes = torch.cat([self.first.sizes, self.second.sizes]).index_select(1, case)
        if not self.swept:
            return clearance(self._poses(case, sample), sizes)
        before = (sample - 1).clamp_min(0)
        if self.known is not None:
            before = before.where(self.known.expand(len(self.first.index), -1, -1)[case, 0, before], sample)
        start, end = self._poses(case, torch.stack([before, sample])).unbind(1)
        follows = (case == case.roll(1)) & (before == sample.roll(1)) & (before < sample)
        if self.lasting is None:
            return swept_clearance(start, end, sizes, follows, alike=self.alike)
        share = self.lasting[case, :, sample]
        end = torch.cat([end[:3], start[3:].lerp(end[3:], share.clamp_min(0))])
        return swept_clearance(start, end, sizes, follows, alike=self.alike).where(share >= 0, math.inf)

    def _poses(self, case: Tensor, samples: Tensor) -> Tensor:
        return torch.cat(torch.broadcast_tensors(self.first.poses(case, samples), self.second.poses(case, samples)))


def _clearance(scope: Scope, node: Node) -> Encounter:
    def party(agent: Node) -> Party:
        bodies, index = scope.bodies(agent)
        box, after = bodies.box, node.args[2].number
        if after:
            distance = bodies.speed * after
            box = box._replace(x=box.x + distance * box.heading.cos(), y=box.y + distance * box.heading.sin())
        return Party(box, index)

    return Encounter(party(node.args[1]), party(node.args[0]), bool(scope.ego and scope.ego.alike), scope.present(node))


def _swept_clearance(scope: Scope, node: Node) -> Encounter:
    assert scope.ego is not None
    agents, index = scope.bodies(node.args[0])
    ego, other = Party(scope.ego.box, scope.row), Party(agents.box, index)
    return Encounter(ego, other, scope.ego.alike, scope.present(node), swept=True)


def _braking_clearance(scope: Scope, node: Node) -> Encounter:
    """An agent whose centre is behind the ego's at the last row is left out: it would react to the braking."""
    assert scope.ego is not None
    ego, root = scope.ego, scope.root
    tail, lasting = root.keep("braking", lambda: _brake(ego, scope.stage.braking[ego.scene]))
    samples = tail.x.shape[2]
    agents, index = scope.stage.agents_after(1 << (samples - 2).bit_length()), scope.bodies(node.args[0])[1]
    boxes = Box(*(part[..., :samples] for part in agents.box))
    if node.args[0].op == "ego":
        return Encounter(Party(tail, index), Party(tail, index), ego.alike, None, True, lasting[index])

    x, y, heading = (part.detach()[scope.row, :, :1] for part in tail[:3])
    in_front = (boxes.x[index, :, :1] - x) * heading.cos() + (boxes.y[index, :, :1] - y) * heading.sin() >= 0
    known = None if agents.known is None else agents.known[index, :, :samples]
    lasting = take(lasting, scope.row).where(in_front, -1)
    return Encounter(Party(tail, scope.row), Party(boxes, index), ego.alike, known, True, lasting)


def _brake(ego: Bodies, braking: Tensor) -> tuple[Box, Tensor]:
    """The boxes of full braking from the plans' last row, and `Encounter.lasting`.

    An ego that runs roughly along the route keeps its offset from it, so no plan escapes by ending at a slight angle.
    One that runs across the route goes straight on.
    """
    x, y, heading, speed = (signal[..., -1:] for signal in (ego.x, ego.y, ego.heading, ego.speed))
    duration = speed.clamp_min(0) / braking
    intervals = min(int(duration.detach().max() / TAIL_STEP) + 1, _LONGEST_TAIL)
    times = TAIL_STEP * torch.arange(intervals + 1, dtype=x.dtype, device=x.device)
    moving = torch.minimum(times, duration)
    distance = (speed - braking / 2 * moving) * moving

    route = ego.batch.atlas.route
    course = route.heading_at(ego.scene, route.locate(ego.scene, x, y).station + distance)
    askew = wrap(heading - course[..., :1])
    turn = (course - course[..., :1] - askew) * ((_ACROSS - askew.abs()) / (_ACROSS - _ALONG)).clamp(0, 1)
    steps, bearing = distance.diff(), heading + (turn[..., 1:] + turn[..., :-1]) / 2
    heading = heading + turn * (distance / ego.length).clamp_max(1)
    x, y = (torch.cat([start, steps * part], -1).cumsum(-1) for start, part in ((x, bearing.cos()), (y, bearing.sin())))
    lasting = ((duration - times) / TAIL_STEP + 1).clamp_max(1)
    return ego.box._replace(x=x, y=y, heading=heading), lasting


ENCOUNTERS: dict[str, Callable[[Scope, Node], Encounter]] = {
    "clearance": _clearance,
    "swept_clearance": _swept_clearance,
    "braking_clearance": _braking_clearance,
}
