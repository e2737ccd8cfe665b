import numpy as np
import quadprog
import torch

from normlang.compose.quadratic import minimise


def test_equals_quadprog_with_stiff_and_conflicting_inequalities():
    rng = np.random.default_rng(0)
    count, size, rows = 30, 22, 120
    normals = rng.normal(size=(count, rows, size))
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    stiff = np.arange(rows) < 80
    bounds = np.where(stiff, -rng.exponential(1, (count, rows)), rng.normal(0, 2, (count, rows)))
    stiffness = np.where(stiff, 1e5, rng.exponential(0.1, (count, rows)))
    hessian, gradient = np.tile(0.01 * np.eye(size), (count, 1, 1)), rng.normal(0, 0.1, (count, size))
    ours = minimise(*map(torch.tensor, (hessian, gradient, normals, bounds, stiffness))).numpy()
    for i in range(count):
        curvatures = np.diag(np.r_[np.full(size, 0.01), stiffness[i]])
        with_slacks = np.hstack([normals[i], np.eye(rows)]).T
        expected = quadprog.solve_qp(curvatures, -np.r_[gradient[i], np.zeros(rows)], with_slacks, bounds[i])[0]
        np.testing.assert_allclose(ours[i], expected[:size], atol=0.02)
