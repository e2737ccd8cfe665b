"""Motion read from pixels alone. Videos are uint8 (F, H, W, 3); nothing here knows a plan, a map or the renderer."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from normlang_runtime.world.lens import Floats, Lens, rotate

Video = NDArray[np.uint8]

FASTEST, SHARPEST = 45.0, 1.2
"""The search covers speeds up to this many m/s, and turns up to this many rad/s."""
FARTHEST = 25.0
"""Metres. Ground beyond this hardly moves in the picture."""
OUTLIER = 12.0
"""Grey levels. A pixel that differs by much more, as on a moving car, stops counting."""


def optical_flow(video: Video) -> Floats:
    """The mean length of OpenCV's DIS flow between neighbouring frames, (F - 1,), in pixels."""
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    dis.setFinestScale(0)
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in video]
    return np.array([np.linalg.norm(dis.calc(a, b, None), axis=-1).mean() for a, b in pairwise(greys)])


def odometry(video: Video, times: Floats, lens: Lens) -> Floats:
    """The distance (m) and the turn (rad, to the left) between neighbouring frames, (F - 1, 2).

    The camera is taken to move on an arc over flat ground. Each pair of frames gives the arc that best lays the later
    frame over the earlier one: first from a coarse grid of all arcs, then from ever finer grids around the best.
    """
    coarse, fine = _Pixels.spread(lens, across=24), _Pixels.spread(lens, across=60)
    greys = [cv2.GaussianBlur(frame.mean(axis=-1, dtype=np.float32), (0, 0), lens.columns / 120) for frame in video]
    arcs = []
    for (before, after), seconds in zip(pairwise(greys), np.diff(times), strict=True):
        spacing = np.array([1.5, 0.06]) * seconds
        grid = _grid(np.arange(-1, FASTEST / 1.5), np.arange(-SHARPEST / 0.06, SHARPEST / 0.06 + 1)) * spacing
        arc = coarse.best(grid, before, after)
        for _ in range(5):
            spacing /= 2
            arc = fine.best(arc + _grid(np.arange(-2, 3), np.arange(-2, 3)) * spacing, before, after)
        arcs.append(arc)
    return np.array(arcs)


def dead_reckon(arcs: Floats) -> Floats:
    """(..., N, 2) distances and turns -> (..., N, 3) x, y and heading after each, starting from the origin."""
    distance, turn = arcs[..., 0], arcs[..., 1]
    heading = turn.cumsum(axis=-1)
    x, y = (np.cumsum(distance * part(heading - turn / 2), axis=-1) for part in (np.cos, np.sin))
    return np.stack([x, y, heading], axis=-1)


@dataclass(frozen=True)
class _Pixels:
    """Some pixels of the near ground, and some just above the horizon, which count as infinitely far."""

    lens: Lens
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]

    @classmethod
    def spread(cls, lens: Lens, across: int) -> "_Pixels":
        step = max(lens.columns // across, 1)
        rows = np.arange(lens.rows)[:: (step + 1) // 2]
        below = (rows + 0.5 - lens.horizon) / lens.focal
        rows = rows[(below > lens.height / FARTHEST) | ((below < -0.02) & (below > -0.12))]
        return cls(lens, *_grid(rows, np.arange(step // 2, lens.columns, step)).T.astype(np.intp))

    def best(self, arcs: Floats, before: Floats, after: Floats) -> Floats:
        """The one of `arcs` (N, 2) under which these pixels of `after` look most as they did in `before`."""
        lens = self.lens
        distance, turn = arcs.astype(np.float32).T[:, :, None]
        below = (self.rows + 0.5 - lens.horizon).astype(np.float32)
        moved = distance * np.maximum(below, 0) / (lens.focal * lens.height)  # as a share of the pixel's depth
        ahead, left = rotate(np.ones_like(below), lens.slopes()[self.columns], turn)
        ahead, left = ahead + moved * np.cos(turn / 2), left + moved * np.sin(turn / 2)
        column, row = lens.column_of(ahead, left) - 0.5, lens.horizon + below / ahead - 0.5
        earlier = cv2.remap(before, column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        squares = (earlier - after[self.rows, self.columns]) ** 2
        visible = (column > -1) & (column < lens.columns)
        cost = (squares / (squares + OUTLIER**2) * visible).sum(axis=1) / np.maximum(visible.sum(axis=1), 1)
        return np.asarray(arcs[np.argmin(cost + 1e-5 * np.abs(arcs).sum(axis=1))])  # a blank video stands still


def _grid(first: NDArray[np.number], second: NDArray[np.number]) -> Floats:
    return np.stack(np.meshgrid(first, second), axis=-1).reshape(-1, 2).astype(float)
