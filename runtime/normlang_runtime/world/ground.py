"""The ground and the sky. Everything here is in the ego's frame at t = 0.

The patches of shade, the dashes and the hills stand still while the ego moves, but are laid out from its present pose.
They are the same in every scene, and a small model has only to learn how they look from elsewhere.
"""

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch.nn.functional import grid_sample

from normlang.scene.scene import Lane, Scene
from normlang_runtime.world.lens import Floats, Lens, rotate

GRASS, ASPHALT, PAINT, HAZE, SKY, HILLS = np.array(
    [(84, 132, 66), (104, 104, 112), (240, 240, 228), (150, 170, 164), (176, 208, 240), (74, 104, 122)], np.float32
)[:, :, None, None]
WAVES = np.array([(0.2, -0.2, 0.4), (0.4, 0, 2.0), (0.2, 0.6, 4.1), (0.4, -0.6, 1.1), (0.8, 0.4, 5.2)], np.float32)
"""The shade is a sum of plane waves: radians per metre along x and along y, and a phase."""
CLEAR, UNSEEN = 30.0, 75.0
"""Haze starts and hides the ground at these distances, in metres."""
CELL = 0.2
LINE_WIDTH, DASH_PERIOD = 0.4, 5 * np.pi
_ROAD, _LINE = 127, 254


def draw_ground(scene: Scene, poses: Floats, lens: Lens) -> Floats:
    """The rows below the horizon from each of `poses` (F, 3), as (F, 3, rows, columns) in [0, 255]."""
    rows = np.arange(lens.horizon, lens.rows, dtype=np.float32)[:, None] + 0.5
    ahead = np.minimum(lens.ground_ahead(rows), UNSEEN)
    x, y, heading = poses.astype(np.float32).T[:, :, None, None]
    dx, dy = rotate(ahead, ahead * lens.slopes(), heading)
    x, y = x + dx, y + dy

    surface = _surface(scene, x, y)[:, None]
    road, paint = np.minimum(surface, 1), np.maximum(surface - 1, 0)
    colour: Floats = GRASS + road * (ASPHALT - GRASS)
    colour *= _shade(x, y, row_depth=ahead**2 / (lens.focal * lens.height))[:, None]
    colour += paint * (PAINT - colour)
    colour += np.clip((ahead - CLEAR) / (UNSEEN - CLEAR), 0, 1) * (HAZE - colour)
    return colour


def draw_sky(poses: Floats, lens: Lens) -> Floats:
    """The rows above the horizon. The hills are far away, so they show turning and nothing else."""
    bearing = poses[:, 2:].astype(np.float32) + np.arctan(lens.slopes())
    ridge = lens.horizon * (0.35 + 0.16 * np.sin(4 * bearing + 1) + 0.1 * np.sin(8 * bearing + 4))
    elevation = lens.horizon - np.arange(lens.horizon, dtype=np.float32)[:, None] - 0.5
    hill = np.clip((ridge[:, None, None] - elevation) / 3 + 0.5, 0, 1)
    return np.asarray(SKY + hill * (HILLS - SKY))


def _shade(x: Floats, y: Floats, row_depth: Floats) -> Floats:
    """Brightness about 1. A wave fades where one row of pixels spans too much of it."""
    shade = np.ones_like(x)
    for along, across, phase in WAVES:
        shade += 0.13 * np.exp(-((along * row_depth) ** 2) / 4) * np.sin(along * x + across * y + phase)
    return shade


def _surface(scene: Scene, x: Floats, y: Floats) -> Floats:
    """0 on grass, 1 on the road and 2 on its markings. A scene with no map is paved all over."""
    if not scene.lanes and not scene.road:
        return np.ones_like(x)
    corner = np.floor([x.min(), y.min()]) - 2
    size = np.ceil([x.max(), y.max()]) + 2 - corner
    plan_view = torch.from_numpy(np.array(_PlanView(scene, corner, size).paint().reduce(2))).float() / _ROAD
    (left, low), (width, depth) = corner.tolist(), size.tolist()
    grid = torch.from_numpy(np.stack([(x - left) * (2 / width) - 1, (y - low) * (2 / depth) - 1], axis=-1))
    return grid_sample(plan_view[None, None], grid.flatten(0, 1)[None], align_corners=False).view(x.shape).numpy()


class _PlanView:
    """The map from above, over the rectangle of `size` metres from `corner`."""

    def __init__(self, scene: Scene, corner: Floats, size: Floats) -> None:
        self.scene, self.corner, self.size = scene, corner, size
        self.image = Image.new("L", (round(size[0] / CELL), round(size[1] / CELL)))
        self.pen = ImageDraw.Draw(self.image)

    def paint(self) -> Image.Image:
        """Lanes are paved over a wider band of paint, so solid lines are left only where no lane crosses them."""
        lanes = [(lane, *self._course(lane)) for lane in self.scene.lanes]
        for polygon in self.scene.road:
            self._fill(self._local(polygon), _ROAD)
        for extra, value in ((LINE_WIDTH, _LINE), (0.0, _ROAD)):
            for _, centre, normal, half in lanes:
                self._band(centre, normal * (half + extra), value)
        for lane, centre, normal, half in lanes:
            if lane.left is not None:
                self._dashes(centre + normal * half)
        return self.image

    def _local(self, points: Floats) -> Floats:
        ego = self.scene.ego
        return np.stack(rotate(points[:, 0] - ego.x, points[:, 1] - ego.y, -ego.heading), axis=-1)

    def _course(self, lane: Lane) -> tuple[Floats, Floats, Floats]:
        """The centreline (K, 2), its unit normals to the left (K, 2) and half its width (K, 1)."""
        centre = self._local(lane.centerline)
        tangent = np.concatenate([centre[1:], centre[-1:]]) - np.concatenate([centre[:1], centre[:-1]])
        normal = tangent[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*tangent.T), 1e-9)[:, None]
        return centre, normal, lane.width[:, None] / 2

    def _band(self, centre: Floats, half: Floats, value: int) -> None:
        self._fill(np.concatenate([centre + half, (centre - half)[::-1]]), value)

    def _fill(self, polygon: Floats, value: int) -> None:
        self.pen.polygon(self._cells(polygon), fill=value)

    def _dashes(self, line: Floats) -> None:
        along = np.concatenate([[0], np.hypot(*np.diff(line, axis=0).T).cumsum()])
        marks = np.append(np.arange(0, along[-1], 0.5), along[-1])
        points = np.stack([np.interp(marks, along, line[:, 0]), np.interp(marks, along, line[:, 1])], axis=-1)
        inside = ((points > self.corner) & (points < self.corner + self.size)).all(axis=1)
        painted = inside & (np.hypot(*points.T) % DASH_PERIOD > DASH_PERIOD / 2)
        for start, end in np.flatnonzero(np.diff(painted, prepend=False, append=False)).reshape(-1, 2):
            dash = np.concatenate([points[start:end:4], points[end - 1 : end]])
            self.pen.line(self._cells(dash), fill=_LINE, width=round(LINE_WIDTH / CELL))

    def _cells(self, points: Floats) -> list[float]:
        cells: list[float] = ((points - self.corner) / CELL).ravel().tolist()
        return cells
