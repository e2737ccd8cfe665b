"""The benchmark's own geometry: a line to measure along, and oriented boxes."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from normlang.scene.scene import Agent

Array = NDArray[np.float64]
_RUN_OUT = 300.0
_CORNERS = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) / 2


def as_complex(points: Array) -> NDArray[np.complex128]:
    return points[..., 0] + 1j * points[..., 1]


def as_points(numbers: NDArray[np.complex128]) -> Array:
    return np.stack([numbers.real, numbers.imag], -1)


class Line:
    """A polyline, continued straight past both ends, with distance `s` along it and `offset` to its left."""

    def __init__(self, points: Array) -> None:
        nodes = as_complex(points)
        nodes = nodes[np.r_[True, abs(np.diff(nodes)) > 1e-3]]
        first, last = np.sign(nodes[1] - nodes[0]), np.sign(nodes[-1] - nodes[-2])
        self._nodes = np.r_[nodes[0] - _RUN_OUT * first, nodes, nodes[-1] + _RUN_OUT * last]
        self._chords = np.diff(self._nodes)
        self._s = np.r_[0, abs(self._chords).cumsum()] - _RUN_OUT
        self._headings = np.unwrap(np.angle(self._chords))
        self._middles = (self._s[1:] + self._s[:-1]) / 2

    def heading(self, s: ArrayLike) -> Array:
        return np.asarray(np.interp(np.asarray(s), self._middles, self._headings))

    def pose(self, s: ArrayLike, offset: ArrayLike = 0.0) -> Array:
        """(..., 3) x, y and the line's heading."""
        heading = self.heading(s)
        point = np.interp(np.asarray(s), self._s, self._nodes) + 1j * np.asarray(offset) * np.exp(1j * heading)
        return np.stack(np.broadcast_arrays(point.real, point.imag, heading), -1)

    def locate(self, points: Array) -> tuple[Array, Array]:
        """`s` and `offset` of points (..., 2 or more)."""
        lengths = abs(self._chords)
        local = (as_complex(points)[..., None] - self._nodes[:-1]) * lengths / self._chords
        along = local.real.clip(0, lengths)
        nearest = abs(local - along).argmin(-1)[..., None]
        s = np.take_along_axis(self._s[:-1] + along, nearest, -1)
        return s[..., 0], np.take_along_axis(local.imag, nearest, -1)[..., 0]


def corners(poses: Array, length: float, width: float) -> Array:
    """(..., 4, 2) corners of boxes at poses (..., 3)."""
    local = _CORNERS.real * length + 1j * _CORNERS.imag * width
    return as_points(as_complex(poses)[..., None] + local * np.exp(1j * poses[..., 2:3]))


def separation(a: Array, a_size: tuple[float, float], b: Array, b_size: tuple[float, float]) -> Array:
    """The widest gap between two boxes along any of their four axes. Their distance is never less."""
    between = as_complex(b) - as_complex(a)
    cos, sin = abs(np.cos(b[..., 2] - a[..., 2])), abs(np.sin(b[..., 2] - a[..., 2]))
    gaps = []
    for pose, own, other in ((a, a_size, b_size), (b, b_size, a_size)):
        local = between * np.exp(-1j * pose[..., 2])
        gaps.append(abs(local.real) - (own[0] + other[0] * cos + other[1] * sin) / 2)
        gaps.append(abs(local.imag) - (own[1] + other[0] * sin + other[1] * cos) / 2)
    return np.asarray(np.max(gaps, 0))


def agent_poses(agent: Agent, times: Array) -> tuple[Array, NDArray[np.bool_]]:
    """The agent's poses (..., 3) at `times`, and whether it is present then."""
    t, x, y, heading, speed = agent.track.T
    if agent.steady:
        point = x[0] + 1j * y[0] + speed[0] * (times - t[0]) * np.exp(1j * heading[0])
        return np.stack([point.real, point.imag, np.full_like(times, heading[0])], -1), np.ones(times.shape, bool)
    poses = np.stack([np.interp(times, t, column) for column in (x, y, np.unwrap(heading))], -1)
    return poses, (times >= t[0] - 1e-9) & (times <= t[-1] + 1e-9)
