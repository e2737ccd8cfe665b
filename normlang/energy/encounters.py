"""Clearances between pairs of road users. A cheap bound shows which moments need the exact distance."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from normlang.analysis.rules import Node
from normlang.energy.scope import Scope, both, masked, take
from normlang.motion.boxes import clearance, swept_clearance
from normlang.motion.chunks import in_chunks
from normlang.motion.footprints import Footprints


class Party(NamedTuple):
    footprints: Footprints
    which: Tensor
    """(P,) the road user that takes part in each encounter."""


@dataclass(frozen=True)
class Encounter:
    """P pairs of road users over the first party's K samples."""

    first: Party
    second: Party
    known: Tensor | None
    """(P, 1, K) when both are there."""
    swept: bool = False
    """Each sample stands for the interval that ends with it."""
    lasting: Tensor | None = None
    """(P, N, K) for braking: the share of each interval before the first party stops; negative if it does not count.

    The intervals then make one value, their least.
    """

    @cached_property
    def bounds(self) -> tuple[Tensor, Tensor]:
        """(P, K) bounds on the clearance: from below, in all plans, and from above if there is only one plan."""
        first, second = (party.footprints.discs.index_select(1, party.which) for party in (self.first, self.second))
        second = second[..., : first.shape[2]]
        apart = second[:2] - first[:2]
        least = most = torch.hypot(*apart.unbind())
        if self.swept:
            before = torch.cat([apart[..., :1], apart[..., :-1]], -1)
            least = (most + torch.hypot(*before.unbind()) - torch.hypot(*(apart - before).unbind())) / 2
        if self.lasting is not None:  # the last interval is cut short, so the second party is anywhere along it
            moved = torch.nn.functional.pad(torch.hypot(*second[:2].diff().unbind()), (1, 0))
            least, most = least - moved, most + moved
        return masked(least - first[2] - second[2], self._counts, math.inf), masked(most, self._counts, math.inf)

    def clearances(self, near: Tensor | None = None, cases: Tensor | None = None) -> Tensor:
        """(P, N, K), or (P, N, 1) for braking: exact at the (P, K) `near` moments, and infinite at the others.

        With `cases`, the result is for those alone.
        """
        near = self.bounds[0] < math.inf if near is None else near
        near = near if cases is None else near[cases]
        case, sample = near.nonzero().unbind(1)
        plans = max(party.footprints.poses.shape[-1] for party in (self.first, self.second))
        values = in_chunks(self._exact, plans, case if cases is None else cases[case], sample)
        table = values.new_full((*near.shape, plans), math.inf).index_put((case, sample), values).mT
        return table if self.lasting is None else table.amin(-1, keepdim=True)

    @cached_property
    def _counts(self) -> Tensor | None:
        counts = both(self.known, None if self.lasting is None else self.lasting.detach().amax(1, keepdim=True) >= 0)
        return None if counts is None else counts[:, 0]

    def _exact(self, case: Tensor, sample: Tensor) -> Tensor:
        if not self.swept:
            return clearance(*self._pairs(case, sample))
        before = (sample - 1).clamp_min(0)
        if self.known is not None:
            before = before.where(self.known.expand(self.first.which.shape[0], -1, -1)[case, 0, before], sample)
        follows = (case == case.roll(1)) & (before == sample.roll(1)) & (before < sample)
        poses, sizes = self._pairs(case, torch.stack([before, sample]))
        (start, end), alike = poses.unbind(1), self.first.footprints.alike
        if self.lasting is None:
            return swept_clearance(start, end, sizes, follows, alike=alike)
        share = self.lasting[case, :, sample]
        end = torch.cat([end[:3], start[3:].lerp(end[3:], share.clamp_min(0))])
        return swept_clearance(start, end, sizes, follows, alike=alike).where(share >= 0, math.inf)

    def _pairs(self, case: Tensor, samples: Tensor) -> tuple[Tensor, Tensor]:
        parties = [(footprints, which.take(case)) for footprints, which in (self.first, self.second)]
        poses = torch.broadcast_tensors(*(footprints.at(which, samples) for footprints, which in parties))
        return torch.cat(poses), torch.cat([footprints.sizes.index_select(1, which) for footprints, which in parties])


def _party(scope: Scope, agent: Node, after: float = 0.0) -> Party:
    bodies, which = scope.bodies(agent)
    if not after:
        return Party(bodies.footprints, which)
    owner = scope.root if agent.op == "ego" else scope.enduring
    return Party(owner.keep((bodies, after), lambda: bodies.coasted(after)), which)


def _clearance(scope: Scope, node: Node) -> Encounter:
    other, own, after = node.args
    return Encounter(_party(scope, own, after.number), _party(scope, other, after.number), scope.present(node))


def _swept_clearance(scope: Scope, node: Node) -> Encounter:
    return Encounter(_party(scope, Node("ego")), _party(scope, node.args[0]), scope.present(node), swept=True)


def _braking_clearance(scope: Scope, node: Node) -> Encounter:
    """An agent whose centre is behind the ego's at the last row is left out: it would react to the braking."""
    assert scope.ego is not None
    footprints, lasting = scope.ego.braking
    ego, lasting, samples = Party(footprints, scope.row), take(lasting, scope.row), lasting.shape[2]
    if node.args[0].op == "ego":
        return Encounter(ego, ego, None, True, lasting)
    agents, which = scope.stage.agents_after(samples), scope.bodies(node.args[0])[1]
    own, other = footprints.poses.detach()[:, scope.row, 0], agents.footprints.poses[:2, which, 0]
    lead = ((other - own[:2]) * torch.stack([own[2].cos(), own[2].sin()])).sum(0)
    known = None if agents.known is None else agents.known[which, :, :samples]
    return Encounter(ego, Party(agents.footprints, which), known, True, lasting.where(lead[..., None] >= 0, -1))


ENCOUNTERS: dict[str, Callable[[Scope, Node], Encounter]] = {
    "clearance": _clearance,
    "swept_clearance": _swept_clearance,
    "braking_clearance": _braking_clearance,
}
