"""The compositor and its rivals. Each turns a batch into (B, T, 4) plans."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from benchmarks.precedence.batch import Batch
from benchmarks.precedence.case import LEVELS
from normlang.analysis.rules import RuleSet
from normlang.compose.settle import settle
from normlang.compose.step import gradient
from normlang.guide.baselines import Descent
from normlang.guide.binding import Binding
from normlang.guide.solve import solve
from normlang.guide.steering import Schedule

Settings = Mapping[str, float]
"""A value for each key of `tuning.GRID`."""
Method = Callable[[Batch, Settings], Tensor]
DRAWS = 16


def priority(batch: Batch, _: Settings) -> Tensor:
    return solve(batch.run, batch.guide()).plans


def settle_only(batch: Batch, _: Settings) -> Tensor:
    return batch.guide().settle(batch.run())


def no_restarts(batch: Batch, _: Settings) -> Tensor:
    """Settling alone, from the unguided plan and from nowhere else."""
    plans = batch.run()
    binding = batch.guide().bind(plans)
    return binding.workspace.encode(settle(*binding.pose(plans))[0], plans)


def unguided(batch: Batch, _: Settings) -> Tensor:
    return batch.run()


def best_of_16(batch: Batch, _: Settings) -> Tensor:
    """Of the unguided plan and 15 more, each made drivable, the one with the least energy, level by level."""
    plans = made_drivable(batch, torch.stack([batch.run(draw=draw) for draw in range(DRAWS)], 1).flatten(0, 1))
    guide = batch.guide()
    with torch.no_grad():
        energies = _by_level(guide.rules, guide.energy(plans)).unflatten(0, (-1, DRAWS))
    best = np.lexsort(energies.numpy().transpose(2, 0, 1)[::-1])[:, 0]
    return plans[torch.from_numpy(np.arange(len(best)) * DRAWS + best)]


def weighted_sum(batch: Batch, settings: Settings) -> Tensor:
    return _descend(batch, settings, Descent(_schedule(settings), projected=False))


def paper(batch: Batch, settings: Settings) -> Tensor:
    return _descend(batch, settings, Descent(_schedule(settings), projected=True))


def upgrad(batch: Batch, settings: Settings) -> Tensor:
    return _descend(batch, settings, _UPGrad(_schedule(settings), projected=False))


def made_drivable(batch: Batch, plans: Tensor) -> Tensor:
    """The nearest plans that the vehicle can drive, whatever the rules say."""
    return batch.guide(depth=0).settle(plans)


class _UPGrad(Descent):
    """Eq. 3, with the levels' gradients aggregated by TorchJD."""

    def _direction(self, binding: Binding, local: Tensor, owners: Tensor) -> tuple[Tensor, Tensor]:
        from torchjd.aggregation import UPGrad

        with torch.enable_grad():
            local = local.clone().requires_grad_()
            energies = binding.program.energy(local, owners)
            rows = [gradient(level, local) for level in _by_level(binding.rules, energies).unbind(1)]
        jacobians, aggregate = torch.cat(rows, 1).flatten(2), UPGrad()
        return torch.stack([aggregate(jacobian) for jacobian in jacobians]).view_as(local), energies.detach()


def _by_level(rules: RuleSet, energies: Tensor) -> Tensor:
    """(B, rules) energies as (B, levels that have rules)."""
    member = torch.tensor([[rule.level == level for level in LEVELS] for rule in rules.rules])
    return energies @ member[:, member.any(0)].to(energies)


def _schedule(settings: Settings) -> Schedule:
    return Schedule(settings["strength"], (settings["last"], settings["first"]), settings["clip"])


def _descend(batch: Batch, settings: Settings, descent: Descent) -> Tensor:
    guide = batch.guide({level: settings[level] for level in LEVELS if level in settings})

    def step(clean: Tensor, t: float | None = None, velocity: Tensor | None = None) -> Tensor:
        return descent(guide.bind(clean), clean, t, velocity).plans if descent.schedule.guides(t) else clean

    plans = batch.run(step)
    return made_drivable(batch, plans) if settings["drivable"] else plans


METHODS: dict[str, Method] = {
    method.__name__: method
    for method in (priority, settle_only, no_restarts, unguided, best_of_16, weighted_sum, paper, upgrad)
}
TUNED = ("weighted_sum", "paper", "upgrad")
