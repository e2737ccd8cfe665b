"""A constraint as a conjunction of terms, so that each broken step, agent and conjunct pushes on its own.

`and`, `always` and `forall` all take a least margin, and `or` distributes over them. Going down through these four
leaves clauses of the form "at these samples, for these cases: leaf, or one of the alternatives". The least of all their
terms is exactly the rule's margin.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from normlang.analysis.rules import Node
from normlang.energy import temporal
from normlang.energy.encounters import ENCOUNTERS
from normlang.energy.facts import COMPARISONS, Analysis
from normlang.energy.functions import both
from normlang.energy.logic import counted, margin, margin_at, number, truth
from normlang.energy.scope import Scope, take

_DUALS = {"and": "or", "or": "and", "eventually": "always", "always": "eventually", "exists": "forall"}
_CONJUNCTIONS = ("and", "always", "forall")


class Demand(NamedTuple):
    """Where a formula has to hold. Its tensors broadcast to (cases, N, samples)."""

    scope: Scope
    samples: range
    judged: Tensor | None = None
    """False where a flag excuses the formula."""
    floor: Tensor | None = None
    """The margin of the `alternatives`."""
    alternatives: tuple[Node, ...] = ()

    def cut(self, value: Tensor) -> Tensor:
        """A value over the whole clock, at the samples."""
        return value if value.ndim == 0 or value.shape[-1] == 1 else value[..., self.samples.start : self.samples.stop]

    def where(self, judged: Tensor | None) -> "Demand":
        return self if judged is None else self._replace(judged=both(self.judged, self.cut(judged)))

    def within(self, scope: Scope, cases: Tensor | None) -> "Demand":
        judged, floor = (None if value is None else take(value, cases) for value in (self.judged, self.floor))
        return Demand(scope, self.samples, judged, floor, self.alternatives)

    def only(self, cases: Tensor) -> "Demand":
        """The demand on some of the cases. Rows are never dropped, since all rules share their signals."""
        if self.scope.parent is None or len(cases) == self.scope.shape[0]:
            return self
        return self.within(self.scope.only(cases), cases)

    def narrowed(self, judged: Tensor) -> "Demand":
        """Like `where`, and without the cases in which nothing is left to judge."""
        demand = self.where(judged)
        assert demand.judged is not None
        busy = demand.judged.flatten(1).any(1) if demand.judged.ndim == 3 else demand.judged.any()
        cases = busy.expand(self.scope.shape[0]).nonzero()[:, 0]
        return demand.only(cases) if len(cases) else demand._replace(samples=range(0))

    def full(self, value: Tensor) -> Tensor:
        shape = *self.scope.shape[:2], len(self.samples)
        return value if value.shape == shape else value.expand(shape)


class Clause(NamedTuple):
    demand: Demand
    leaf: Node
    margins: Tensor
    """(cases, N, samples) terms; +inf for one that does not apply."""


class Splitter:
    """Splits formulas into clauses, leaving out terms that are certainly above `ceiling`.

    With no ceiling, it leaves out only what is neither broken nor the least at its sample. That needs N = 1.
    """

    def __init__(self, forms: "Forms", ceiling: float | None) -> None:
        self._forms, self._ceiling = forms, ceiling

    def split(self, node: Node, demand: Demand) -> Iterator[Clause]:
        if not demand.samples or not demand.scope.shape[0]:
            return
        node = self._forms[node]
        if node.op == "and":
            for conjunct in node.args:
                yield from self.split(conjunct, demand)
        elif node.op == "forall":
            if (
                demand.scope.stage.members(node.binder[1]).numel()
                and (inner := demand.scope.each(node.binder)).shape[0]
            ):
                yield from self.split(node.args[0], demand.within(inner, inner.case).where(counted(inner, node)))
        elif node.op == "always":
            yield from self.split(node.args[0], _throughout(demand, node))
        elif node.op == "or":
            yield from self._split_last(node, demand)
        elif moment := self._best_moment(node, demand):
            yield from self.split(node.args[0], demand._replace(samples=moment))
        elif node.op in COMPARISONS and node.args[0].op in ENCOUNTERS and not demand.scope.facts[node.args[1]].infinite:
            yield from self._near(node, demand)
        elif node.op in ("eventually", "until") and len(demand.samples) == 1:
            yield _clause(demand, node, margin_at(demand.scope, node, demand.samples))
        else:
            yield _clause(demand, node, demand.cut(margin(demand.scope, node)))

    def _split_last(self, node: Node, demand: Demand) -> Iterator[Clause]:
        """Go down into the last disjunct. Flags among the others excuse it, and numbers put a floor under it."""
        *others, last = node.args
        excusable = demand.scope.facts[others[0]].flag and not demand.scope.facts[last].undefined
        if self._ceiling is not None and excusable and last.op in COMPARISONS and last.args[0].op not in ENCOUNTERS:
            least = demand.scope.spread(margin(demand.scope, last).detach()).amin(1, keepdim=True)
            demand = demand.narrowed(least < self._ceiling)  # this is far cheaper than most conditions
        for other in others:
            scope = demand.scope
            if not demand.samples:
                return
            if scope.facts[other].flag:
                demand = demand.narrowed(~truth(scope, other))
            else:
                floor = demand.cut(margin(scope, other))
                floor = floor if demand.floor is None else torch.maximum(floor, demand.floor)
                demand = demand._replace(floor=floor, alternatives=(*demand.alternatives, other))
        yield from self.split(last, demand)

    def _best_moment(self, node: Node, demand: Demand) -> range:
        """`eventually always p` is best at its last moment, and from there every broken step can push."""
        if node.op != "eventually" or len(demand.samples) > 1:
            return range(0)
        body, clock = self._forms[node.args[0]], demand.scope.clock
        if body.op != "always" or clock.window(body)[1] < clock.length:
            return range(0)
        return clock.ahead_of(demand.samples, node)[-1:]

    def _near(self, node: Node, demand: Demand) -> Iterator[Clause]:
        """The clause for `clearance >= least`, with exact distances only where the boxes are close."""
        scope, (distance, least) = demand.scope, node.args
        if scope.facts[node].agents - scope.facts[distance].agents:
            yield _clause(demand, node, demand.cut(margin(scope, node)))
            return
        encounter = ENCOUNTERS[distance.op](scope, distance)
        low, high = encounter.bounds()
        needed = demand.cut(number(scope, least)).detach()
        needed = needed.expand(scope.shape[0], needed.shape[1] if needed.ndim == 3 else 1, len(demand.samples))
        if demand.judged is not None:
            needed = needed.where(demand.judged, -math.inf)
        if encounter.lasting is None:
            wanted = low.new_full(low.shape, -math.inf)
            wanted[:, demand.samples.start : demand.samples.stop] = needed.amax(1)
        else:
            wanted = needed.amax((1, 2))[:, None]
        ceiling = self._ceiling
        if ceiling is not None:
            near = low - wanted < ceiling
        elif demand.floor is None and (encounter.lasting is None or len(demand.samples) == 1):
            rows = scope.row[:, None].expand_as(high)
            best = high.new_full((scope.root.shape[0], high.shape[1]), math.inf)
            best = best.scatter_reduce(0, rows, (high - wanted).to(high.dtype), "amin").gather(0, rows)
            near = (low - wanted <= best.clamp_min(0)) & (low - wanted < math.inf)
        else:
            near = low - wanted < math.inf
        cases = near.any(1).nonzero()[:, 0]
        if not len(cases):
            return
        narrowed = demand.only(cases)
        clearances = encounter.clearances(near) if narrowed is demand else encounter.clearances(near[cases], cases)
        margins = narrowed.cut(clearances) - narrowed.cut(number(narrowed.scope, least))
        yield _clause(narrowed, node, margins)


class Forms(dict[Node, Node]):
    """Each formula with a negation moved one step inwards, and with the disjunct to go down into placed last."""

    def __init__(self, facts: Analysis) -> None:
        self._facts = facts

    def __missing__(self, node: Node) -> Node:
        form = node
        if node.op == "not":
            (inner,) = node.args
            if inner.op == "not":
                form = self[inner.args[0]]
            elif inner.op in _DUALS:
                form = Node(_DUALS[inner.op], tuple(Node("not", (arg,)) for arg in inner.args), inner.value)
            elif inner.op in COMPARISONS:
                form = Node("gt" if inner.op == "ge" else "ge", inner.args[::-1], unit=inner.unit)
        if form.op == "or":
            forms = [self[arg] for arg in form.args]
            disjuncts = dict.fromkeys(d for f in forms for d in (f.args if f.op == "or" else (f,)))
            ordered = sorted(disjuncts, key=lambda d: (not self._facts[d].flag, d.op in _CONJUNCTIONS))
            form = Node("or", tuple(ordered)) if len(ordered) > 1 else ordered[0]
        self[node] = form
        return form


def _clause(demand: Demand, leaf: Node, margins: Tensor) -> Clause:
    if demand.floor is not None:
        margins = torch.maximum(margins, demand.floor)
    if demand.judged is not None:
        margins = margins.where(demand.judged, math.inf)
    return Clause(demand, leaf, demand.full(margins.to(demand.scope.stage.batch.dtype)))


def _throughout(demand: Demand, always: Node) -> Demand:
    """The demand on the body of an `always`. Each sample's floor is the lowest of those that reach it."""
    clock = demand.scope.clock
    later = demand._replace(samples=clock.ahead_of(demand.samples, always))
    if len(demand.samples) == 1 or (demand.judged is None and demand.floor is None):
        return later
    floor = demand.scope.stage.times.new_tensor(-math.inf) if demand.floor is None else demand.floor
    floor = demand.full(floor if demand.judged is None else floor.where(demand.judged, math.inf))
    floor = torch.nn.functional.pad(floor, (demand.samples.start, clock.length - demand.samples.stop), value=math.inf)
    floor = later.cut(temporal.always(floor.flip(-1), *clock.window(always)).flip(-1))
    return later._replace(judged=floor != math.inf, floor=None if demand.floor is None else floor)
