"""The plain manoeuvres to start again from, for when no small change of a plan will do."""

from collections.abc import Callable
from itertools import product

import torch
from torch import Tensor

from normlang.motion.vehicle import Vehicle

Course = Callable[[Tensor], Tensor]
"""The road's heading, in the ego's frame, at (B, N, T) distances ahead."""

PEDALS = {"brake fully": -1.0, "brake": -0.5, "hold speed": 0.0, "speed up": 0.75}
"""As shares of the vehicle's limit: -8, -4, 0 and 3 m/s² by default."""
SIDES = {"straight": 0.0, "left": 3.5, "right": -3.5}
NAMES = tuple(f"{pedal}, {side}" for pedal, side in product(PEDALS, SIDES))
SWERVE = 2.2
"""Seconds that a move to the side takes."""
ALIGN = 10.0
"""Metres over which a heading that differs from the road's fades."""


def manoeuvres(vehicle: Vehicle, course: Course, steps: int) -> Tensor:
    """(B, 12, T, 2) controls that follow the road, in the order of `NAMES`."""
    pedal, side = vehicle.speed.new_tensor(list(product(PEDALS.values(), SIDES.values()))).T[..., None]
    accel = pedal * torch.where(pedal < 0, vehicle.limits[:, None, :1], vehicle.limits[:, None, 1:2])
    accel = accel.expand(-1, -1, steps)
    travelled, _, _, speed = vehicle.drive(vehicle.steer(accel, torch.zeros_like(accel))).unbind(-1)
    road = course(torch.nn.functional.pad(travelled, (1, 0)))
    follow = road[..., 1:] - road[..., :1] * (-travelled / ALIGN).exp()
    phase = (torch.arange(1, steps + 1).to(speed) * vehicle.dt / SWERVE).clamp(max=1)
    sideways = side / SWERVE * (1 - (2 * torch.pi * phase).cos())
    return vehicle.steer(accel, follow + (sideways / speed.clamp(min=6)).atan())
