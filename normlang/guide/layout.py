"""How a planner lays out its plans."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from normlang.errors import InputError

CHANNELS = ("x", "y", "heading", "speed", "cos", "sin", "vx", "vy")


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
        if not 0 < self.dt < math.inf or not math.isfinite(self.rear_axle):
            raise InputError("dt must be positive, and rear_axle finite")
        plain = {"channels": tuple(self.channels), "mean": self._scaling("mean"), "std": self._scaling("std")}
        for name, value in plain.items():  # so that two layouts can be compared
            object.__setattr__(self, name, value)

    def _scaling(self, name: str) -> object:
        values, count = torch.as_tensor(getattr(self, name), dtype=torch.float64), len(self.channels)
        if values.ndim > 2 or values.shape[-1:] not in ((), (1,), (count,)):
            raise InputError(f"{name} must be one number, ({count},) or (T, {count}), not {tuple(values.shape)}")
        if not values.isfinite().all() or (name == "std" and not values.all()):
            raise InputError("mean and std must be finite, and std must not be 0")
        return values.tolist()
