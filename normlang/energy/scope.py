"""Where an expression is evaluated: a list of cases, each a row of plans with a member for each bound variable.

Values broadcast to (cases, N, L). A quantifier makes one case for each real member, so nothing is spent on padding,
and cases that cannot matter can be dropped.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from normlang.analysis.rules import Node
from normlang.energy.bodies import Bodies
from normlang.energy.clock import Clock
from normlang.energy.facts import FactTable, Variable
from normlang.energy.plans import Plans
from normlang.energy.stage import Stage

T = TypeVar("T")


def take(value: Tensor, index: Tensor | None) -> Tensor:
    """Some cases of a value, which may be the same for all."""
    return value if index is None or value.ndim < 3 or value.shape[0] == 1 else value.index_select(0, index)


def both(first: Tensor | None, second: Tensor | None) -> Tensor | None:
    """The conjunction of two masks. Throughout, a mask of None is true everywhere."""
    return second if first is None else first if second is None else first & second


def masked(value: Tensor, mask: Tensor | None, fill: float) -> Tensor:
    return value if mask is None else value.where(mask, fill)


@dataclass(eq=False)
class Scope:
    stage: Stage
    facts: FactTable
    memo: dict[Hashable, Any]
    """Shared by all the scopes of one call."""
    scene: Tensor
    """(P,) each case's scene."""
    row: Tensor
    """(P,) each case's row of plans."""
    ego: Plans | None = None
    """None in the scope of a whole batch, which has a case for each scene and serves what needs no plan."""
    scenery: "Scope | None" = None
    """That scope. Its values last from call to call."""
    parent: "Scope | None" = None
    case: Tensor | None = None
    """(P,) each case's case in the parent."""
    variable: Variable | None = None
    member: Tensor | None = None
    """(P,) the place, in its scene's collection, of what `variable` stands for."""

    @classmethod
    def of_scenes(cls, stage: Stage, facts: FactTable) -> "Scope":
        scenes = torch.arange(len(stage.batch.scenes), device=stage.batch.device)
        return cls(stage, facts, {}, scenes, scenes)

    def with_plans(self, plans: Tensor, scenes: Tensor, memo: dict[Hashable, Any], alike: bool) -> "Scope":
        rows = torch.arange(scenes.shape[0], device=scenes.device)
        return Scope(self.stage, self.facts, memo, scenes, rows, Plans(self.stage, plans, scenes, alike), self)

    @property
    def clock(self) -> Clock:
        return self.stage.clock

    @property
    def root(self) -> "Scope":
        return self if self.parent is None else self.parent.root

    @property
    def enduring(self) -> "Scope":
        """The scope whose values last from call to call."""
        return self.scenery or self.root

    @property
    def deciding(self) -> "Scope":
        """The scope in which flags are judged: that of the first plan, if the others are only nudges of it."""
        ego, parent = self.ego, self.parent
        if ego is None or not ego.alike:
            return self
        return self.keep("deciding", lambda: replace(self, ego=ego.first, parent=parent and parent.deciding))

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        return self.row.shape[0], 1 if self.ego is None else self.ego.rows.shape[1], self.clock.length

    def spread(self, value: Tensor) -> Tensor:
        """A value with an entry for every case and sample, though perhaps not for every plan."""
        shape = self.shape[0], value.shape[1] if value.ndim == 3 else 1, self.shape[2]
        return value if value.shape == shape else value.expand(shape)

    def may_have(self, bound: Variable) -> bool:
        """False if no scene of the batch has such a collection, which is quicker to see than that `each` is empty."""
        return bool(self.stage.members(bound[1]).numel())

    def keep(self, key: Hashable, work: Callable[[], T]) -> T:
        if (self, key) not in self.memo:
            self.memo[self, key] = work()
        return cast(T, self.memo[self, key])

    def each(self, bound: Variable) -> "Scope":
        """The scope inside a quantifier."""

        def work() -> Scope:
            case, member = self.stage.members(bound[1])[self.scene].nonzero().unbind(1)
            shared = self.stage, self.facts, self.memo, self.scene[case], self.row[case], self.ego, self.scenery
            return Scope(*shared, parent=self, case=case, variable=bound, member=member)

        return self.keep(bound, work)

    def only(self, cases: Tensor) -> "Scope":
        """Some cases of a quantifier's scope."""
        assert self.case is not None and self.member is not None
        scene, row, case, member = (index[cases] for index in (self.scene, self.row, self.case, self.member))
        return replace(self, scene=scene, row=row, case=case, member=member)

    @cached_property
    def lookup(self) -> Tensor:
        """(the parent's cases, K) the case here for each member; -1 if there is none."""
        assert self.parent is not None and self.variable is not None
        table = self.row.new_full((len(self.parent.row), self.stage.members(self.variable[1]).shape[1]), -1)
        table[self.case, self.member] = torch.arange(len(self.row), device=table.device)
        return table

    def share(self, node: Node, key: Hashable, work: Callable[["Scope"], Tensor]) -> Tensor:
        """A node's value. It is worked out once, in the scope with the fewest cases that binds its variables."""
        value = self.memo.get((self, node, key))
        if value is None:
            home, cases = self._home(node)
            value = work(self) if home is self else take(home.share(node, key, work), cases)
            self.memo[self, node, key] = value
        return cast(Tensor, value)

    def member_of(self, node: Node) -> Tensor:
        """(P,) the place, in its scene's collection, of a variable or a named agent."""
        if node.op == "agent":
            return self.stage.named(str(node.value))[self.scene]
        assert self.parent is not None and self.member is not None
        return self.member if self.variable == node.binder else self.parent.member_of(node)[self.case]

    def bodies(self, agent: Node) -> tuple[Bodies, Tensor]:
        """Where an agent's signals are, and (P,) which of them is each case's."""
        if agent.op == "ego":
            assert self.ego is not None
            return self.ego, self.row
        count = self.stage.members("agents").shape[1]
        return self.stage.agents, self.keep(agent, lambda: self.scene * count + self.member_of(agent))

    def read(self, agent: Node, signal: Callable[[Bodies], Tensor]) -> Tensor:
        bodies, index = self.bodies(agent)
        return signal(bodies) if agent.op == "ego" and self.parent is None else take(signal(bodies), index)

    def present(self, node: Node) -> Tensor | None:
        """When all the agents that a node speaks of are present; None for always."""
        agents = self.facts[node].agents
        if not agents or (known := self.stage.agents.known) is None:
            return None
        present = None
        for agent in agents:
            present = both(present, self.keep((agent, "present"), partial(take, known, self.bodies(agent)[1])))
        return present

    def recorded(self, node: Node) -> Tensor | None:
        """Which samples of the past hold data for a node; None for all."""
        if not self.clock.now:
            return None
        return take(self.stage.ego_recorded if self.facts[node].planned else self.stage.recorded, self.scene)

    def _home(self, node: Node) -> tuple["Scope", Tensor | None]:
        facts = self.facts[node]
        if self.scenery is not None and not facts.planned and len(facts.free) <= 1:
            outer, cases = self.scenery, self.scene
        elif self.parent is not None and self.variable not in facts.free:
            return self.parent, self.case
        elif self.parent is not None and self.parent.parent is not None and len(facts.free) == 1:
            outer, cases = self.root, self.row
        else:
            return self, None
        if not facts.free:
            return outer, cases
        (bound,) = facts.free
        inner = outer.each(bound)
        return inner, self.keep((inner, "cases"), lambda: inner.lookup[cases, self.member_of(Node("var", (), bound))])
