"""Unseen clips, and the three things that guidance asks of each."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.random import Generator

from normlang.errors import InputError
from normlang.scene.route import route_of
from normlang.scene.scene import Brake, Scene, Track
from normlang.scene.sources import find
from normlang_runtime.world.driving import generate_scene

Trial = Literal["brake", "speed_up", "steer_aside"]
TRIALS: tuple[Trial, ...] = ("brake", "speed_up", "steer_aside")
RULES: dict[Trial, str] = {
    "brake": "safety: brake_to(brake) weight xy=1",
    "speed_up": "safety: follow_path(speed_up)",
    "steer_aside": "safety: follow_path(steer_aside)",
}
SPEEDS = 5, 28
"""m/s. Slower leaves no room to steer aside, and faster none to speed up."""
_TIMES = np.arange(41) / 10


def unseen_scenes(clips: int, seed: int = 0, source: Path | None = None) -> list[Scene]:
    """Up to `clips` scenes with a path for each trial: those under `source`, or else generated ones."""
    scenes = _generated(seed) if source is None else map(Scene.load, find(source))
    chosen = list(islice((scene for scene in scenes if SPEEDS[0] <= scene.ego.speed <= SPEEDS[1]), clips))
    if len(chosen) < 2:
        raise InputError(
            f"{source}: the probe needs two scenes in which the ego drives at {SPEEDS[0]} to {SPEEDS[1]} m/s"
        )
    rng = np.random.default_rng(seed)
    return [replace(scene, paths=_paths(scene, rng)) for scene in chosen]


def _generated(seed: int) -> Iterator[Scene]:
    """Training draws from streams with no spawn key, so no seed there leads to these."""
    for index in count():
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1, index)))
        yield replace(generate_scene(rng), name=f"clip {index}")


def _paths(scene: Scene, rng: Generator) -> dict[str, Track | Brake]:
    speed, accel = scene.ego.speed, rng.uniform(2, 3.5)
    phase = np.minimum(_TIMES / 2.5, 1)
    aside = rng.choice([-3.5, 3.5]) * (phase - np.sin(2 * np.pi * phase) / (2 * np.pi))
    return {
        "brake": Brake(rng.uniform(4, 7.5)),
        "speed_up": _along_route(scene, speed * _TIMES + accel * _TIMES**2 / 2, np.zeros_like(_TIMES)),
        "steer_aside": _along_route(scene, speed * _TIMES, aside),
    }


def _along_route(scene: Scene, distance: Track, aside: Track) -> Track:
    line = route_of(scene).line
    station, offset = line.project([scene.ego.x, scene.ego.y])
    points = line.at(station + distance, offset + aside)[:, :2]
    dx, dy = np.gradient(points, _TIMES, axis=0).T
    return np.column_stack([_TIMES, points, np.arctan2(dy, dx), np.hypot(dx, dy)])
