"""Road users, drawn as upright boxes by casting a few rays along the ground for each column of pixels."""

from collections.abc import Sequence

import numpy as np

from normlang.scene.scene import Agent
from normlang_runtime.world.ground import UNSEEN
from normlang_runtime.world.lens import Floats, Lens, rotate

_VEHICLE = [(244, 84, 66), (40, 36, 52), (214, 36, 32), (24, 24, 26)]
_PERSON = [(255, 224, 60), (240, 190, 150), (250, 204, 30), (40, 44, 90)]
_THING = [(255, 170, 60), (240, 130, 20), (240, 130, 20), (24, 24, 26)]
LOOKS = {
    "car": (1.6, _VEHICLE),
    "truck": (2.6, _VEHICLE),
    "bus": (2.6, _VEHICLE),
    "motorcycle": (1.6, _VEHICLE),
    "cyclist": (1.8, _PERSON),
    "pedestrian": (1.8, _PERSON),
    "static": (1.0, _THING),
}
"""Height in metres, and the colours of the top and of three bands down the side."""
BAND_EDGES = np.array([1.0, 0.68, 0.2, 0.0], np.float32)
RAYS = 4
NEAREST = 1.0
FADING = (1.5, 4.5, UNSEEN - 15, UNSEEN), (0, 1, 1, 0)
"""Opacity by distance: a box fades into the haze, and fades as the camera drives through it."""


def draw_boxes(frames: Floats, agents: Sequence[Agent], poses: Floats, lens: Lens) -> None:
    """Paint on `frames` (F, 3, rows, columns). `poses` (F, agents, 3) are in each camera's frame, NaN when absent."""
    sizes = np.array([(agent.length, agent.width) for agent in agents], np.float32)
    heights = np.array([LOOKS[agent.kind][0] for agent in agents], np.float32)
    colours = np.array([LOOKS[agent.kind][1] for agent in agents], np.float32)
    distance = np.hypot(poses[..., 0], poses[..., 1])
    in_sight = (distance < UNSEEN) & (poses[..., 0] > -sizes[:, 0] / 2)
    nearest_first = np.argsort(np.where(in_sight, distance, np.inf), axis=1)

    for rank in reversed(range(in_sight.sum(axis=1).max())):
        frame = np.flatnonzero(in_sight.sum(axis=1) > rank)
        agent = nearest_first[frame, rank]
        cover, near, far = _cast(poses[frame, agent].astype(np.float32), sizes[agent], lens)
        hit, column = np.nonzero(cover)
        frame, agent = frame[hit], agent[hit]
        opacity = cover[hit, column] * np.interp(distance[frame, agent], *FADING).astype(np.float32)
        bands = _bands(near[hit, column], far[hit, column], heights[agent], lens) * opacity[:, None, None]
        behind = frames[frame, :, :, column] * (1 - bands.sum(axis=1, keepdims=True))
        frames[frame, :, :, column] = behind + colours[agent].transpose(0, 2, 1) @ bands


def _cast(poses: Floats, sizes: Floats, lens: Lens) -> tuple[Floats, Floats, Floats]:
    """For N boxes: the share of each column's rays that hit, and how far ahead they enter and leave, (N, columns)."""
    x, y, heading = poses.T[:, :, None]
    origin = np.stack(rotate(-x, -y, -heading))
    direction = np.stack(rotate(np.ones_like(x), lens.slopes(RAYS), -heading)) + 1e-9
    half = sizes.T[:, :, None] / 2
    one_side, other_side = (-half - origin) / direction, (half - origin) / direction
    near = np.maximum(np.minimum(one_side, other_side).max(axis=0), NEAREST)
    far = np.maximum(one_side, other_side).min(axis=0)
    hits = (far > near).astype(np.float32)
    count, near, far = np.stack([hits, near * hits, far * hits]).reshape(3, len(poses), -1, RAYS) @ np.ones(RAYS, "f")
    return count / RAYS, near / np.maximum(count, 1), far / np.maximum(count, 1)


def _bands(near: Floats, far: Floats, heights: Floats, lens: Lens) -> Floats:
    """How much of each row the top and the three bands cover, (N, 4, rows), for N columns."""
    edges = np.column_stack([lens.row_of(far, heights), lens.row_of(near[:, None], heights[:, None] * BAND_EDGES)])
    return np.diff(np.clip(edges[:, :, None] - np.arange(lens.rows, dtype=np.float32), 0, 1), axis=1)
