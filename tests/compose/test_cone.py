import numpy as np
import pytest
import quadprog
import torch
from scipy.optimize import nnls

from normlang.compose.cone import project


def by_quadprog(gradient, higher):
    return quadprog.solve_qp(np.eye(len(gradient)), gradient, higher.T.copy(), np.zeros(len(higher)))[0]


def by_nnls(gradient, higher):
    """Moreau's decomposition; unlike quadprog, it copes with dependent constraints."""
    return gradient + higher.T @ nnls(higher.T, -gradient, maxiter=1000)[0]


def degenerate(rng, levels, size):
    gradients = rng.normal(size=(levels, size))
    for level in range(1, levels):
        other, third = gradients[rng.integers(level, size=2)]
        options = [gradients[level], gradients[level], other, -other, 0 * other, -other - third, 3 * other]
        gradients[level] = options[rng.integers(len(options))]
    return gradients


@pytest.mark.parametrize("levels", range(2, 11))
def test_equals_a_qp_solver(levels):
    gradients = np.random.default_rng(levels).normal(size=(50, levels, 20))
    projected = project(torch.tensor(gradients))[0].numpy()
    for sample, ours in zip(gradients, projected, strict=True):
        expected = [sample[0]] + [by_quadprog(sample[k], sample[:k]) for k in range(1, levels)]
        np.testing.assert_allclose(ours, expected, atol=1e-8)


@pytest.mark.parametrize("size", [2, 3, 20])
@pytest.mark.parametrize("levels", range(2, 11))
def test_equals_a_qp_solver_on_degenerate_gradients(levels, size):
    rng = np.random.default_rng([levels, size])
    gradients = np.stack([degenerate(rng, levels, size) for _ in range(40)])
    projected = project(torch.tensor(gradients))[0].numpy()
    for sample, ours in zip(gradients, projected, strict=True):
        expected = [sample[0]] + [by_nnls(sample[k], sample[:k]) for k in range(1, levels)]
        np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_one_joint_projection_not_one_level_after_another():
    projected, multipliers = project(torch.tensor([[1.0, 0], [-1, 1], [0, -1]]))
    torch.testing.assert_close(projected, torch.tensor([[1.0, 0], [0, 1], [0, 0]]))
    assert (multipliers > 0).tolist() == [[False] * 3, [True, False, False], [True, True, False]]


def test_the_scale_of_a_level_changes_no_other():
    gradients = torch.randn(20, 5, 8, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    scales = torch.tensor([1e-6, 1e6, 1, 1e6, 1e-6], dtype=torch.float64)[:, None]
    torch.testing.assert_close(project(gradients * scales)[0] / scales, project(gradients)[0])
