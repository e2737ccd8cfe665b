"""Rows of (t, x, y, heading, speed), read at other times."""

import numpy as np
from numpy.typing import NDArray

from normlang.scene.route import TIME_SLACK, track_at
from normlang.scene.scene import Track


def resample(track: Track, times: NDArray[np.float64]) -> Track:
    """The track at `times`, at constant velocity beyond its ends."""
    return np.column_stack([times, track_at(track, times)])


def steps(span: float, dt: float) -> NDArray[np.float64]:
    """The multiples of `dt` in (0, span]."""
    return np.round(dt * np.arange(1, int((span + TIME_SLACK) / dt) + 1, dtype=np.float64), 9)
