"""Collision energy and gradient with 32 recorded agents, against the same energy over all pairs."""

from collections.abc import Iterator

import torch

from benchmarks.speed.plain import Plain
from benchmarks.speed.timing import Comparison, race_gradients
from benchmarks.speed.workloads import plans_in, real_scene
from normlang import Guide, parse


def compare() -> Iterator[Comparison]:
    scene = real_scene()
    guide, plain = Guide(parse("safety: avoid_collisions()"), scene), Plain(scene)
    for batch in (1, 64, 256):
        plans = plans_in(scene, max(batch, 16))
        torch.testing.assert_close(plain.collisions(plans), guide.energy(plans)[:, 0], atol=0.05, rtol=0.05)
        ours, theirs = race_gradients([guide.energy, plain.collisions], plans, batch)
        yield Comparison(f"Collisions with 32 agents, batch {batch:,}", "plain torch", ours, theirs, 3)
