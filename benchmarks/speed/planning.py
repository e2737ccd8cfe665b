"""A guided plan with default settings, which are the precedence benchmark's, against the paper's method with video."""

from collections.abc import Iterator
from typing import Any

import torch

from benchmarks.speed.timing import Comparison, race
from normlang import Guide, Scene, load
from normlang_runtime import WorldModel, sample

_SCENES = ("stopped-car", "red-light", "crosswalk", "cut-in", "swerve", "open-road")


def compare() -> Iterator[Comparison]:
    model, rules, scenes = WorldModel.from_pretrained(), load("urban"), [Scene.load(name) for name in _SCENES]

    def run(**settings: Any) -> None:
        for scene in scenes:
            sample(model, Guide(rules, scene), generator=torch.Generator().manual_seed(0), **settings)

    sample(model, Guide(rules, scenes[0]), steps=2)
    ours, theirs = race(lambda: run(video=False), lambda: run(method="paper", order="joint", steps=50))
    work = f"A plan under `urban.norm`, mean of {len(scenes)} built-in scenes"
    yield Comparison(work, "`paper`, 50 steps, with video", ours / len(scenes), theirs / len(scenes), 2)
