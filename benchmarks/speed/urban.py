"""Energy and gradient of urban.norm on a recorded scene, against the same rules written plainly in torch."""

from collections.abc import Iterator

import torch
from torch import Tensor

from benchmarks.speed.plain import Plain
from benchmarks.speed.timing import Comparison, race_gradients
from benchmarks.speed.workloads import plans_in, real_scene
from normlang import Guide, load


def compare() -> Iterator[Comparison]:
    scene = real_scene()
    guide, plain = Guide(load("urban"), scene), Plain(scene)

    def total(plans: Tensor) -> Tensor:
        return torch.stack(list(plain.urban(plans).values())).sum(0)

    for batch in (1, 64):
        plans = plans_in(scene, max(batch, 16))
        torch.testing.assert_close(total(plans), guide.energy(plans).sum(1), atol=0.05, rtol=0.05)
        ours, theirs = race_gradients([guide.energy, total], plans, batch)
        yield Comparison(f"`urban.norm`, batch {batch}", "plain torch", ours, theirs, 1)
