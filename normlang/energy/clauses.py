"""A constraint as a conjunction of terms, so that each broken step, agent and conjunct pushes on its own.

`and`, `always` and `forall` all take a least margin, and `or` distributes over them. Going down through these four
leaves clauses of the form "at these samples, for these cases: leaf, or one of the alternatives". The least of all their
terms is exactly the rule's margin.
"""

import math
from collections.abc import Iterator

import torch

from normlang.analysis.rules import DUALS, Node
from normlang.energy.culling import clearance_clauses, is_clearance
from normlang.energy.demand import Clause, Demand
from normlang.energy.facts import COMPARISONS, FactTable
from normlang.energy.logic import chances, counted, margin, truth

_CONJUNCTIONS = ("and", "always", "forall")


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
            if demand.scope.may_have(node.binder) and (inner := demand.scope.each(node.binder)).shape[0]:
                yield from self.split(node.args[0], demand.within(inner, inner.case).where(counted(inner, node)))
        elif node.op == "always":
            yield from self.split(node.args[0], demand.throughout(node))
        elif node.op == "or":
            yield from self._split_last(node, demand)
        elif moment := self._best_moment(node, demand):
            yield from self.split(node.args[0], demand._replace(samples=moment))
        elif is_clearance(node, demand.scope):
            yield from clearance_clauses(node, demand, self._ceiling)
        elif node.op in ("eventually", "until") and len(demand.samples) == 1:
            yield from self._split_goal(node, demand)
        else:
            yield demand.clause(node, demand.cut(margin(demand.scope, node)))

    def _split_last(self, node: Node, demand: Demand) -> Iterator[Clause]:
        """Go down into the last disjunct. Flags among the others excuse it, and numbers put a floor under it."""
        *others, last = node.args
        excusable = demand.scope.facts[others[0]].flag and not demand.scope.facts[last].undefined
        if self._ceiling is not None and excusable and last.op in COMPARISONS and not is_clearance(last, demand.scope):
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

    def _split_goal(self, node: Node, demand: Demand) -> Iterator[Clause]:
        """One term for `eventually` or `until`, or with fine forms, one for each thing that its best moment needs."""
        scope, clock = demand.scope, demand.scope.clock
        rows, first = clock.ahead_of(demand.samples, node), max(demand.samples.start, clock.now + 1)
        if not rows:
            yield demand.clause(node, scope.stage.times.new_tensor(-math.inf))
            return
        *held, goal = node.args
        needs = self._forms.conjuncts(goal)
        if not self._forms.fine or scope.facts[node].flag or (len(needs) == 1 and not held):
            yield demand.clause(node, chances(scope, node, first, rows).amax(-1, keepdim=True))
            return
        best = rows[-1] - chances(scope.deciding, node, first, rows).flip(-1).argmax(-1, keepdim=True)
        for need in needs:
            yield demand.clause(node, scope.spread(margin(scope, need, False)).take_along_dim(best, -1))
        for condition in held:
            before = torch.arange(clock.length, device=best.device) < best
            yield from self.split(condition, demand._replace(samples=range(first, rows[-1])).where(before))

    def _best_moment(self, node: Node, demand: Demand) -> range:
        """`eventually always p` is best at its last moment, and from there every broken step can push."""
        if node.op != "eventually" or len(demand.samples) > 1:
            return range(0)
        body, clock = self._forms[node.args[0]], demand.scope.clock
        if body.op != "always" or clock.window(body)[1] < clock.length:
            return range(0)
        return clock.ahead_of(demand.samples, node)[-1:]


class Forms(dict[Node, Node]):
    """Each formula with a negation moved one step inwards, and with the disjunct to go down into placed last.

    `fine` forms give the same margins from more terms, each of them smooth, for a solver that linearises them: both
    sides of `abs(x) <= c`, and all that `eventually` or `until` needs at its best moment.
    """

    def __init__(self, facts: FactTable, *, fine: bool = False) -> None:
        self._facts, self.fine = facts, fine

    def conjuncts(self, node: Node) -> list[Node]:
        form = self[node]
        return [part for arg in form.args for part in self.conjuncts(arg)] if form.op == "and" else [form]

    def __missing__(self, node: Node) -> Node:
        form = node
        if node.op == "not":
            (inner,) = node.args
            if inner.op == "not":
                form = self[inner.args[0]]
            elif inner.op in DUALS:
                form = Node(DUALS[inner.op], tuple(Node("not", (arg,)) for arg in inner.args), inner.value)
            elif inner.op in COMPARISONS:
                form = Node("gt" if inner.op == "ge" else "ge", inner.args[::-1], unit=inner.unit)
        if self.fine and form.op in COMPARISONS and form.args[1].op == "abs":
            bound, (value,) = form.args[0], form.args[1].args
            sides = (bound, value), (value, Node("neg", (bound,), unit=bound.unit))
            form = Node("and", tuple(Node(form.op, side, unit=form.unit) for side in sides))
        if form.op == "or":
            forms = [self[arg] for arg in form.args]
            disjuncts = dict.fromkeys(d for f in forms for d in (f.args if f.op == "or" else (f,)))
            ordered = sorted(disjuncts, key=lambda d: (not self._facts[d].flag, d.op in _CONJUNCTIONS))
            form = Node("or", tuple(ordered)) if len(ordered) > 1 else ordered[0]
        self[node] = form
        return form
