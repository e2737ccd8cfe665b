"""A kinematic vehicle: from controls to plans and back.

Controls are (B, N, T, 2): acceleration and curvature, each held for one step. Plans are (B, N, T, 4): x, y, heading and
speed of the box's centre, in the frame of the ego at t = 0.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from normlang.motion.frames import wrap


@dataclass(frozen=True)
class Vehicle:
    speed: Tensor
    """(B,) at t = 0."""
    limits: Tensor
    """(B, 4): the fields of `Limits`, in their order."""
    dt: float
    rear_axle: float = 0.0
    """How far behind the box's centre lies the point that moves along the heading."""

    def __getitem__(self, rows: Tensor | slice) -> "Vehicle":
        return replace(self, speed=self.speed[rows], limits=self.limits[rows])

    def speeds(self, controls: Tensor) -> Tensor:
        """(B, N, T + 1), from t = 0 on."""
        return self.speed[:, None, None] + _from_zero(controls[..., 0].cumsum(-1)) * self.dt

    def drive(self, controls: Tensor) -> Tensor:
        """Follow the controls along exact arcs. This is smooth because it ignores the limits: `clamp` applies them."""
        speeds = self.speeds(controls)
        travel = self._travel(speeds)
        turn = controls[..., 1] * travel
        heading = turn.cumsum(-1)
        chord, bearing = travel * (1 - turn.square() / 24), heading - turn / 2
        x, y = (chord * bearing.cos()).cumsum(-1), (chord * bearing.sin()).cumsum(-1)
        return point_ahead(torch.stack([x, y, heading, speeds[..., 1:]], -1), self.rear_axle)

    def steer(self, accel: Tensor, heading: Tensor) -> Tensor:
        """The controls, within the limits, that come nearest to these (B, N, T) accelerations and headings."""
        straight = self.clamp(torch.stack([accel, torch.zeros_like(accel)], -1))
        curvature = wrap(_from_zero(heading).diff()) / self._travel(self.speeds(straight)).clamp(min=1e-4)
        return self.clamp(torch.stack([straight[..., 0], curvature], -1))

    def clamp(self, controls: Tensor) -> Tensor:
        """Bring controls within the limits. Braking has first call on the grip, and ends at a standstill."""
        braking, acceleration, radius, grip = self._limits()
        wanted = controls[..., :1].clamp(-braking.minimum(grip)[..., None], acceleration.minimum(grip)[..., None])
        speeds = self.speeds(wanted)
        speeds = speeds - speeds.cummin(-1).values.clamp(max=0)
        accel = speeds.diff() / self.dt
        spare = (grip.square() - accel.square()).clamp(min=0).sqrt()
        sharpest = (spare / _fastest(speeds).square().clamp(min=1e-9)).minimum(1 / radius)
        return torch.stack([accel, controls[..., 1].clamp(-sharpest, sharpest)], -1)

    def headroom(self, controls: Tensor) -> Tensor:
        """(B, N, 5, T): what is left of braking, acceleration, steering and grip, and last the speed."""
        braking, acceleration, radius, grip = self._limits()
        accel, curvature = controls.unbind(-1)
        speeds = self.speeds(controls)
        used = torch.hypot(accel, curvature * _fastest(speeds).square())
        steering = 1 - curvature.abs() * radius
        return torch.stack([braking + accel, acceleration - accel, steering, grip - used, speeds[..., 1:]], -2)

    def brakes_fully(self, speeds: Tensor) -> Tensor:
        """(B, N) whether the (B, N, T) speeds of plans are as low throughout as the brakes can make them."""
        braking, _, _, grip = self._limits()
        times = torch.arange(1, speeds.shape[-1] + 1).to(speeds) * self.dt
        lowest = (self.speed[:, None, None] - braking.minimum(grip) * times).clamp(min=0)
        return (speeds <= lowest + 1e-6).all(-1)

    def _limits(self) -> tuple[Tensor, ...]:
        return self.limits[:, None, None].unbind(-1)

    def _travel(self, speeds: Tensor) -> Tensor:
        return (speeds[..., 1:] + speeds[..., :-1]) * (self.dt / 2)


def point_ahead(plans: Tensor, metres: float) -> Tensor:
    """The (..., 4) plans of a point so much further forward on the vehicle, measured from where it is at t = 0."""
    if not metres:
        return plans
    x, y, heading, speed = plans.unbind(-1)
    return torch.stack([x + metres * (heading.cos() - 1), y + metres * heading.sin(), heading, speed], -1)


def _from_zero(values: Tensor) -> Tensor:
    return torch.nn.functional.pad(values, (1, 0))


def _fastest(speeds: Tensor) -> Tensor:
    return speeds[..., 1:].maximum(speeds[..., :-1])
