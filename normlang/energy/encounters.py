"""Clearances between pairs of road users. A cheap bound picks the moments that need the exact distance."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from normlang.analysis.rules import Node
from normlang.energy.bodies import Bodies
from normlang.energy.facts import constant
from normlang.energy.functions import both
from normlang.energy.scope import Scope, take
from normlang.energy.stage import TAIL_STEP
from normlang.motion.boxes import Box, clearance, swept_clearance

_LONGEST_TAIL = 256
"""Intervals of braking: 64 s."""


@dataclass(frozen=True)
class Party:
    """One side of P encounters: boxes over (R, N, K) samples, and (P,) which of them takes part in each."""

    boxes: Box
    index: Tensor

    def disc(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """(P, K) x, y and radius of a disc around the centres in all N plans, and (P, 1) the box's own radius."""
        x, y = self.boxes.x.detach(), self.boxes.y.detach()
        radius = self.boxes.half_length.hypot(self.boxes.half_width)[self.index, 0]
        if x.shape[1] == 1:
            return x[self.index, 0], y[self.index, 0], x.new_zeros(()), radius
        left, right, low, high = x.amin(1), x.amax(1), y.amin(1), y.amax(1)
        disc = torch.stack([left + right, low + high, (right - left).hypot(high - low)])[:, self.index] / 2
        return disc[0], disc[1], disc[2], radius

    def at(self, case: Tensor, sample: Tensor) -> Box:
        """Boxes of shape (Q, N) for Q pairs of a case and a sample."""
        which = self.index[case]
        x, y, heading = self._poses.index_select(0, which * self.boxes.x.shape[2] + sample).unbind(1)
        return Box(x, y, heading, self.boxes.half_length[which, 0], self.boxes.half_width[which, 0])

    @cached_property
    def _poses(self) -> Tensor:
        return torch.stack([part.transpose(1, 2) for part in self.boxes[:3]], 2).flatten(0, 1)


@dataclass(frozen=True)
class Encounter:
    """P pairs of road users over K samples."""

    first: Party
    second: Party
    known: Tensor | None = None
    """(P, 1, K) when both are there."""
    swept: bool = False
    """Each sample stands for the interval that ends with it."""
    lasting: Tensor | None = None
    """(P, N, K) for braking: the share of each interval before the first party stops; negative if it does not count.

    The intervals then make one value, their least.
    """

    def only(self, cases: Tensor) -> "Encounter":
        first, second = (replace(party, index=party.index[cases]) for party in (self.first, self.second))
        known, lasting = (None if value is None else take(value, cases) for value in (self.known, self.lasting))
        return Encounter(first, second, known, self.swept, lasting)

    @torch.no_grad()
    def bounds(self) -> tuple[Tensor, Tensor]:
        """(P, K) bounds on the clearance in all plans, from below and above; both infinite where it does not count."""
        (x0, y0, spread0, radius0), (x1, y1, spread1, radius1) = self.first.disc(), self.second.disc()
        x, y, spread = x1 - x0, y1 - y0, spread0 + spread1
        distance = (x * x + y * y).sqrt()
        least, most = distance - spread, distance + spread
        if self.swept:
            moved = (x.diff().square() + y.diff().square()).sqrt()
            slack = spread if spread.ndim == 0 else torch.maximum(spread[:, 1:], spread[:, :-1])
            least[:, 1:] = (distance[:, 1:] + distance[:, :-1] - moved) / 2 - slack
        if self.lasting is not None:
            least[:, 1:] -= moved
            most[:, 1:] += 2 * moved
        least -= radius0 + radius1
        counts = both(self.known, None if self.lasting is None else (self.lasting >= 0).any(1, keepdim=True))
        if counts is None:
            return least, most
        return least.where(counts[:, 0], math.inf), most.where(counts[:, 0], math.inf)

    def clearances(self, near: Tensor | None = None) -> Tensor:
        """(P, N, K), or (P, N, 1) for braking: exact at the (P, K) `near` samples, and infinite at the others."""
        cases, samples = len(self.first.index), self.first.boxes.x.shape[2]
        if near is None:
            counts = self.first.index.new_ones((), dtype=torch.bool) if self.lasting is None else self.known
            near = (self.first.index.new_ones((), dtype=torch.bool) if counts is None else counts).expand(
                cases, 1, samples
            )[:, 0]
        case, sample = near.nonzero().unbind(1)
        values = self._exact(case, sample)
        table = values.new_full((cases * samples, values.shape[1]), math.inf)
        table = (
            table.index_copy(0, case * samples + sample, values).view(cases, samples, values.shape[1]).transpose(1, 2)
        )
        return table if self.lasting is None else table.amin(-1, keepdim=True)

    def _exact(self, case: Tensor, sample: Tensor) -> Tensor:
        first, second = self.first.at(case, sample), self.second.at(case, sample)
        if not self.swept:
            return clearance(first, second)
        before = (sample - 1).clamp_min(0)
        if self.known is not None:
            before = before.where(self.known.expand(len(self.first.index), -1, -1)[case, 0, before], sample)
        first_before, second_before = self.first.at(case, before), self.second.at(case, before)
        if self.lasting is None:
            return swept_clearance(first_before, first, second_before, second)
        share = self.lasting[case, :, sample]
        second = second_before.towards(second, share.clamp_min(0))
        return swept_clearance(first_before, first, second_before, second).where(share >= 0, math.inf)


