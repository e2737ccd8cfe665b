"""What the compositor solves: ranked goals for a batch of vehicles, and how well a plan meets each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from normlang.compose.basis import distance
from normlang.motion.vehicle import Vehicle
from normlang.terms import Measure

AIM = 0.03
"""The slack that steps aim for: 0.02 inside the margin under the default tolerance."""
SAFE = 0.009
"""The slack at which a constraint needs no more work, and below which no lower level may push it."""


@dataclass(frozen=True)
class Goal:
    rule: int | None
    """Its index in the rule set; None for the wish to stay near the problem's anchor."""
    level: int
    """A level holds either constraints or objectives, never both."""
    weight: float
    objective: bool
    within: float | None
    """A constraint's tolerance, or how much lower levels may worsen an objective (None: 1% plus 0.01)."""


@dataclass(frozen=True)
class Score:
    """N plans in each of B scenes against G goals. Slack is margin plus tolerance: at least 0 where it holds."""

    terms: Tensor
    """(B, N, M) slack of each term. An objective is one term, whose slack is what is left below its ceiling."""
    goal: Tensor
    """(M,) each term's goal."""
    share: Tensor
    """(M,) each term's share of its goal's energy; 0 for an objective's term."""
    time: Tensor
    """(M,) seconds from now at which each term is judged."""
    objectives: Tensor
    """(B, N, G)"""
    speeds: Tensor
    """(B, N, T) of the plans."""

    @cached_property
    def slack(self) -> Tensor:
        """(B, N, G) the least of each goal's terms."""
        start = torch.full_like(self.objectives, torch.inf)
        return start.scatter_reduce(-1, self.goal.expand_as(self.terms), self.terms.detach(), "amin")

    @cached_property
    def cost(self) -> Tensor:
        """(B, N, G) unweighted: an objective's value, or a constraint's energy short of `AIM`."""
        return self.objectives.index_add(-1, self.goal, self.share * shortfall(self.terms, AIM).square())


def shortfall(slack: Tensor, aim: float = 0.0) -> Tensor:
    """How far each slack is below the aim. What a flag alone breaks falls short by 1."""
    return torch.where(slack.isneginf(), 1.0, (aim - slack).clamp(min=0))


@dataclass(frozen=True)
class Problem:
    goals: tuple[Goal, ...]
    """Highest level first."""
    measures: Callable[[tuple[int, ...]], Measure]
    """The measure of just these rules, in this order."""
    manoeuvres: Callable[[Tensor], Tensor]
    """(B, N, T, 2) controls of all the manoeuvres, in these (B,) scenes."""
    vehicle: Vehicle
    scenes: Tensor
    """(B,)"""
    anchor: Tensor
    """(B, 1, T, 4) the plans to stay near."""
    ceilings: Tensor
    """(B, G) the most that each objective may be while it counts as holding; infinite until that is known."""

    def __len__(self) -> int:
        return len(self.scenes)

    def __getitem__(self, rows: Tensor | slice) -> "Problem":
        per_row = (self.vehicle[rows], self.scenes[rows], self.anchor[rows], self.ceilings[rows])
        return Problem(self.goals, self.measures, self.manoeuvres, *per_row)

    @cached_property
    def levels(self) -> list[slice]:
        """Where each level lies among the goals."""
        starts = [i for i, goal in enumerate(self.goals) if i == 0 or goal.level != self.goals[i - 1].level]
        return [slice(*ends) for ends in zip(starts, [*starts[1:], len(self.goals)], strict=False)]

    @cached_property
    def weights(self) -> Tensor:
        return self.anchor.new_tensor([goal.weight for goal in self.goals])

    @property
    def has_objective(self) -> bool:
        return any(goal.objective for goal in self.goals)

    def is_objective(self, level: int) -> bool:
        """Whether a level's goals are objectives, and not constraints."""
        return self.goals[self.levels[level]][0].objective

    def only(self, goals: slice) -> "Problem":
        return replace(self, goals=self.goals[goals], ceilings=self.ceilings[:, goals])

    def top(self, levels: int) -> "Problem":
        """The problem as if its first levels were the whole file."""
        return self.only(slice(self.levels[levels - 1].stop if levels else 0))

    def anchored(self) -> "Problem":
        """With one more level below all others: to stay near the anchor."""
        nearness = Goal(None, self.goals[-1].level + 1, 1.0, objective=True, within=None)
        return replace(self, goals=(*self.goals, nearness)).with_ceilings(self.ceilings)

    def with_ceilings(self, ceilings: Tensor) -> "Problem":
        """These ceilings for the first goals, and none for the rest."""
        missing = len(self.goals) - ceilings.shape[1]
        return replace(self, ceilings=torch.nn.functional.pad(ceilings, (0, missing), value=torch.inf))

    def capped(self, reached: Tensor) -> "Problem":
        """Give the first G objectives, where they have no ceiling yet, one just above these (B, G) values."""
        ceilings = self.ceilings.clone()
        for index, (goal, value) in enumerate(zip(self.goals, reached.T, strict=False)):
            if goal.objective:
                room = 0.01 * value.abs() + 0.01 if goal.within is None else goal.within
                ceilings[:, index] = torch.where(ceilings[:, index].isinf(), value + room, ceilings[:, index])
        return replace(self, ceilings=ceilings)

    def cost(self, score: Score, level: int) -> Tensor:
        """(B, N) the weighted cost of a level."""
        return score.cost[..., self.levels[level]] @ self.weights[self.levels[level]]

    def unmet(self, score: Score, level: int) -> Tensor:
        """(B, N) whether a level still needs work. Objectives always do."""
        return (score.slack[..., self.levels[level]] < SAFE).any(-1) | self.is_objective(level)

    def distance(self, controls: Tensor) -> Tensor:
        """(B, N) how far the plans of (B, N, T, 2) controls are from the anchor, in m²."""
        return distance(self.vehicle.drive(controls), self.anchor, self.vehicle.dt)

    def score(self, controls: Tensor) -> Score:
        """Drive (B, N, T, 2) controls, and measure the plans against every goal."""
        plans = self.vehicle.drive(controls)
        rules = tuple(goal.rule for goal in self.goals if goal.rule is not None)
        measured = self.measures(rules)(plans, self.scenes)
        tolerances = plans.new_tensor([goal.within or 0.0 for goal in self.goals])
        values = measured.objectives
        if len(rules) < len(self.goals):
            values = torch.cat([values, distance(plans, self.anchor, self.vehicle.dt)[..., None]], -1)
        parts: list[Sequence[Tensor]] = [
            (measured.margins + tolerances[measured.rule], measured.rule, measured.share, measured.time)
        ]
        if self.has_objective:
            which = measured.rule.new_tensor([i for i, goal in enumerate(self.goals) if goal.objective])
            zeros = plans.new_zeros(len(which))
            parts.append(((self.ceilings[:, None] - values.detach())[..., which], which, zeros, zeros))
        terms, goal, share, time = (torch.cat(part, -1) for part in zip(*parts, strict=True))
        return Score(terms, goal, share, time, values, plans[..., 3])
