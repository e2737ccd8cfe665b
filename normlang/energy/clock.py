"""The time axis that every signal shares."""

import math
from dataclasses import dataclass

import numpy as np

from normlang.analysis.rules import Node
from normlang.motion.polyline import Array

_SLACK = 1e-4
"""A window's bound within this share of a step of a sample is on it."""
_FOREVER = 1 << 30


@dataclass(frozen=True)
class Clock:
    """`now` samples of history, then t = 0, then the plan's `horizon` rows."""

    dt: float
    horizon: int
    now: int = 0

    @property
    def length(self) -> int:
        return self.now + 1 + self.horizon

    @property
    def times(self) -> Array:
        return np.arange(-self.now, self.horizon + 1, dtype=float) * self.dt

    def steps(self, seconds: float) -> int:
        """How many whole steps fit in a span of time."""
        return math.floor(min(seconds / self.dt + _SLACK, _FOREVER))

    def window(self, operator: Node) -> tuple[int, int]:
        """The first and last step in a temporal operator's window. Bounds between samples round inwards."""
        start, end = operator.window
        return math.ceil(min(start / self.dt - _SLACK, _FOREVER)), self.steps(end)

    def ahead_of(self, samples: range, operator: Node) -> range:
        """The plan's rows that a future operator looks at from any of the given samples."""
        first, last = self.window(operator)
        if first > last:
            return range(0)
        return range(max(samples.start + first, self.now + 1), min(samples.stop + last, self.length))
