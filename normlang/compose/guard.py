"""The guard: every move of a plan passes through here, and none may cost a higher level."""

from dataclasses import dataclass

import torch
from torch import Tensor

from normlang.compose.problem import SAFE, Problem, Score

LENGTHS = (0.0, 0.01, 0.04, 0.12, 0.3, 0.55, 0.8, 1.0)
"""The shares of a move that are tried."""
LEEWAY = 1e-4
"""How much deeper, as a share of its depth, a higher term that is already broken may become in one move."""


@dataclass(frozen=True)
class Advance:
    controls: Tensor
    """(B, 1, T, 2)"""
    length: Tensor
    """(B,) the share of the move that was taken."""
    before: Tensor
    """(B,) the level's cost."""
    after: Tensor
    unmet: Tensor
    """(B,) whether the level needs more work."""
    veto: Tensor
    """(B,) the highest goal that forbade a better length, or -1."""


def harm(score: Score) -> Tensor:
    """(B, N, M) the terms that are worse off than in each row's first plan, and broken or too close to it."""
    now = score.terms[:, :1]
    floor = torch.where(now < 0, now * (1 + LEEWAY), (now - 1e-9).clamp(0, SAFE))
    return score.terms < torch.where(score.share > 0, floor, floor.clamp(max=0))  # an objective may use all its room


def first_goal(terms: Tensor, score: Score) -> Tensor:
    """The highest goal that has one of the (..., M) marked terms, or -1."""
    none = score.objectives.shape[-1]
    first = torch.nn.functional.pad(torch.where(terms, score.goal, none), (0, 1), value=none).amin(-1)
    return first.masked_fill(first == none, -1)


def advance(problem: Problem, controls: Tensor, move: Tensor) -> Advance:
    """Take the length of a (B, 1, T, 2) move that is best for the last level, judged by the rules' true values."""
    lengths = controls.new_tensor(LENGTHS)
    trials = problem.vehicle.clamp(controls + lengths[:, None, None] * move)
    trials[:, :1] = controls
    score = problem.score(trials)
    own = problem.levels[-1]

    harmed = harm(score) & (score.goal < own.start)
    allowed = ~harmed.any(-1)
    holding = allowed & (score.slack[..., own] >= 0).all(-1)
    allowed = torch.where(holding.any(1, keepdim=True), holding, allowed)

    cost = problem.cost(score, -1)
    best = cost.masked_fill(~allowed, torch.inf).argmin(1)
    rows = torch.arange(len(best), device=best.device)
    refused = (harmed & (cost < cost[rows, best, None])[..., None]).any(1)
    return Advance(
        controls=trials[rows, best, None],
        length=lengths[best],
        before=cost[:, 0],
        after=cost[rows, best],
        unmet=problem.unmet(score, -1)[rows, best],
        veto=first_goal(refused, score),
    )
