"""Rows of (t, x, y, heading, speed), read at other times."""

import numpy as np
from numpy.typing import NDArray

from normlang.scene.scene import Track

TICK = 1e-6
"""Times closer than this, in seconds, are the same time."""


def resample(track: Track, times: NDArray[np.float64]) -> Track:
    """The track at `times`: linear between rows, turning the short way round, and constant beyond its ends."""
    t, x, y, heading, speed = track.T
    return np.column_stack([times, *(np.interp(times, t, column) for column in (x, y, np.unwrap(heading), speed))])


def steps(span: float, dt: float) -> NDArray[np.float64]:
    """The multiples of `dt` in (0, span]."""
    return np.round(dt * np.arange(1, int((span + TICK) / dt) + 1, dtype=np.float64), 9)
