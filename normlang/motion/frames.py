"""Moving states between the scene's frame and a local one.

A state is (x, y, heading, speed) and an origin is (x, y, heading). Results have the wider dtype of the two, so a
float64 origin keeps UTM coordinates exact.
"""

import math
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Angle = TypeVar("Angle", float, Tensor, NDArray[np.float64])


def wrap(angle: Angle) -> Angle:
    """The same angle, in [-pi, pi)."""
    return (angle + math.pi) % math.tau - math.pi


def unwrap(angles: Tensor) -> Tensor:
    """Remove whole turns between neighbours on the last axis."""
    steps = angles.detach().diff(prepend=angles.detach()[..., :1])
    return angles - math.tau * (steps / math.tau).round().cumsum(-1)


def to_local(states: Tensor, origin: Tensor) -> Tensor:
    """(..., 4) states as seen from a (..., 3) origin that broadcasts against them. Headings are not wrapped."""
    x, y, heading, speed = states.to(torch.promote_types(states.dtype, origin.dtype)).unbind(-1)
    x0, y0, heading0 = origin.unbind(-1)
    cos, sin = heading0.cos(), heading0.sin()
    x, y = x - x0, y - y0
    return torch.stack(torch.broadcast_tensors(cos * x + sin * y, cos * y - sin * x, heading - heading0, speed), -1)


def to_world(states: Tensor, origin: Tensor) -> Tensor:
    """The inverse of `to_local`."""
    x, y, heading, speed = states.to(torch.promote_types(states.dtype, origin.dtype)).unbind(-1)
    x0, y0, heading0 = origin.unbind(-1)
    cos, sin = heading0.cos(), heading0.sin()
    moved = x0 + (cos * x - sin * y), y0 + (sin * x + cos * y), heading + heading0, speed
    return torch.stack(torch.broadcast_tensors(*moved), -1)


def coast(states: Tensor, seconds: Tensor | float) -> Tensor:
    """(..., 4) states after keeping their velocity for (...) seconds, which may be negative."""
    x, y, heading, speed = states.unbind(-1)
    moved = x + speed * seconds * heading.cos(), y + speed * seconds * heading.sin(), heading, speed
    return torch.stack(torch.broadcast_tensors(*moved), -1)
