"""Which of a scene's candidate plans is best: level by level, and then the nearest."""

import torch
from torch import Tensor

from normlang.compose.problem import Problem, Score, shortfall

TIE = 0.01
"""Costs within this share of the best count as equal."""
GRAZE = 0.15
"""A violation that is at most this share of another's depth is preferred to it, however early it comes."""
NARROWLY = 0.02
"""The slack by which full braking may trail other candidates and still count as delaying a violation."""


def choose(problem: Problem, candidates: Tensor) -> Tensor:
    """(B,) the index of the best of (B, N, T, 2) controls."""
    score = problem.score(candidates)
    alive = torch.ones(candidates.shape[:2], dtype=torch.bool, device=candidates.device)
    for level in range(len(problem.levels)):
        alive = contenders(problem, score, level, alive)
    return nearest(problem, candidates, alive)


def nearest(problem: Problem, candidates: Tensor, alive: Tensor) -> Tensor:
    """(B,) the index of the living candidate that is nearest to the anchor."""
    far = problem.distance(candidates)
    far[:, 0] *= 1 - TIE  # the first candidate is the plan at hand, and keeps its place in a tie
    return far.masked_fill(~alive, torch.inf).argmin(1)


def contenders(problem: Problem, score: Score, level: int, alive: Tensor) -> Tensor:
    """Narrow the (B, N) living candidates to those in which a level holds, or else to those that come closest."""
    goals = problem.levels[level]
    objective = problem.is_objective(level)
    holding = alive & (score.slack[..., goals] >= 0).all(-1)
    if objective:
        holding &= problem.ceilings[:, goals].isfinite().all(1, keepdim=True)
    met = holding.any(1, keepdim=True)
    if level == 0 and not objective and not met.all():
        alive = _latest(problem, score, alive)
    return torch.where(met, holding, _least(problem.cost(score, level), alive, TIE))


def _least(values: Tensor, alive: Tensor, tie: float = 0.0) -> Tensor:
    best = values.masked_fill(~alive, torch.inf).amin(1, keepdim=True)
    return alive & ((values == best) | (values <= best + tie * best.abs()))


def doomed(problem: Problem, controls: Tensor) -> Tensor:
    """(B, N) whether (B, N, T, 2) controls drive into a violation of the top level."""
    top = problem.top(1)
    return _violation(top, top.score(controls))[0].isfinite()


def bracing(problem: Problem, candidates: Tensor) -> Tensor:
    """(B, N) which of (B, N, T, 2) controls brake fully for a violation of the top level that they cannot avoid."""
    braking = problem.vehicle.brakes_fully(problem.vehicle.speeds(candidates)[..., 1:])
    return braking & doomed(problem, candidates) if braking.any() else braking


def _latest(problem: Problem, score: Score, alive: Tensor) -> Tensor:
    """Where the top level cannot hold, keep the candidates that put off its violation longest.

    By energy alone the best crash is the fastest, which is soonest over. Where full braking puts it off longer
    than most candidates do, nothing else competes: a swerve can make a crash later and yet faster.
    """
    onset, lead, depth = _violation(problem, score)
    braking = alive & problem.vehicle.brakes_fully(score.speeds) & lead.isfinite()
    delay = onset + (lead + NARROWLY * braking).clamp(-9, 9) / 20  # the slack before the onset orders those of one row
    braked = delay.masked_fill(~braking, -torch.inf).amax(1, keepdim=True)
    usual = delay.masked_fill(~alive | braking, torch.nan).nanmedian(1, keepdim=True).values
    helps = (braked > usual) & ~(alive & onset.isinf()).any(1, keepdim=True)
    latest = _least(-lead, _least(-onset, torch.where(helps, braking, alive)), 1e-6)
    grazing = alive & (depth <= GRAZE * depth.masked_fill(~latest, torch.inf).amin(1, keepdim=True))
    return torch.where(grazing.any(1, keepdim=True), grazing, latest)


def _violation(problem: Problem, score: Score) -> tuple[Tensor, Tensor, Tensor]:
    """Of the top level, each (B, N): the row at which it breaks, the slack one row before, and the greatest depth.

    A violation that the plan starts in does not count until it deepens. Where none counts, the first two are infinite.
    """
    goals, rows = problem.levels[0].stop, problem.anchor.shape[-2] + 1
    own = score.goal < goals
    row = (score.time[own] / problem.vehicle.dt).round().long().clamp(0, rows - 1)
    terms = score.terms[..., own]
    slack = terms.new_full((*terms.shape[:2], rows * goals), torch.inf)
    slack = slack.scatter_reduce(-1, (row * goals + score.goal[own]).expand_as(terms), terms, "amin")
    slack = slack.unflatten(-1, (rows, goals))
    depth = (shortfall(slack).square() @ problem.weights[:goals]).sqrt()

    deeper = depth > depth[..., :2].amax(-1, keepdim=True) * (1 + TIE)
    breaks, onset = deeper.max(-1)
    at, before = (slack.take_along_dim(i[..., None, None], 2)[:, :, 0] for i in (onset, (onset - 1).clamp(min=0)))
    lead = torch.where((at < 0) & breaks[..., None], before, torch.inf).amin(-1)
    return torch.where(breaks, onset.to(lead), torch.inf), lead, depth.amax(-1)
