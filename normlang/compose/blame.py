"""Find out what stood in the way of a constraint that was not met."""

import torch
from torch import Tensor

from normlang.compose.basis import pick
from normlang.compose.guard import harm
from normlang.compose.newton import improve
from normlang.compose.problem import Problem
from normlang.compose.restart import promising

LIMITS, UNSOLVED = -1, -2


def blame(problem: Problem, controls: Tensor, goal: int) -> Tensor:
    """For (B, 1, T, 2) controls that break a goal: (B,) the goal that blocks it, `LIMITS` or `UNSOLVED`.

    The goal is pursued on its own. If it can then be met, the blocker is the highest goal that this harms.
    """
    alone = problem.only(slice(goal, goal + 1))
    starts = torch.cat([controls, promising(alone)[0]], 1)
    start = pick(starts, alone.score(starts).cost[..., 0].argmin(1))
    both = torch.cat([controls, improve(alone, start)], 1)
    rivals = next(level.stop for level in problem.levels if goal < level.stop)
    score = problem.only(slice(rivals)).score(both)

    harmed = (harm(score) & (score.terms < 0))[:, 1]
    blocker = torch.nn.functional.pad(torch.where(harmed, score.goal, rivals), (0, 1), value=rivals).amin(1)
    blocker = blocker.masked_fill(blocker == rivals, UNSOLVED)
    strained = (problem.vehicle.headroom(both)[:, :, :-1] < 0.02).flatten(1).any(1)
    return torch.where(score.slack[:, 1, goal] >= 0, blocker, torch.where(strained, LIMITS, UNSOLVED))
