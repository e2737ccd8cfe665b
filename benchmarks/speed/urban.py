"""Energy and gradient of urban.norm on a recorded scene, against the same rules written plainly in torch."""

from collections.abc import Iterator

import torch

from benchmarks.speed.plain import Plain
from benchmarks.speed.timing import Comparison, race_gradients
from benchmarks.speed.workloads import plans_in, real_scene
from normlang import Guide, load

_NOTHING_TO_JUDGE = ("stop_at_red", "stop_at_signs", "obey_speed_limit")
"""The scene has no lights, signs or speed limits, so the plain version leaves these out."""


def compare() -> Iterator[Comparison]:
    scene = real_scene()
    guide, plain = Guide(load("urban"), scene), Plain(scene)
    written = [rule.name not in _NOTHING_TO_JUDGE for rule in guide.rules.rules]
    for batch in (1, 64):
        plans = plans_in(scene, max(batch, 16))
        torch.testing.assert_close(plain.urban(plans), guide.energy(plans)[:, written], atol=0.05, rtol=0.05)
        ours, theirs = race_gradients([guide.energy, plain.urban], plans, batch)
        yield Comparison(f"`urban.norm`, batch {batch}", "plain torch", ours, theirs, 1)
