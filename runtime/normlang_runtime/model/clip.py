"""What a world model sees and predicts."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Protocol

from torch import Tensor

from normlang_runtime.settings import require, require_positive


@dataclass(frozen=True)
class ClipLayout:
    """The size of the frames in pixels, and the times of frames and plan steps in seconds from now."""

    height: int
    width: int
    past_times: tuple[float, ...]
    frame_times: tuple[float, ...]
    dt: float = 0.1
    horizon: int = 40

    def __post_init__(self) -> None:
        require_positive(self, "height", "width", "dt", "horizon")
        require(self.past_times and self.past_times[-1] <= 0, "past_times must end at or before 0")
        require(self.frame_times and self.frame_times[0] > 0, "frame_times must start after 0")
        require(all(a < b for a, b in pairwise(self.past_times + self.frame_times)), "the frames' times must rise")


class Clip(NamedTuple):
    """One training example."""

    past: Tensor
    """uint8 (P, H, W, 3), at the layout's `past_times`."""
    future: Tensor | None
    """uint8 (F, H, W, 3), at its `frame_times`. Without it, the clip trains the plan alone."""
    plan: Tensor
    """(horizon, 4): x, y, unwrapped heading and speed in the ego's frame at t = 0. Unknown steps are NaN."""
    speed: float
    """The ego's speed at t = 0."""
    natural: bool = True
    """False for a manoeuvre that the video must learn to follow, but that the model must not learn to plan."""


class Clips(Protocol):
    """A data set. The same index always gives the same clip."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Clip: ...