def _clearance(scope: Scope, node: Node) -> Encounter:
    def party(agent: Node) -> Party:
        bodies, index = scope.bodies(agent)
        box, after = bodies.box, constant(node.args[2])
        if after:
            distance = bodies.speed * after
            box = box._replace(x=box.x + distance * box.heading.cos(), y=box.y + distance * box.heading.sin())
        return Party(box, index)

    return Encounter(party(node.args[1]), party(node.args[0]), scope.present(node))


def _swept_clearance(scope: Scope, node: Node) -> Encounter:
    assert scope.ego is not None
    agents, index = scope.bodies(node.args[0])
    return Encounter(Party(scope.ego.box, scope.row), Party(agents.box, index), scope.present(node), swept=True)


def _braking_clearance(scope: Scope, node: Node) -> Encounter:
    """An agent whose centre is behind the ego's at the last row is left out: it would react to the braking."""
    assert scope.ego is not None
    ego, root = scope.ego, scope.root
    tail, lasting = root.keep("braking", lambda: _brake(ego, scope.stage.braking[ego.scene]))
    samples = tail.x.shape[2]
    agents, index = scope.stage.agents_after(1 << (samples - 2).bit_length()), scope.bodies(node.args[0])[1]
    boxes = Box(*(part[..., :samples] for part in agents.box))
    if node.args[0].op == "ego":
        return Encounter(Party(tail, index), Party(tail, index), None, True, lasting[index])

    x, y, heading = (part.detach()[scope.row, :, :1] for part in tail[:3])
    in_front = (boxes.x[index, :, :1] - x) * heading.cos() + (boxes.y[index, :, :1] - y) * heading.sin() >= 0
    known = None if agents.known is None else agents.known[index, :, :samples]
    return Encounter(Party(tail, scope.row), Party(boxes, index), known, True, lasting[scope.row].where(in_front, -1))


def _brake(ego: Bodies, braking: Tensor) -> tuple[Box, Tensor]:
    """The boxes of full braking from the plans' last row, turning as the route does, and `Encounter.lasting`."""
    x, y, heading, speed = (signal[..., -1:] for signal in (ego.x, ego.y, ego.heading, ego.speed))
    duration = speed.clamp_min(0) / braking
    intervals = min(int(duration.detach().max() / TAIL_STEP) + 1, _LONGEST_TAIL)
    times = TAIL_STEP * torch.arange(intervals + 1, dtype=x.dtype, device=x.device)
    moving = torch.minimum(times, duration)
    distance = (speed - braking / 2 * moving) * moving

    route = ego.batch.atlas.route
    course = route.heading_at(ego.scene, route.locate(ego.scene, x, y).station + distance)
    heading = heading + (course - course[..., :1]) * (heading - course[..., :1]).cos().clamp_min(0)
    steps, bearing = distance.diff(), (heading[..., 1:] + heading[..., :-1]) / 2
    x, y = (torch.cat([start, steps * part], -1).cumsum(-1) for start, part in ((x, bearing.cos()), (y, bearing.sin())))
    lasting = ((duration - times) / TAIL_STEP + 1).clamp_max(1)
    return ego.box._replace(x=x, y=y, heading=heading), lasting


ENCOUNTERS: dict[str, Callable[[Scope, Node], Encounter]] = {
    "clearance": _clearance,
    "swept_clearance": _swept_clearance,
    "braking_clearance": _braking_clearance,
}
