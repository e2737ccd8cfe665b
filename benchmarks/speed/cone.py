"""Projecting each level's gradient onto the cone of those above it, against TorchJD's DualProj.

DualProj makes one projection of one sample in a call, so the same work takes it a call for each level below the first.
"""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torchjd.aggregation import DualProj

from benchmarks.speed.timing import Comparison, race
from normlang.compose.cone import project

_PARAMETERS = 20


def compare() -> Iterator[Comparison]:
    for levels in (3, 10):
        aggregators = [DualProj(torch.eye(count, dtype=torch.float64)[-1]) for count in range(2, levels + 1)]
        for batch, target in ((1, 1), (64, 10)):
            shape = 64 // batch, batch, levels, _PARAMETERS
            draws = torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
            torch.testing.assert_close(_theirs(aggregators, draws), _ours(draws), atol=0.05, rtol=0)
            works = (
                partial(_ours, draws),
                partial(_theirs, aggregators, draws),
                partial(_theirs, aggregators[-1:], draws),
            )
            ours, theirs, lowest = (taken / len(draws) for taken in race(*works))
            work = f"Composing {levels} levels, batch {batch}"
            yield Comparison(work, "TorchJD's DualProj", ours, theirs, target)
            yield Comparison(work, "DualProj, for the lowest level only", ours, lowest, target)


def _ours(draws: Tensor) -> Tensor:
    return torch.cat([project(gradients)[0][:, 1:] for gradients in draws])


def _theirs(aggregators: list[DualProj], draws: Tensor) -> Tensor:
    def compose(gradients: Tensor) -> Tensor:
        return torch.stack([aggregator(gradients[: len(aggregator.pref_vector)]) for aggregator in aggregators])

    return torch.stack([compose(gradients) for gradients in draws.flatten(0, 1)])
