"""Seeded scenes, plans and rules to time."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from normlang import Scene
from normlang.motion.frames import to_local, to_world
from normlang.scene.plans import recorded_plan
from normlang.scene.tracks import states_at

_SCENARIO = "0a1e6f0a-1817-4a98-b02e-db8c9327d151"
_BLOCK = 100.0


class NoDataError(Exception):
    """The recorded data, which is not part of the project, is absent."""


def recordings() -> Path:
    folder = Path(os.environ.get("NORMLANG_SHARED", "../shared")) / "data" / "av2_forecasting"
    if not folder.is_dir():
        raise NoDataError(f"no data at {folder}; set NORMLANG_SHARED")
    return folder


def real_scene(agents: int = 32) -> Scene:
    """An Argoverse 2 scenario with its map, and the agents that come nearest to the ego's recorded drive."""
    scene = Scene.load(recordings() / _SCENARIO)
    (plan,), dt = recorded_plan(scene)

    def distance(index: int) -> float:
        states, present = states_at(scene.agents[index], dt * np.arange(1, len(plan) + 1))
        return float(np.hypot(*(states - plan)[present, :2].T).min(initial=math.inf))

    nearest = sorted(range(len(scene.agents)), key=distance)[:agents]
    assert len(nearest) == agents
    return replace(scene, agents=tuple(scene.agents[index] for index in nearest))


def plans_in(scene: Scene, count: int, rows: int = 40) -> Tensor:
    """(count, rows, 4) plans in the scene's frame that speed up, slow down and drift aside, as a planner's do."""
    generator, t = torch.Generator().manual_seed(0), torch.linspace(0.1, 0.1 * rows, rows, dtype=torch.float64)
    accel, drift = torch.randn(2, count, 1, dtype=torch.float64, generator=generator)
    speed = (scene.ego.speed + (1 + accel) * t.clamp_max(4)).clamp_min(0)
    heading = 0.08 * drift * torch.sin(t * math.pi / 2)
    x, y = ((0.1 * speed * part).cumsum(-1) for part in (heading.cos(), heading.sin()))
    return to_world(torch.stack([x, y, heading, speed], -1), origin_of(scene))


def origin_of(scene: Scene) -> Tensor:
    return torch.tensor([scene.ego.x, scene.ego.y, scene.ego.heading], dtype=torch.float64)


def around_ego(scene: Scene, states: Any) -> Tensor:
    return to_local(torch.as_tensor(states), origin_of(scene))


def town(agents: int, blocks: int) -> dict[str, Any]:
    """A scene file's content: a grid of two-way streets, `blocks` on a side, with the ego behind a stopped car.

    The other agents drive on the street beside the ego's and on the ego's own, the other way, about 12 m apart.
    """
    lanes = []
    for street, block in np.ndindex(blocks + 1, blocks):
        for turn, way in ((1, 1), (1, -1), (1j, 1), (1j, -1)):
            along = _BLOCK * (block + np.linspace(0, 1, 11)[::way])
            points = turn * (along + 1j * (_BLOCK * street * (turn**2).real - 1.75 * way))
            name = f"{'x' if turn == 1 else 'y'}{way:+}/{street}/"
            lanes.append({
                "id": f"{name}{block}",
                "centerline": np.column_stack([points.real, points.imag]).round(3).tolist(),
                "width": 3.5,
                "speed_limit": 13.9,
                "next": [f"{name}{block + way}"] if 0 <= block + way < blocks else [],
            })  # fmt: skip
    stopped = {"id": "stopped", "kind": "car", "x": 45, "y": -1.75, "heading": 0, "speed": 0}
    others = [
        {"id": str(k), "kind": "car", "x": 6 * k, "y": 1.75 + _BLOCK * (k % 2), "heading": math.pi, "speed": 8}
        for k in range(agents - 1)
    ]
    return {"ego": {"x": 10, "y": -1.75, "heading": 0, "speed": 12}, "lanes": lanes, "agents": [stopped, *others]}


def rule_file(count: int) -> str:
    """Rules of three levels. Each further three differ from the first three in their numbers."""
    kinds = (
        "safety r{k}: avoid_collisions(margin + {more:.2f} m)",
        "traffic r{k}: stay_on_road({more:.2f} m) and obey_speed_limit({more:.2f} m/s)",
        "comfort r{k}: limit_accel(braking=4 m/s^2 + {more:.2f} m/s^2)",
    )
    return "let margin = 0.5 m\n" + "".join(kinds[k % 3].format(k=k, more=k // 3 / 100) + "\n" for k in range(count))
