"""Find out what stood in the way of a constraint that was not met."""

import torch
from torch import Tensor

from normlang.compose.basis import pick
from normlang.compose.guard import LENGTHS, first_goal, harm
from normlang.compose.newton import improve
from normlang.compose.problem import Problem
from normlang.compose.restart import promising
from normlang.compose.settle import holds

LIMITS, UNSOLVED = -1, -2
STRAINED = 0.02
"""Headroom below which the vehicle counts as being at a limit."""


def blame(problem: Problem, controls: Tensor, goal: int) -> Tensor:
    """For (B, 1, T, 2) controls that break a goal: (B,) the goal that blocks it, `LIMITS` or `UNSOLVED`.

    The goal is pursued on its own. If it can then be met, the blocker is the first goal harmed on the way there.
    """
    alone = problem.only(slice(goal, goal + 1))
    wanted = improve(alone, controls)
    if len(rows := (~holds(alone, wanted)).nonzero()[:, 0]):
        stuck = alone[rows]
        starts = promising(stuck)[0]
        wanted[rows] = improve(stuck, pick(starts, stuck.cost(stuck.score(starts), 0).argmin(1)))

    count = next(level.stop for level in problem.levels if goal < level.stop)
    rivals = problem.only(slice(count))
    rivals = rivals.capped(rivals.score(controls).objectives[:, 0]) if rivals.has_objective else rivals
    score = rivals.score(torch.lerp(controls, wanted, controls.new_tensor(LENGTHS)[:, None, None]))
    harmed = first_goal(harm(score) & (score.terms < 0) & (score.goal != goal), score)
    blocker = pick(harmed, (harmed >= 0).long().argmax(1))[:, 0]

    strained = (problem.vehicle.headroom(torch.cat([controls, wanted], 1))[:, :, :-1] < STRAINED).flatten(1).any(1)
    possible = score.slack[:, -1, goal] >= 0
    return torch.where(possible & (blocker >= 0), blocker, torch.where(~possible & strained, LIMITS, UNSOLVED))
