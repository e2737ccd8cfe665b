"""Between a planner's own layout and (x, y, heading, speed) of the box's centre, as its ego sees them at t = 0."""

import torch
from torch import Tensor

from normlang.errors import InputError
from normlang.guide.layout import CHANNELS, Layout
from normlang.motion.filters import savgol_matrix
from normlang.motion.vehicle import point_ahead

SMOOTHING = 0.9
"""Seconds of positions from which a missing heading or speed is read, so that a centimetre of noise is harmless."""
MOVING = 0.5
"""m/s. Slower movement says nothing of the heading."""
COARSEST = 0.05
"""Metres between neighbouring floats, beyond which a plan's dtype cannot hold its scene's coordinates."""


class Converter:
    """Scaling and the change of frame are one affine map for each scene, because this runs on every call."""

    @torch.inference_mode(False)
    def __init__(self, layout: Layout, origin: Tensor, dtype: torch.dtype) -> None:
        """`origin` is the (S, 3) float64 pose of each ego."""
        self._layout, self._names = layout, [name for name in CHANNELS if name in layout.channels]
        self._columns = [layout.channels.index(name) for name in self._names]
        named = set(self._names)
        self._complete = bool(named & {"heading", "cos"} and named & {"speed", "vx"})
        """Neither the heading nor the speed has to be read from the positions."""

        ones, known = origin.new_ones(1, len(layout.channels)), [CHANNELS.index(name) for name in self._names]
        scaling = (torch.as_tensor(v, dtype=ones.dtype, device=ones.device) * ones for v in (layout.mean, layout.std))
        mean, std = (values[:, self._columns] for values in scaling)
        self._rows = {len(mean), len(std)} - {1}
        if layout.frame == "ego":
            origin = origin.new_tensor([layout.rear_axle, 0, 0]).expand_as(origin)
        zero, turn = _frame(origin, layout.rear_axle)
        zero = zero[:, None, None, known] - mean
        self._reach = float(zero[..., :2].abs().max())
        self._zero, self._turn = zero.to(dtype), turn[:, known][:, :, known].to(dtype)
        self._moves = bool(zero.any() or origin[:, 2].any())
        """False if the plans are in their egos' frames already."""
        self._std = None if bool((std == 1).all()) else std.to(dtype)

    def decode(self, plans: Tensor) -> Tensor:
        """(B, T, channels) to (B, T, 4). Headings may be whole turns away from their neighbours."""
        if plans.is_floating_point() and self._reach * torch.finfo(plans.dtype).eps / 2 > COARSEST:
            raise InputError(f"{plans.dtype} is too coarse for coordinates of {self._reach:,.0f} m; use torch.float64")
        if self._rows - {plans.shape[1]}:
            raise InputError(f"the layout's mean and std must each have 1 row or the plans' {plans.shape[1]}")
        values = plans if self._columns == list(range(plans.shape[-1])) else plans[..., self._columns]
        values = values.to(self._turn.dtype) if self._std is None else values.to(self._std.dtype) * self._std
        if self._moves:
            centred = values.reshape(len(self._turn), -1, *values.shape[1:]) - self._zero
            values = centred.flatten(1, 2).bmm(self._turn).view_as(values)
        states = values if self._names == list(CHANNELS[:4]) else self._states(values)
        return point_ahead(states, self._layout.rear_axle)

    def encode(self, local: Tensor, like: Tensor) -> Tensor:
        """The inverse of `decode`. The dtype, and the channels to leave alone, come from `like`."""
        values = self._values(local)
        values = (values.view(len(self._turn), -1, len(self._names)) @ self._turn.mT).view_as(values)
        values = (values.unflatten(0, (len(self._turn), -1)) + self._zero).flatten(0, 1)
        plans = like.detach().clone() if like.is_floating_point() else like.to(values.dtype)
        plans[..., self._columns] = (values if self._std is None else values / self._std).to(plans.dtype)
        return plans

    def seen(self, local: Tensor) -> Tensor:
        """What (..., T, 4) plans become on their way through a layout that may lack their headings or speeds."""
        if self._complete:
            return local
        return point_ahead(self._states(self._values(local)), self._layout.rear_axle)

    def _values(self, local: Tensor) -> Tensor:
        """The layout's channels of the planned point, in the ego's frame."""
        x, y, heading, speed = point_ahead(local, -self._layout.rear_axle).unbind(-1)
        cos, sin = heading.cos(), heading.sin()
        values = dict(zip(CHANNELS, (x, y, heading, speed, cos, sin, speed * cos, speed * sin), strict=True))
        return torch.stack([values[name] for name in self._names], -1)

    def _states(self, values: Tensor) -> Tensor:
        """The inverse of `_values`, but still of the planned point. What the layout lacks is read from positions."""
        given = dict(zip(self._names, values.unbind(-1), strict=True))
        if "cos" in given and "heading" not in given:
            given["heading"] = _angle(given["cos"], given["sin"], 0.0)
        if "vx" in given and "speed" not in given:
            given["speed"] = torch.stack([given["vx"], given["vy"]], -1).norm(dim=-1)
        if not self._complete:
            vx, vy = _velocity(values[..., :2], self._layout.dt)
            heading = given.setdefault("heading", _course(vx, vy))
            given.setdefault("speed", (vx * heading.cos() + vy * heading.sin()).clamp(min=0))
        return torch.stack([given[name] for name in CHANNELS[:4]], -1)


def _frame(origin: Tensor, rear_axle: float) -> tuple[Tensor, Tensor]:
    """For all `CHANNELS`: (S, 8) what to subtract, and the (S, 8, 8) rotation into each ego's frame."""
    x, y, heading = origin.unbind(-1)
    cos, sin = heading.cos(), heading.sin()
    zero = torch.nn.functional.pad(torch.stack([x - rear_axle * cos, y - rear_axle * sin, heading], -1), (0, 5))
    turn = torch.eye(len(CHANNELS)).to(origin).repeat(len(x), 1, 1)
    for first in map(CHANNELS.index, ("x", "cos", "vx")):
        turn[:, first : first + 2, first : first + 2] = torch.stack([cos, -sin, sin, cos], -1).view(-1, 2, 2)
    return zero, turn


def _angle(x: Tensor, y: Tensor, shortest: float) -> Tensor:
    """atan2, but 0 and with a finite gradient where the vector is too short to have a direction."""
    long = x.square() + y.square() > shortest**2
    return torch.atan2(torch.where(long, y, 0), torch.where(long, x, 1))


def _velocity(positions: Tensor, dt: float) -> tuple[Tensor, ...]:
    """vx and vy at the rows of (..., T, 2) positions that start from the origin, from local parabolas."""
    rows = positions.shape[-2] + 1
    slope = savgol_matrix(rows, round(SMOOTHING / dt) | 1, 2, 1, dt)
    return (positions.new_tensor(slope[1:, 1:]) @ positions).unbind(-1)


def _course(vx: Tensor, vy: Tensor) -> Tensor:
    """The direction of travel, which stays as it last was while the vehicle hardly moves."""
    rows = torch.arange(vx.shape[-1], device=vx.device)
    last_moved = torch.where(torch.hypot(vx, vy) > MOVING, rows, 0).cummax(-1).values
    return _angle(vx, vy, MOVING).gather(-1, last_moved)
