"""The paper's headline: how far from a braking target the plan ends, with and without `brake_to`.

Run as `python -m benchmarks.braking`. The target is worked out here in closed form, on straight roads and on arcs.
"""

import click
import numpy as np
import torch

from normlang import Guide, Scene, Schedule, parse
from normlang_runtime import WorldModel, sample

SCENES = 35
AWAY = 10.0
"""Metres from the target at which an unguided plan must end for its scene to count."""


def draw(rng: np.random.Generator) -> tuple[Scene, np.ndarray]:
    """A scene on a road of constant curvature, and where its target is after 4 s."""
    speed, braking = rng.uniform(6, 32), rng.uniform(2, 6)
    curvature = rng.choice([0, rng.uniform(-2, 2) / max(speed, 12) ** 2])

    def road(distance: np.ndarray) -> np.ndarray:
        half = curvature * distance / 2
        return (distance * np.sinc(half / np.pi))[:, None] * np.stack([np.cos(half), np.sin(half)], -1)

    scene = {
        "ego": {"x": 0, "y": 0, "heading": 0, "speed": speed},
        "lanes": [{"id": "main", "centerline": road(np.arange(-50.0, 201)).tolist(), "width": 3.5}],
        "paths": {"target": {"brake": braking}},
    }
    moving = min(4, speed / braking)
    return Scene.from_dict(scene), road(np.array([speed * moving - braking * moving**2 / 2]))[0]


@click.command()
@click.option("--seed", default=2027, show_default=True)
def main(seed: int) -> None:
    rng = np.random.default_rng(seed)
    scenes, targets = zip(*(draw(rng) for _ in range(2 * SCENES)), strict=True)
    model, guide = WorldModel.from_pretrained(), Guide(parse("safety: brake_to(target) weight xy=1"), scenes)

    def misses(**settings: object) -> np.ndarray:
        result = sample(model, guide, video=False, generator=torch.Generator().manual_seed(seed), **settings)
        return np.linalg.norm(result.plans[:, -1, :2].numpy() - targets, axis=1)

    rows = {
        "unguided": misses(method="none"),
        "paper, λ = 40": misses(method="paper"),
        "paper, λ = 20": misses(method="paper", schedule=Schedule(strength=20)),
        "priority": misses(),
    }
    counted = np.flatnonzero(rows["unguided"] >= AWAY)[:SCENES]
    print(f"| Method, over {len(counted)} scenes | Mean distance from the target at 4 s | Worst |\n|---|---|---|")
    for name, distances in rows.items():
        print(f"| {name} | {distances[counted].mean():.3f} m | {distances[counted].max():.3f} m |")


if __name__ == "__main__":
    main()
