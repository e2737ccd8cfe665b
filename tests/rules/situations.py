"""Scenes with a plan through them, simple enough for margins to be worked out by hand.

The ego is 4.5 m by 2 m and starts at x = 0, so its front bumper is at 2.25 m. Lanes are 3.5 m wide. Plans last 4 s.
"""

import numpy as np
import torch

from normlang.scene.scene import Scene


def lanes(limit=None, oncoming=False):
    main = {"id": "main", "centerline": [[-100, 0], [400, 0]], "speed_limit": limit}
    if oncoming:
        return [main, {"centerline": [[400, 3.5], [-100, 3.5]]}]
    return [main | {"left": "left"}, {"id": "left", "centerline": [[-100, 3.5], [400, 3.5]], "right": "main"}]


def lead(gap, speed, **more):
    """A car in the ego's lane, `gap` from bumper to bumper."""
    return {"id": "lead", "x": gap + 4.5, "y": 0, "speed": speed} | more


def line(distance):
    """Across the lane, `distance` from the front bumper."""
    return [[distance + 2.25, -1.75], [distance + 2.25, 1.75]]


def zebra(distance):
    return {"polygon": line(distance) + line(distance + 4)[::-1]}


def walker(x, y):
    return {"kind": "pedestrian", "x": x, "y": y}


def drive(speed, *, accel=0, jerk=0, y=0, heading=0, yaw_rate=0, yaw_accel=0, rows=40, ego=(), **scene):
    """A scene, and the (1, rows, 4) plan with these derivatives, which stands once its speed reaches 0."""
    t = np.arange(rows * 100 + 1) / 1000
    speeds = np.maximum(speed + accel * t + jerk * t**2 / 2, 0)
    headings = heading + yaw_rate * t + yaw_accel * t**2 / 2
    velocity = speeds * np.exp(1j * headings)
    place = 1j * y + (velocity.cumsum() - (velocity + velocity[0]) / 2) / 1000
    plan = np.column_stack([place.real, place.imag, headings, speeds])[100::100]
    ego = {"y": y, "heading": heading, "speed": speed} | dict(ego)
    return Scene.from_dict({"ego": ego, "lanes": lanes()} | scene), torch.tensor(plan)[None]
