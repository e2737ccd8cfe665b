"""One polyline in numpy, for work that depends on the scene alone. `curves` measures plans against many at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

BEND_REACH = 5.0
"""A polyline's heading turns gradually, over at most this many metres on either side of a vertex."""


@dataclass(frozen=True, eq=False)
class Polyline:
    """It goes on straight beyond both ends. A station is a distance along it from its first point."""

    points: Array
    """(K, 2), with K >= 2 and no point repeated."""

    @cached_property
    def stations(self) -> Array:
        """(K,) of the points."""
        return np.concatenate([[0.0], np.hypot(*np.diff(self.points, axis=0).T).cumsum()])

    @cached_property
    def directions(self) -> Array:
        """(K - 1, 2) unit vectors along the segments."""
        return np.diff(self.points, axis=0) / np.diff(self.stations)[:, None]

    @cached_property
    def headings(self) -> Array:
        """(K - 1,) of the segments, unwrapped."""
        return np.unwrap(np.arctan2(self.directions[:, 1], self.directions[:, 0]))

    @property
    def length(self) -> float:
        return float(self.stations[-1])

    def at(self, stations: ArrayLike, offset: ArrayLike = 0.0) -> Array:
        """(..., 3) x, y and heading at (...) stations, `offset` metres to the left."""
        stations = np.asarray(stations, dtype=float)
        segment = np.clip(np.searchsorted(self.stations, stations, side="right") - 1, 0, len(self.headings) - 1)
        centre = self.points[segment] + (stations - self.stations[segment])[..., None] * self.directions[segment]
        heading = np.interp(stations, *self._bends)
        left = np.asarray(offset, dtype=float)
        x, y = centre[..., 0] - left * np.sin(heading), centre[..., 1] + left * np.cos(heading)
        return np.stack(np.broadcast_arrays(x, y, heading), -1)

    def project(self, points: ArrayLike) -> tuple[Array, Array]:
        """The station and the leftward offset of (..., 2) points, each against its nearest segment."""
        relative = np.asarray(points, dtype=float)[..., None, :] - self.points[:-1]
        along = (relative * self.directions).sum(-1)
        across = relative[..., 1] * self.directions[:, 0] - relative[..., 0] * self.directions[:, 1]
        beyond = along - np.clip(along, 0, np.diff(self.stations))
        nearest = np.hypot(beyond, across).argmin(-1)[..., None]
        station = np.take_along_axis(along + self.stations[:-1], nearest, -1)
        return station[..., 0], np.take_along_axis(across, nearest, -1)[..., 0]

    def outline(self, widths: Array) -> Array:
        """(2K, 2) polygon of a strip around the line, `widths` (K,) wide."""
        headings = np.concatenate([self.headings[:1], self.headings, self.headings[-1:]])
        middle = (headings[:-1] + headings[1:]) / 2
        reach = widths / 2 / np.maximum(np.cos(np.diff(headings) / 2), 0.5)
        left = reach[:, None] * np.stack([-np.sin(middle), np.cos(middle)], -1)
        return np.concatenate([self.points - left, (self.points + left)[::-1]])

    @cached_property
    def _bends(self) -> tuple[Array, Array]:
        """Knots of the heading as a piecewise linear function of the station."""
        reach = np.minimum(np.diff(self.stations) / 2, BEND_REACH)
        corners = np.concatenate([self.headings[:1], (self.headings[:-1] + self.headings[1:]) / 2])
        stations = np.stack([self.stations[:-1], self.stations[:-1] + reach, self.stations[1:] - reach], -1)
        return stations.ravel(), np.stack([corners, self.headings, self.headings], -1).ravel()


def distinct(points: Array, spacing: float = 1e-6) -> NDArray[np.bool_]:
    """Which of (K, 2) points are further than `spacing` from the one before."""
    return np.concatenate([[True], np.hypot(*np.diff(points, axis=0).T) > spacing])


def seen_from(points: Array, origin: Array) -> Array:
    """(K, 2) points in the frame of an origin's x, y and heading."""
    cos, sin = np.cos(origin[2]), np.sin(origin[2])
    return np.asarray((points - origin[:2]) @ np.array([[cos, -sin], [sin, cos]]))
