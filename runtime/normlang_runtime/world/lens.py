"""A level pinhole camera above flat ground. The renderer draws with it and the probe measures with it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Lens:
    """Pixel (row, column) covers [row, row + 1) x [column, column + 1). Ahead and left are in metres."""

    rows: int
    columns: int
    focal: float
    """In pixels."""
    horizon: float
    """The row where the ground would end."""
    height: float
    """Metres above the ground."""

    @classmethod
    def rendered(cls, rows: int, columns: int) -> "Lens":
        """The renderer's camera: 71° wide, 3 m above the ego's centre, so that it sees ground over the car ahead."""
        return cls(rows, columns, focal=0.7 * columns, horizon=rows // 4, height=3.0)

    def slopes(self, rays: int = 1) -> Floats:
        """Metres to the left for each metre ahead, along `rays` evenly spread rays in each column."""
        return (self.columns / 2 - (np.arange(self.columns * rays, dtype=np.float32) + 0.5) / rays) / self.focal

    def ground_ahead(self, rows: Floats) -> Floats:
        """How far ahead the ground is that shows at `rows`, which lie below the horizon."""
        return self.focal * self.height / (rows - self.horizon)

    def row_of(self, ahead: Floats, above_ground: Floats | float = 0.0) -> Floats:
        return self.horizon + self.focal * (self.height - above_ground) / ahead

    def column_of(self, ahead: Floats, left: Floats) -> Floats:
        return self.columns / 2 - self.focal * left / ahead


def rotate(x: Floats, y: Floats, angle: Floats | float) -> tuple[Floats, Floats]:
    cos, sin = np.cos(angle), np.sin(angle)
    return x * cos - y * sin, x * sin + y * cos


def relative_to(poses: Floats, origin: Floats) -> Floats:
    """`poses` (..., 3) of x, y, heading in the frame of the pose `origin` (..., 3)."""
    offset = poses - origin
    return np.stack([*rotate(offset[..., 0], offset[..., 1], -origin[..., 2]), offset[..., 2]], axis=-1)
