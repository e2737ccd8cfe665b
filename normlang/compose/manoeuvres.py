"""Plain manoeuvres to start again from, for when no small change of a plan will do."""

from collections.abc import Callable
from dataclasses import astuple, dataclass

import torch
from torch import Tensor

from normlang.motion.vehicle import Vehicle

Course = Callable[[Tensor], Tensor]
"""The road's heading, in the ego's frame, at (B, N, T) distances ahead."""

SWITCH = 1.5
"""Seconds after which a manoeuvre's second pedal takes over."""
ALIGN = 10.0
"""Metres over which a heading that differs from the road's fades."""


@dataclass(frozen=True)
class Manoeuvre:
    pedal: float
    """As a share of the vehicle's limit; negative for braking."""
    then: float
    """The pedal after `SWITCH`."""
    side: float
    """Metres to the left."""
    swerve: float
    """Seconds that the move to the side takes."""

    def __str__(self) -> str:
        def word(pedal: float) -> str:
            return {-1.0: "brake fully", 0.0: "hold speed"}.get(pedal, "brake" if pedal < 0 else "speed up")

        pedals = " then ".join(dict.fromkeys(map(word, (self.pedal, self.then))))
        return f"{pedals}, {'left' if self.side > 0 else 'right' if self.side < 0 else 'straight'}"


_SLOWING, _GOING = (-1, -0.7, -0.45, -0.25), (-0.1, 0, 0.45, 0.9)
_WITHIN, _LEFT = ((0, 1), (0.6, 1.6), (-0.6, 1.6)), ((2.6, 1.9), (3.5, 2.3), (3.5, 3.4))
_RIGHT = tuple((-side, swerve) for side, swerve in _LEFT)
FAMILIES = [
    [Manoeuvre(pedal, then, *move) for move in moves for pedal in pedals for then in (pedal, -0.5, 0.45)]
    for pedals in (_SLOWING, _GOING)
    for moves in (_WITHIN, _LEFT, _RIGHT)
]
"""All of one size. The first manoeuvre of the first family is full braking, straight ahead."""
MANOEUVRES = [manoeuvre for family in FAMILIES for manoeuvre in family]


def manoeuvres(vehicle: Vehicle, course: Course, steps: int) -> Tensor:
    """(B, N, T, 2) controls for `MANOEUVRES`, which follow the road."""
    pedal, then, side, swerve = vehicle.speed.new_tensor([astuple(m) for m in MANOEUVRES]).T[..., None]
    times = torch.arange(1, steps + 1).to(pedal) * vehicle.dt
    pedal = torch.where(times <= SWITCH, pedal, then)
    accel = pedal * torch.where(pedal < 0, vehicle.limits[:, None, :1], vehicle.limits[:, None, 1:2])
    travelled, _, _, speed = vehicle.drive(vehicle.steer(accel, torch.zeros_like(accel))).unbind(-1)
    road = course(torch.nn.functional.pad(travelled, (1, 0)))
    follow = road[..., 1:] - road[..., :1] * (-travelled / ALIGN).exp()
    sideways = side / swerve * (1 - (2 * torch.pi * (times / swerve).clamp(max=1)).cos())
    return vehicle.steer(accel, follow + (sideways / speed.clamp(min=6)).atan())
