"""Choose where to start again. Judging a manoeuvre costs a thirtieth of improving it once, so many are judged."""

import torch
from torch import Tensor

from normlang.compose.manoeuvres import FAMILIES
from normlang.compose.problem import Problem

DECAY = 0.3
"""What a level's shortfall counts for against that of the level above. This only orders the starting points."""
NEARNESS = 0.002
"""What a metre from the anchor counts for, against a shortfall of 1 on the top level."""
CHUNK = 12
"""Scenes at a time, which bounds the memory that judging every manoeuvre takes."""


def promising(problem: Problem) -> tuple[Tensor, Tensor]:
    """Each family's most promising manoeuvre, and last full braking: (B, N, T, 2) controls and (B, N) indices."""
    parts = [_screen(problem[start : start + CHUNK]) for start in range(0, len(problem), CHUNK)]
    controls, indices = (torch.cat(part) for part in zip(*parts, strict=True))
    return controls, indices


def _screen(problem: Problem) -> tuple[Tensor, Tensor]:
    controls = problem.manoeuvres(problem.scenes)
    score = problem.score(controls)
    trouble = NEARNESS * problem.distance(controls).sqrt()
    constraints = [level for level in range(len(problem.levels)) if not problem.is_objective(level)]
    for rank, level in enumerate(constraints):
        trouble += DECAY**rank * problem.cost(score, level).sqrt()
    best = trouble.unflatten(1, (len(FAMILIES), -1)).argmin(-1)
    best += torch.arange(len(FAMILIES), device=best.device) * len(FAMILIES[0])
    best = torch.nn.functional.pad(best, (0, 1))
    return controls.take_along_dim(best[..., None, None], 1), best
