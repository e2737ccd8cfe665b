"""How a planner lays out its plans, and the way between that and (x, y, heading, speed) around the ego."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from normlang.errors import InputError
from normlang.motion.frames import to_local, to_world, unwrap

CHANNELS = ("x", "y", "heading", "speed", "cos", "sin", "vx", "vy")
MOVING = 0.05
"""m/s. Slower movement says nothing of the heading."""
COARSEST = 0.05
"""Metres between neighbouring floats, beyond which a plan's dtype cannot hold its scene's coordinates."""


@dataclass(frozen=True)
class Layout:
    """Plans are (..., T, channels), with rows at dt, 2 dt, ... The horizon is whatever the plans have."""

    dt: float = 0.1
    channels: Sequence[str | None] = ("x", "y", "heading", "speed")
    """Any of `CHANNELS` in any order, with x and y among them. None marks a channel to leave alone."""
    frame: Literal["scene", "ego"] = "scene"
    """In the ego's frame, the planned point is at the origin at t = 0 and faces +x."""
    rear_axle: float = 0.0
    """How many metres behind the box's centre the planned point is."""
    mean: Sequence[float] | Tensor | float = 0.0
    std: Sequence[float] | Tensor | float = 1.0
    """SI values are `plans * std + mean`. Either may be one number, one for each channel, or (T, channels)."""

    def __post_init__(self) -> None:
        named = [channel for channel in self.channels if channel is not None]
        if unknown := [channel for channel in named if channel not in CHANNELS]:
            raise InputError(f"unknown channel {unknown[0]!r}: use {', '.join(CHANNELS)} or None")
        if len(set(named)) < len(named) or not {"x", "y"} <= set(named):
            raise InputError("channels must include x and y, and name nothing twice")
        if ("cos" in named) != ("sin" in named) or ("vx" in named) != ("vy" in named):
            raise InputError("cos and sin come as a pair, and so do vx and vy")
        if self.frame not in ("scene", "ego"):
            raise InputError(f"the frame is 'scene' or 'ego', not {self.frame!r}")
        if not 0 < self.dt < torch.inf or not bool((torch.as_tensor(self.std) != 0).all()):
            raise InputError("dt must be positive, and std must not be 0")

    @property
    def complete(self) -> bool:
        """Whether plans state their headings and speeds, which otherwise come from their positions."""
        return not {"heading", "cos"}.isdisjoint(self.channels) and not {"speed", "vx"}.isdisjoint(self.channels)

    def decode(self, plans: Tensor, origin: Tensor) -> Tensor:
        """(B, T, channels) as float64 (B, T, 4) box centres, seen from the (B, 3) poses of their egos."""
        mean, std = self._scaling(plans)
        if self.frame == "scene" and plans.is_floating_point():
            reach = float((origin[:, :2] - mean.expand(plans.shape)[:, 0, self._position]).abs().max())
            if reach * torch.finfo(plans.dtype).eps / 2 > COARSEST:
                raise InputError(f"{plans.dtype} is too coarse for coordinates of {reach:,.0f} m; use torch.float64")
        given = dict(zip(self.channels, (plans.double() * std + mean).unbind(-1), strict=True))
        if "cos" in given:
            given.setdefault("heading", _angle(given["cos"], given["sin"], 0.0))
        if "vx" in given:
            given.setdefault("speed", torch.stack([given["vx"], given["vy"]], -1).norm(dim=-1))
        states = torch.stack([given.get(name, torch.zeros_like(given["x"])) for name in CHANNELS[:4]], -1)
        if self.frame == "scene":
            states = to_local(states, origin[:, None]) + states.new_tensor([self.rear_axle, 0, 0, 0])
        return self._centre(self._filled(states))

    def encode(self, local: Tensor, origin: Tensor, like: Tensor) -> Tensor:
        """The inverse of `decode`. The dtype, and the channels to leave alone, come from `like`."""
        states = self._axle(local)
        if self.frame == "scene":
            states = to_world(states - states.new_tensor([self.rear_axle, 0, 0, 0]), origin[:, None])
        x, y, heading, speed = states.unbind(-1)
        cos, sin = heading.cos(), heading.sin()
        values = dict(zip(CHANNELS, (x, y, heading, speed, cos, sin, speed * cos, speed * sin), strict=True))
        mean, std = self._scaling(like)
        plans = (torch.stack([values[name or "x"] for name in self.channels], -1) - mean) / std
        untouched = torch.tensor([name is None for name in self.channels], device=like.device)
        return torch.where(untouched, like, plans.to(like.dtype))

    def seen(self, local: Tensor) -> Tensor:
        """What (..., T, 4) plans become on their way through this layout."""
        return local if self.complete else self._centre(self._filled(self._axle(local)))

    @property
    def _position(self) -> list[int]:
        return [self.channels.index("x"), self.channels.index("y")]

    def _scaling(self, plans: Tensor) -> tuple[Tensor, Tensor]:
        mean, std = (torch.as_tensor(v, dtype=torch.float64, device=plans.device) for v in (self.mean, self.std))
        return mean, std

    def _centre(self, states: Tensor) -> Tensor:
        return _shifted(states, self.rear_axle)

    def _axle(self, states: Tensor) -> Tensor:
        return _shifted(states, -self.rear_axle)

    def _filled(self, states: Tensor) -> Tensor:
        """States of the planned point, which starts at the origin, with what the layout lacks read from positions."""
        x, y, heading, speed = states.unbind(-1)
        if not self.complete:
            steps = states[..., :2].diff(dim=-2, prepend=torch.zeros_like(states[..., :1, :2])) / self.dt
            pace = steps.norm(dim=-1)
            if {"heading", "cos"}.isdisjoint(self.channels):
                rows = torch.arange(pace.shape[-1], device=pace.device)
                last_moved = torch.where(pace > MOVING, rows, 0).cummax(-1).values
                heading = _at_rows(unwrap(_angle(steps[..., 0], steps[..., 1], MOVING).gather(-1, last_moved)))
            if {"speed", "vx"}.isdisjoint(self.channels):
                speed = _at_rows(pace).clamp(min=0)
        return torch.stack([x, y, unwrap(heading), speed], -1)


def _shifted(states: Tensor, forward: float) -> Tensor:
    """Move along the heading, keeping the point that was at the origin at t = 0 there."""
    if not forward:
        return states
    x, y, heading, speed = states.unbind(-1)
    return torch.stack([x + forward * (heading.cos() - 1), y + forward * heading.sin(), heading, speed], -1)


def _angle(x: Tensor, y: Tensor, shortest: float) -> Tensor:
    """atan2, but 0 and with a finite gradient where the vector is too short to have a direction."""
    long = x.square() + y.square() > shortest**2
    return torch.atan2(torch.where(long, y, 0), torch.where(long, x, 1))


def _at_rows(between: Tensor) -> Tensor:
    """From the values over each step to the values at the steps' ends."""
    beyond = 2 * between[..., -1:] - between[..., -2:][..., :1]
    return (between + torch.cat([between[..., 1:], beyond], -1)) / 2
