"""The closing step: settle level by level, start again where that fails, and give back what was not needed."""

import torch
from torch import Tensor

from normlang.compose.basis import pick
from normlang.compose.newton import improve
from normlang.compose.problem import Problem
from normlang.compose.ranking import bracing, contenders, doomed, nearest
from normlang.compose.restart import promising

NO_RESTART = -1
"""The origin of a plan that was settled from where it stood."""
RETURN_ROUNDS = 4
UNMOVED = 0.1
"""m². A plan this near to its anchor has nothing to give back."""


def holds(problem: Problem, controls: Tensor) -> Tensor:
    """(B,) whether (B, 1, T, 2) controls meet every goal."""
    return (problem.score(controls).slack >= 0).all((1, 2))


def wanting(problem: Problem, controls: Tensor) -> Tensor:
    """The rows that have something to gain: those that break a goal, or all if there is an objective."""
    return (~holds(problem, controls) | problem.has_objective).nonzero()[:, 0]


def close(problem: Problem, controls: Tensor) -> tuple[Tensor, Tensor]:
    """Finish (B, 1, T, 2) controls. Also returns (B,) the restart that each came from, or `NO_RESTART`."""
    controls, origin = improve(problem.top(1), controls), torch.full_like(problem.scenes, NO_RESTART)
    rows = holds(problem.top(1), controls).nonzero()[:, 0]
    if len(rows):  # the others go straight to their restarts
        controls[rows] = settle(problem[rows], controls[rows])[0]
    rows = (~holds(problem, controls)).nonzero()[:, 0]
    if len(rows):
        restarts, indices = promising(problem[rows])
        controls[rows], winner = settle(problem[rows], torch.cat([controls[rows], restarts], 1), unsettled=restarts)
        origin[rows] = torch.where(winner > 0, pick(indices, (winner - 1) % restarts.shape[1])[:, 0], NO_RESTART)
    return give_back(problem, controls), origin


def close_alone(problem: Problem, controls: Tensor) -> tuple[Tensor, Tensor]:
    """`close`, for a caller with no fall-back: the leading levels that hold now still hold afterwards.

    A level that only just holds is worked on too, which can break the one below it. Such a plan is settled again, from
    where it stood and from the first level that it had left to meet.
    """
    closed, origin = close(problem, controls)
    before, after = _levels_held(problem, controls), _levels_held(problem, closed)
    for first in before[before > after].unique().tolist():
        rows = ((before == first) & (after < first)).nonzero()[:, 0]
        closed[rows] = give_back(problem[rows], settle(problem[rows], controls[rows], first=first)[0])
        origin[rows] = NO_RESTART
    return closed, origin


def _levels_held(problem: Problem, controls: Tensor) -> Tensor:
    """(B,) how many levels hold, from the top down to the first that is broken or has an objective."""
    slack = problem.score(controls).slack[:, 0]
    held = [(slack[:, goals] >= 0).all(1) & (not problem.is_objective(i)) for i, goals in enumerate(problem.levels)]
    return torch.stack(held, 1).cumprod(1).sum(1)


def settle(
    problem: Problem, candidates: Tensor, unsettled: Tensor | None = None, first: int = 0
) -> tuple[Tensor, Tensor]:
    """Improve (B, N, T, 2) candidates on each level from `first` on, dropping losers; return the winner and its index.

    `unsettled` candidates join once the top level has been worked on, because work on a level that cannot hold can
    make a plan worse: the least energy lies in driving through an obstacle quickly. No lower level may ease the
    braking for such a crash.
    """
    candidates = candidates.clone()
    alive = torch.ones(candidates.shape[:2], dtype=torch.bool, device=candidates.device)
    for level in range(first, len(problem.levels)):
        top = problem.top(level + 1)
        rows, columns = (alive & ~bracing(problem, candidates) if level else alive).nonzero().T
        if len(rows):
            candidates[rows, columns] = improve(top[rows], candidates[rows, columns, None])[:, 0]
        if candidates.shape[1] == 1 and not top.goals[-1].objective:
            continue
        score = top.score(candidates)
        if level == 0 and unsettled is not None:
            hopeless = ~(score.slack >= 0).all(-1).any(1, keepdim=True)
            if hopeless.any():
                candidates = torch.cat([candidates, unsettled], 1)
                alive = torch.cat([alive, hopeless.expand(unsettled.shape[:2])], 1)
                score = top.score(candidates)
        alive = contenders(top, score, level, alive)
        best = top.cost(score, level).masked_fill(~alive, torch.inf).argmin(1)
        problem = problem.capped(pick(score.objectives, best)[:, 0])
    winner = nearest(problem, candidates, alive)
    return pick(candidates, winner), winner


def give_back(problem: Problem, controls: Tensor) -> Tensor:
    """Move towards the anchor as far as every rule allows.

    Objectives give up nothing. Most of them decide the pedals, so with one only the steering is given back.
    """
    moved = problem.distance(controls)[:, 0] > UNMOVED
    rows = (moved & ~doomed(problem, controls)[:, 0]).nonzero()[:, 0]
    if not len(rows):
        return controls
    problem, controls = problem[rows], controls.clone()
    if problem.has_objective:
        reached = problem.score(controls[rows]).objectives[:, 0]
        problem = problem.with_ceilings(problem.ceilings.minimum(reached + 1e-6 * reached.abs()))
    controls[rows] = improve(problem.anchored(), controls[rows], RETURN_ROUNDS, pedals=not problem.has_objective)
    return controls
