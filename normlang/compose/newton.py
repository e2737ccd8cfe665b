"""Improve one level by damped Gauss-Newton steps, with the vehicle's limits and higher levels as inequalities."""

import torch
from torch import Tensor

from normlang.compose.basis import along, directions, probes, slopes
from normlang.compose.guard import advance
from normlang.compose.problem import AIM, Problem
from normlang.compose.quadratic import minimise
from normlang.compose.step import gradient

ROUNDS = 12
SLOW = 0.08
"""Work stops after two rounds that each gain less than this share of the cost, or one long step that gains far less."""
DAMPING = 0.01
"""Per metre, against the level's gradient scaled to length 1."""
STIFF = 1e5
"""The stiffness of the limits and of higher levels. The level's own terms get a tenth of it at most."""
MAX_TERMS = 96
"""How many of the level's own terms, and how many inequalities, enter a step. The guard still sees them all."""
RETREAT = 0.02
"""Metres that a step gives back to a higher term that it has come too close to."""
CHUNK = 64
"""Plans at a time, which bounds the memory that the Jacobians take."""


def improve(problem: Problem, controls: Tensor, rounds: int = ROUNDS, *, pedals: bool = True) -> Tensor:
    """Work on the problem's last level until it is met or stops yielding. Controls are (B, 1, T, 2).

    Without `pedals`, only the steering changes.
    """
    controls = controls.clone()
    own = problem.only(problem.levels[-1])
    rows = own.unmet(own.score(controls), 0)[:, 0].nonzero()[:, 0]
    gained, slow = controls.new_zeros(len(controls)), torch.zeros_like(problem.scenes)
    for _ in range(rounds):
        if not len(rows):
            break
        going = []
        for chunk in rows.split(CHUNK):
            taken = advance(problem[chunk], controls[chunk], _move(problem[chunk], controls[chunk], pedals))
            shifted = (taken.controls - controls[chunk]).abs().amax((1, 2, 3)) > 1e-4
            controls[chunk] = taken.controls
            gain, scale = taken.before - taken.after, taken.before.abs()
            gained[chunk] += gain
            if problem.goals[-1].objective:  # its value may be mostly a constant
                scale = scale.minimum(gained[chunk])
            slow[chunk] += (gain < SLOW * scale).long() + ((gain < SLOW / 4 * scale) & (taken.length > 0.5))
            going.append(chunk[taken.unmet & shifted & (slow[chunk] < 2)])
        rows = torch.cat(going)
    return controls


def _move(problem: Problem, controls: Tensor, pedals: bool) -> Tensor:
    """The change of controls that solves the problem as linearised here."""
    own = problem.levels[-1]
    objective = problem.goals[-1].objective
    basis = directions(problem.vehicle, controls)
    basis = basis if pedals else basis[:, 1::2]
    probed = controls + along(basis, probes(basis))
    score = (problem.only(slice(own.start)) if objective else problem).score(probed)
    higher = score.goal < own.start

    headroom = problem.vehicle.headroom(probed).flatten(2)
    aims = torch.cat([headroom.new_zeros(headroom.shape[-1]), AIM * (score.share[higher] > 0)])
    normals, gaps, _, slack = _tightest(torch.cat([headroom, score.terms[..., higher]], -1), aims)
    bounds = torch.where(slack < 0, 0, gaps.clamp(max=RETREAT))
    stiffness = torch.full_like(bounds, STIFF)

    if objective:
        pull, hessian = _bowl(problem.only(own), controls, basis)
    else:
        weights = (score.share * problem.weights[score.goal])[~higher]
        own_normals, own_gaps, own_stiffness, _ = _tightest(score.terms[..., ~higher], AIM, weights)
        force = (own_stiffness * own_gaps.clamp(min=0)).sum(1, keepdim=True).clamp(min=1e-300)
        normals, bounds = torch.cat([normals, own_normals], 1), torch.cat([bounds, own_gaps], 1)
        stiffness = torch.cat([stiffness, (own_stiffness / force).clamp(1e-9, STIFF / 10)], 1)
        pull, hessian = basis.new_zeros(basis.shape[:2]), basis.new_zeros(())
    hessian = hessian + DAMPING * torch.eye(basis.shape[1]).to(basis)
    return along(basis, minimise(hessian, pull, normals, bounds, stiffness).nan_to_num(0, 0, 0)[:, None])


def _tightest(values: Tensor, aims: Tensor | float, weights: Tensor | float = 1.0) -> tuple[Tensor, ...]:
    """Of (B, 1 + P, M) probed slacks, those that are most violated or nearest to it.

    Returns their unit normals, the distance to move along each to reach its aim, the curvature of its energy in that
    direction, and the slack itself. Terms that no step can change are made harmless.
    """
    jacobian = slopes(values)
    size = jacobian.norm(dim=-1)
    usable = (size > 1e-6) & (size < 1e4)  # not constant, infinite, or in the middle of a jump
    gaps = torch.where(usable, (aims - values[:, 0]) / size, -1e3).clamp(min=-1e3)
    gaps, picked = gaps.topk(min(MAX_TERMS, gaps.shape[1]), sorted=False)
    normals = jacobian.take_along_dim(picked[..., None], 1) / size.gather(1, picked)[..., None]
    normals = torch.where(usable.gather(1, picked)[..., None], normals, 0)
    curvature = torch.where(usable, weights * size.square(), 0)
    return normals, gaps, curvature.gather(1, picked), torch.where(usable, values[:, 0], 0).gather(1, picked)


def _bowl(problem: Problem, controls: Tensor, basis: Tensor) -> tuple[Tensor, Tensor]:
    """An objective level's gradient and a positive semi-definite Hessian, both over the gradient's length."""
    with torch.enable_grad():
        steps = probes(basis).requires_grad_()
        gradients = gradient(problem.cost(problem.score(controls + along(basis, steps)), 0), steps)
    gradients = gradients / gradients[:, :1].norm(dim=-1, keepdim=True).clamp(min=1e-300)
    hessian = slopes(gradients).clamp(-STIFF, STIFF)
    curvatures, axes = torch.linalg.eigh(hessian + hessian.mT)
    return gradients[:, 0], axes * curvatures.abs()[:, None] @ axes.mT / 2
