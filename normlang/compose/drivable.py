"""Recover controls from a plan that may be noisy, inconsistent or beyond the vehicle's limits."""

import torch
from torch import Tensor

from normlang.compose.basis import along, directions, pick, probes, slopes, smooth
from normlang.motion.vehicle import Vehicle

FAITHFUL = 0.03
"""Metres. A plan whose speeds and headings reproduce its positions this well keeps its own controls."""
ROUNDS = 2
DAMPING = 0.004
"""Leaves quick changes to the speed and heading channels, because positions are too noisy to show them."""


def fit(vehicle: Vehicle, plans: Tensor) -> Tensor:
    """(B, 1, T, 2) controls within the limits that drive as near to (B, 1, T, 4) plans as they can."""
    accel = plans[..., 3].diff(prepend=vehicle.speed[:, None, None]) / vehicle.dt
    controls = vehicle.steer(accel, plans[..., 2])
    rows = (_miss(vehicle, controls, plans).norm(dim=-1).amax((1, 2)) > FAITHFUL).nonzero()[:, 0]
    if len(rows):
        controls[rows] = _track(vehicle[rows], controls[rows], plans[rows])
    return controls


def _track(vehicle: Vehicle, controls: Tensor, plans: Tensor) -> Tensor:
    """Gauss-Newton on the positions, from a smoothed start."""
    controls, plans = vehicle.clamp(smooth(vehicle, controls)), _without_reversing(plans)
    lengths = controls.new_tensor([0, 0.3, 1])[:, None]
    for _ in range(ROUNDS):
        basis = directions(vehicle, controls)[:, :-2]
        miss = _miss(vehicle, controls + along(basis, probes(basis)), plans).flatten(2) / plans.shape[-2] ** 0.5
        jacobian = slopes(miss)
        normal = jacobian.mT @ jacobian + DAMPING * torch.eye(basis.shape[1]).to(basis)
        step = -torch.linalg.solve(normal, jacobian.mT @ miss[:, :1].mT).mT
        trials = vehicle.clamp(controls + along(basis, lengths * step))
        controls = pick(trials, _miss(vehicle, trials, plans).square().sum((2, 3)).argmin(1))
    return controls


def _without_reversing(plans: Tensor) -> Tensor:
    """A plan that brakes through zero means to stop; tracking its way back would make it stop early."""
    steps = plans.diff(dim=-2, prepend=torch.zeros_like(plans[..., :1, :]))
    return torch.where(plans[..., 3:] < -0.1, 0, steps).cumsum(-2)


def _miss(vehicle: Vehicle, controls: Tensor, plans: Tensor) -> Tensor:
    return (vehicle.drive(controls) - plans)[..., :2]
