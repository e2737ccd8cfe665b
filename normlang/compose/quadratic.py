"""A batch of small quadratic programs with soft inequalities."""

import torch
from torch import Tensor

ROUNDS = 14
"""Fixed, so that a sample's answer does not depend on the rest of its batch."""


def minimise(hessian: Tensor, gradient: Tensor, normals: Tensor, bounds: Tensor, stiffness: Tensor) -> Tensor:
    """The (B, P) x that minimises x·Hx/2 + g·x + sum(stiffness * max(bounds - normals·x, 0)²)/2.

    H is (B, P, P) and positive definite, g (B, P), the normals (B, K, P) of about unit length, and the rest (B, K).
    A primal-dual interior-point method keeps its pace however stiff the inequalities are.
    """
    gradient, bounds, give = gradient[..., None], bounds[..., None], 1 / stiffness[..., None]
    x = torch.zeros_like(gradient)
    room = (-bounds).clamp(min=0) + 1
    force = 1 / (room + give)
    centring = x.new_tensor(0.3)
    for _ in range(ROUNDS):
        target = centring * (room * force).mean(1, keepdim=True) / force
        weight = 1 / (give + room / force)
        pull = weight * (bounds - normals @ x - give * force + target)
        system = hessian + normals.mT @ (weight * normals)
        dx = torch.linalg.solve_ex(system, normals.mT @ (force + pull) - hessian @ x - gradient).result
        dforce = pull - weight * (normals @ dx)
        droom = target - room * (1 + dforce / force)
        shrink = torch.maximum(-dforce / force, -droom / room).amax(1, keepdim=True)
        length = 0.99 / shrink.clamp(min=0.99)
        x, force, room = x + length * dx, force + length * dforce, room + length * droom
        centring = (1 - length).square().clamp(0.05, 0.5)
    return x[..., 0]
