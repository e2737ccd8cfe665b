"""Rows of (t, x, y, heading, speed), read at other times."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from normlang.motion.polyline import Array
from normlang.scene.scene import Agent, Track

TIME_SLACK = 1e-6
"""Times this close, in seconds, are the same moment."""


def track_at(track: Track, times: Array) -> Array:
    """(T, 4) states: linear between rows, turning the short way, and at constant velocity beyond the ends."""
    known, x, y, heading, speed = track.T
    turns = np.round(np.diff(heading, prepend=heading[0]) / (2 * np.pi)).cumsum()
    x, y, heading, speed = (np.interp(times, known, column) for column in (x, y, heading - 2 * np.pi * turns, speed))
    coasted = speed * (times - np.minimum(np.maximum(times, known[0]), known[-1]))
    return np.stack([x + coasted * np.cos(heading), y + coasted * np.sin(heading), heading, speed], -1)


def states_at(agent: Agent, times: ArrayLike) -> tuple[Array, NDArray[np.bool_]]:
    """An agent's (T, 4) states, and (T,) whether it is present. The states are finite even while it is absent."""
    times = np.asarray(times, dtype=float)
    first, last = (-np.inf, np.inf) if agent.steady else agent.track[[0, -1], 0]
    return track_at(agent.track, times), (first - TIME_SLACK <= times) & (times <= last + TIME_SLACK)


def resample(track: Track, times: Array) -> Track:
    """The track at `times`, at constant velocity beyond its ends."""
    return np.column_stack([times, track_at(track, times)])


def steps(span: float, dt: float) -> Array:
    """The multiples of `dt` in (0, span]."""
    return np.round(dt * np.arange(1, int((span + TIME_SLACK) / dt) + 1, dtype=np.float64), 9)
