"""The few smooth directions in which a plan's controls may move, scaled so that a unit step changes it by a metre."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from normlang.motion.vehicle import Vehicle

KNOT_SPACING = 0.45
"""Seconds, on average: ten knots for each control over the default four seconds."""
URGENCY = 1.4
"""Knots crowd towards t = 0 by this power, because that is where a plan must act abruptly."""
MAX_KNOTS = 24
PATIENCE = 1.5
"""Seconds. Changes of velocity and acceleration count for the distance that they would add up to in this time."""
JOLT = 0.4
"""Seconds: the same for a change of jerk, against one of acceleration."""
SIDEWAYS = 3.0
"""A metre to the side is as much of a change as this many along the way, so that braking comes before swerving."""
CRAWL = 3.0
"""m/s. Below it, steering is scaled as if at this speed."""
PROBE = 1e-6
"""Metres: the step of finite differences, which are taken in float64."""


def change(shift: Tensor, dt: float) -> Tensor:
    """A (..., T) shift of one coordinate, as a vector whose length says how much the plan has changed."""
    rest = torch.zeros_like(shift[..., :1])
    velocity = shift.diff(prepend=rest) * (PATIENCE / dt)
    accel = velocity.diff(prepend=rest) * (PATIENCE / dt)
    return torch.cat([shift, velocity, accel, accel.diff() * (JOLT / dt)], -1) / math.sqrt(shift.shape[-1])


def distance(plans: Tensor, anchor: Tensor, dt: float) -> Tensor:
    """(B, N) the squared size, in m², of the change from a (B, 1, T, 4) anchor: along its path, and across it."""
    travel, stations = _travel(plans), torch.nn.functional.pad(_travel(anchor).cumsum(-1), (1, 0))[:, 0]
    headings = torch.nn.functional.pad(anchor[:, 0, :, 2], (1, 0))
    reached = travel.cumsum(-1).flatten(1)
    row = (torch.searchsorted(stations, reached.detach()) - 1).clamp(0, plans.shape[-2] - 1)
    share = ((reached - stations.gather(1, row)) / stations.diff().gather(1, row).clamp(min=1e-3)).clamp(0, 1)
    astray = plans[..., 2] - torch.lerp(headings.gather(1, row), headings.gather(1, row + 1), share).view_as(travel)
    ahead, aside = (travel * astray.cos()).cumsum(-1) - stations[:, None, 1:], (travel * astray.sin()).cumsum(-1)
    return change(torch.stack([ahead, SIDEWAYS * aside], -2), dt).square().sum((-2, -1))


def directions(vehicle: Vehicle, controls: Tensor) -> Tensor:
    """(B, P, T, 2) directions around (B, 1, T, 2) controls, for acceleration and curvature in turn.

    The last two undo what the knots cannot express.
    """
    scale = _scale(vehicle, controls)
    rough = (controls - smooth(vehicle, controls)) / scale
    size = _change_by(rough.mT, vehicle.dt).norm(dim=-1)[..., None, :]
    rough = torch.where(size > 1e-3, rough / size, 0)
    knots = _knots(controls.shape[-2], vehicle.dt, controls.device)
    shapes = torch.cat([knots[None, :, :, None].expand(len(controls), -1, -1, 2), rough], 1) * scale
    return (shapes[:, :, None] * torch.eye(2).to(shapes)[:, None]).flatten(1, 2)


def smooth(vehicle: Vehicle, controls: Tensor) -> Tensor:
    """The nearest controls that the knots can express."""
    scale = _scale(vehicle, controls)
    return _smoother(controls.shape[-2], vehicle.dt, controls.device) @ (controls / scale) * scale


def along(basis: Tensor, steps: Tensor) -> Tensor:
    """The (B, N, T, 2) changes of the controls for (B, N, P) steps."""
    return (steps @ basis.flatten(2)).view(*steps.shape[:2], -1, 2)


def probes(basis: Tensor) -> Tensor:
    """(B, 1 + P, P) steps: none, and then a tiny one in each direction."""
    size = basis.shape[1]
    return (torch.eye(size + 1).to(basis)[:, 1:] * PROBE).repeat(len(basis), 1, 1)


def slopes(values: Tensor) -> Tensor:
    """The (B, M, P) Jacobian of (B, 1 + P, M) values at the probes."""
    return ((values[:, 1:] - values[:, :1]) / PROBE).mT


def pick(candidates: Tensor, index: Tensor) -> Tensor:
    """One of each row's (B, N, ...) candidates, as (B, 1, ...)."""
    return candidates[torch.arange(len(index), device=index.device), index, None]


def _scale(vehicle: Vehicle, controls: Tensor) -> Tensor:
    """Controls per unit of weighted acceleration, along the path and across it."""
    speed = vehicle.speeds(controls)[..., 1:].clamp(min=CRAWL)
    return torch.stack([torch.ones_like(speed), speed**-2 / SIDEWAYS], -1)


def _travel(plans: Tensor) -> Tensor:
    x, y = plans[..., :2].diff(dim=-2, prepend=torch.zeros_like(plans[..., :1, :2])).unbind(-1)
    return x * plans[..., 2].cos() + y * plans[..., 2].sin()


def _change_by(accel: Tensor, dt: float) -> Tensor:
    return change(accel.cumsum(-1).cumsum(-1) * dt**2, dt)


@lru_cache(maxsize=16)
def _knots(steps: int, dt: float, device: torch.device) -> Tensor:
    """(K, T) piecewise linear accelerations that are orthonormal under `change`."""
    count = min(round(steps * dt / KNOT_SPACING) + 1, MAX_KNOTS)
    rows = np.unique(np.round(np.linspace(0, 1, max(count, 2)) ** URGENCY * (steps - 1)))
    hats = torch.tensor(np.array([np.interp(range(steps), rows, peak) for peak in np.eye(len(rows))]), device=device)
    changes = _change_by(hats, dt)
    knots: Tensor = torch.linalg.solve_triangular(torch.linalg.cholesky(changes @ changes.T), hats, upper=False)
    return knots


@lru_cache(maxsize=16)
def _smoother(steps: int, dt: float, device: torch.device) -> Tensor:
    """Projects onto the knots by speeds and headings, because their differences magnify noise."""
    knots, total = _knots(steps, dt, device).T, torch.ones(steps, steps, dtype=torch.float64, device=device).tril()
    smoother: Tensor = knots @ torch.linalg.pinv(total @ knots) @ total
    return smoother
