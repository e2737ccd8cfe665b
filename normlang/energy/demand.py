"""Where a formula has to hold, and the terms that come of it."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from normlang.analysis.rules import Node
from normlang.energy import temporal
from normlang.energy.scope import Scope, both, masked, take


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

    def throughout(self, always: Node) -> "Demand":
        """The demand on the body of an `always`. Each sample's floor is the lowest of those that reach it."""
        clock = self.scope.clock
        later = self._replace(samples=clock.ahead_of(self.samples, always))
        if len(self.samples) == 1 or (self.judged is None and self.floor is None):
            return later
        floor = self.scope.stage.times.new_tensor(-math.inf) if self.floor is None else self.floor
        floor = self.full(masked(floor, self.judged, math.inf))
        floor = pad(floor, (self.samples.start, clock.length - self.samples.stop), value=math.inf)
        floor = later.cut(temporal.always(floor.flip(-1), *clock.window(always)).flip(-1))
        return later._replace(judged=floor != math.inf, floor=None if self.floor is None else floor)

    def clause(self, leaf: Node, margins: Tensor) -> "Clause":
        margins = margins if self.floor is None else torch.maximum(margins, self.floor)
        return Clause(self, leaf, self.full(masked(margins, self.judged, math.inf).to(self.scope.stage.batch.dtype)))


class Clause(NamedTuple):
    """At the demand's samples and in its cases: the leaf, or one of the demand's alternatives."""

    demand: Demand
    leaf: Node
    margins: Tensor
    """(cases, N, samples) terms; +inf for one that does not apply."""
