"""One guided step: each level's gradient, projected away from the higher ones, sized, and guarded."""

from dataclasses import dataclass

import torch
from torch import Tensor

from normlang.compose.basis import along, directions
from normlang.compose.cone import project
from normlang.compose.guard import advance
from normlang.compose.problem import Problem

RADIUS = 6.0
"""Metres: the most that one level may change a plan in one step."""
OPPOSED = 0.05
"""The multiplier above which a higher level is recorded as having held a lower one back."""


@dataclass(frozen=True)
class StepResult:
    controls: Tensor
    """(B, 1, T, 2)"""
    pushed: Tensor
    """(B, G) whether each goal moved the plan."""
    overridden: Tensor
    """(B, G) the higher goal that held each one back, or -1."""


def gradient(value: Tensor, point: Tensor) -> Tensor:
    """The gradient of a sum, which is zero where the sum does not depend on the point."""
    if not value.requires_grad:
        return torch.zeros_like(point)
    return torch.autograd.grad(value.sum(), point, retain_graph=True, materialize_grads=True)[0]


def step(problem: Problem, controls: Tensor) -> StepResult:
    """Move (B, 1, T, 2) controls once for each level that needs it, the highest first."""
    basis = directions(problem.vehicle, controls)
    with torch.enable_grad():
        origin = basis.new_zeros(len(problem), 1, basis.shape[1], requires_grad=True)
        score = problem.score(controls + along(basis, origin))
        costs = [problem.cost(score, level) for level in range(len(problem.levels))]
        gradients = torch.cat([gradient(cost if cost.any() else cost.detach(), origin) for cost in costs], 1)
    projected, multipliers = project(gradients)

    weighted = score.cost[:, 0].detach() * problem.weights
    loudest = torch.stack([weighted[:, goals].argmax(1) + goals.start for goals in problem.levels], 1)
    controls = controls.clone()
    pushed = torch.zeros_like(weighted, dtype=torch.bool)
    overridden = torch.full_like(weighted, -1, dtype=torch.long)
    for level, goals in enumerate(problem.levels):
        rows = problem.unmet(score, level)[:, 0].nonzero()[:, 0]
        objective = problem.is_objective(level)
        if len(rows):
            direction = projected[rows, level, None]
            shift = _sized(direction, gradients[rows, level, None], None if objective else costs[level][rows])
            taken = advance(problem.top(level + 1)[rows], controls[rows], along(basis[rows], shift))
            controls[rows] = taken.controls
            force, blocker = multipliers[rows, level].max(1)
            held_by = torch.where(force > OPPOSED, loudest[rows, blocker], taken.veto)
            active = (weighted[rows, goals] > 0) | objective
            pushed[rows, goals] = active & (taken.length > 0)[:, None]
            overridden[rows, goals] = torch.where(active, held_by[:, None], -1)
        if objective and level + 1 < len(problem.levels):
            problem = problem.capped(problem.top(level + 1).score(controls).objectives[:, 0])
    return StepResult(controls, pushed, overridden)


def _sized(direction: Tensor, full: Tensor, energy: Tensor | None) -> Tensor:
    """The Polyak step 2E/<p, g> within the radius. Scaling a level's energy does not change it.

    It aims at an energy of 0, which an objective (`energy` None) may never reach. That takes the whole radius instead,
    and leaves the guard to shorten it.
    """
    size = direction.norm(dim=-1, keepdim=True)
    usable = size > 1e-6 * full.norm(dim=-1, keepdim=True)
    length = RADIUS if energy is None else (2 * energy.detach()[..., None] / size).clamp(max=RADIUS)
    return torch.where(usable, -direction / size * length, 0)
