"""Which of a scene's candidate plans is best: level by level, and then the nearest."""

import torch
from torch import Tensor

from normlang.compose.basis import distance
from normlang.compose.problem import Problem, Score, shortfall

TIE = 0.01
"""Costs within this share of the best count as equal."""
GRAZE = 0.15
"""A violation that is at most this share of another's depth is preferred to it, however early it comes."""


def choose(problem: Problem, candidates: Tensor) -> Tensor:
    """(B,) the index of the best of (B, N, T, 2) controls."""
    score = problem.score(candidates)
    alive = torch.ones(candidates.shape[:2], dtype=torch.bool, device=candidates.device)
    for level in range(len(problem.levels)):
        alive = contenders(problem, score, level, alive)
    return nearest(problem, candidates, alive)


def nearest(problem: Problem, candidates: Tensor, alive: Tensor) -> Tensor:
    far = distance(problem.vehicle.drive(candidates), problem.anchor, problem.vehicle.dt)
    return far.masked_fill(~alive, torch.inf).argmin(1)


def contenders(problem: Problem, score: Score, level: int, alive: Tensor) -> Tensor:
    """Narrow the (B, N) living candidates to those in which a level holds, or else to those that come closest."""
    goals = problem.levels[level]
    objective = problem.goals[goals.start].objective
    holding = alive & (score.slack[..., goals] >= 0).all(-1)
    if objective:
        holding &= problem.ceilings[:, goals].isfinite().all(1, keepdim=True)
    met = holding.any(1, keepdim=True)
    if level == 0 and not objective and not met.all():
        alive = _latest(score, goals, alive, problem)
    return torch.where(met, holding, _least(problem.cost(score, level), alive, TIE))


def _least(values: Tensor, alive: Tensor, tie: float = 0.0) -> Tensor:
    best = values.masked_fill(~alive, torch.inf).amin(1, keepdim=True)
    return alive & ((values == best) | (values <= best + tie * best.abs()))


def _latest(score: Score, goals: slice, alive: Tensor, problem: Problem) -> Tensor:
    """Where the top level cannot hold, keep the candidates that put off its violation longest.

    By energy alone the best crash is the fastest, which is soonest over. A violation that the plan starts in does not
    count until it deepens, so a plan that works its way out of one is never held to be late.
    """
    own, rows = score.goal < goals.stop, problem.anchor.shape[-2] + 1
    row = (score.time[own] / problem.vehicle.dt).round().long().clamp(0, rows - 1)
    terms = score.terms[..., own]
    slack = terms.new_full((*alive.shape, rows * goals.stop), torch.inf)
    slack = slack.scatter_reduce(-1, (row * goals.stop + score.goal[own]).expand_as(terms), terms, "amin")
    slack = slack.unflatten(-1, (rows, goals.stop))
    depth = (shortfall(slack).square() @ problem.weights[goals]).sqrt()

    deeper = depth > depth[..., :2].amax(-1, keepdim=True) * (1 + TIE)
    onset = torch.where(deeper.any(-1), deeper.long().argmax(-1), rows)
    at, before = (slack.take_along_dim(i[..., None, None], 2)[:, :, 0] for i in (onset % rows, onset - 1))
    lead = torch.where((at < 0) & (onset < rows)[..., None], before, torch.inf).amin(-1)
    latest = _least(-lead, _least(-onset.to(lead), alive), 1e-6)

    worst = depth.amax(-1)
    grazing = alive & (worst <= GRAZE * worst.masked_fill(~latest, torch.inf).amin(1, keepdim=True))
    return torch.where(grazing.any(1, keepdim=True), grazing, latest)
