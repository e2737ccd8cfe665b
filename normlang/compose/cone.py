"""Project each level's gradient onto the cone that opposes no higher level."""

import torch
from torch import Tensor

RIDGE = 1e-12
"""Makes duplicate and exactly opposed gradients solvable."""
BLOCK_ROUNDS = 6
MAX_ROUNDS = 500


def project(gradients: Tensor) -> tuple[Tensor, Tensor]:
    """For (..., L, P) gradients, highest level first, return their projections and (..., L, L) multipliers.

    Projection k is the nearest vector to gradient k whose dot product with every higher gradient is at least 0; a zero
    gradient constrains nothing. Multiplier (k, j) is positive where level j stood in level k's way.

    The dual is a small non-negative least-squares problem, solved exactly for all levels and samples at once by
    principal pivoting: every wrong guess is flipped at first, and later one at a time, which cannot cycle.
    """
    exact = gradients.double()
    sizes = exact.norm(dim=-1, keepdim=True).clamp(min=1e-300)
    units = exact / sizes
    cosines = units @ units.mT
    higher = torch.ones(cosines.shape[-2:], dtype=torch.bool, device=cosines.device).tril(-1)
    multipliers = torch.zeros_like(cosines)
    binding = higher & (cosines < 0)
    for attempt in range(MAX_ROUNDS if binding.any() else 0):
        chosen = binding.double()
        systems = cosines[..., None, :, :] * (chosen[..., None] * chosen[..., None, :])
        systems.diagonal(dim1=-2, dim2=-1).fill_(1 + RIDGE)
        multipliers = torch.linalg.solve_ex(systems, -cosines * chosen).result
        wrong = higher & (torch.where(binding, multipliers, cosines + multipliers @ cosines) < -1e-10)
        if not wrong.any():
            break
        binding ^= wrong if attempt < BLOCK_ROUNDS else wrong & (wrong.cumsum(-1) == 1)
    return ((units + multipliers @ units) * sizes).to(gradients.dtype), multipliers
