"""Make sure that lower levels never cost a higher one, by falling back on the plan that is found without them."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from normlang.compose.problem import Problem
from normlang.compose.ranking import choose
from normlang.compose.settle import NO_RESTART, close, give_back, holds, settle, wanting

GUIDED, UNGUIDED = NO_RESTART, -2


@dataclass(frozen=True)
class Found:
    controls: Tensor
    """(B, 1, T, 2)"""
    origin: Tensor
    """(B,) the index of a restart, `GUIDED` or `UNGUIDED`."""
    ceilings: Tensor
    """(B, G) for objectives: what each reached without the levels below it, plus its `within`."""


@dataclass(frozen=True)
class Search:
    problem: Problem
    unguided: Tensor
    """(B, 1, T, 2) controls."""
    run: Callable[[int, Tensor], Tensor]
    """The controls that the sampler gives under so many levels, for these rows."""

    def best(self, levels: int, rows: Tensor) -> Found:
        """The answer for these rows if the first `levels` levels were the whole file.

        It is the run under those levels if that keeps all but the last; otherwise the better of that run and the
        answer for one level fewer. By induction, what holds in a shorter file holds in every longer one.
        """
        problem, controls = self.problem.top(levels)[rows], self.unguided[rows]
        origin, ceilings = torch.full_like(rows, UNGUIDED), problem.ceilings.clone()
        needy = wanting(problem, controls)
        if len(needy):
            found = self._steered(problem[needy], rows[needy])
            controls[needy], origin[needy], ceilings[needy] = found.controls, found.origin, found.ceilings
        return Found(controls, origin, ceilings)

    def _steered(self, problem: Problem, rows: Tensor) -> Found:
        above = len(problem.levels) - 1
        sampled = self.run(above + 1, rows)
        shorter = self.best(above, rows) if problem.top(above).has_objective else None
        if shorter:
            problem = problem.with_ceilings(shorter.ceilings)
        controls, origin = close(problem, sampled)

        lost = (~holds(problem.top(above), controls)).nonzero()[:, 0]
        if len(lost):
            spare, among = (shorter, lost) if shorter else (self.best(above, rows[lost]), slice(None))
            fallen = give_back(problem[lost], settle(problem[lost], spare.controls[among], first=above)[0])
            better = choose(problem[lost], torch.cat([controls[lost], fallen], 1)) == 1
            controls[lost[better]], origin[lost[better]] = fallen[better], spare.origin[among][better]
        if problem.goals[-1].objective:
            problem = problem.capped(problem.score(controls).objectives[:, 0])
        return Found(controls, origin, problem.ceilings)
