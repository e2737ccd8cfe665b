"""The paper's Eq. 3, on a weighted sum or with the projection that it sketches. Neither makes any promise."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from normlang.compose.cone import project
from normlang.compose.step import gradient
from normlang.guide.binding import Binding, Push
from normlang.guide.steering import Schedule


@dataclass
class Descent:
    """One step of the `sum` method or, if `projected`, of the `paper` method."""

    schedule: Schedule
    projected: bool
    notes: list[str] = field(default_factory=list)
    _overshoot_checked: bool = False

    @torch.inference_mode(False)
    def __call__(self, binding: Binding, clean: Tensor, t: float | None, velocity: Tensor | None) -> Push:
        workspace = binding.workspace
        local, owners = workspace.decode(clean.detach())
        direction, energies = self._direction(binding, local, owners)
        shift = self.schedule.strength * direction
        if not self._overshoot_checked and shift.any():
            self._check_overshoot(direction, self._direction(binding, local - shift, owners)[0])
        steered = workspace.converter.encode((local - shift)[:, 0], clean)
        if self.schedule.clip is not None and t is not None and velocity is not None:
            longest = self.schedule.clip * t * velocity.norm(dim=(1, 2), keepdim=True)
            asked = (steered - clean).norm(dim=(1, 2), keepdim=True)
            steered = torch.lerp(clean, steered, torch.where(asked > longest, longest / asked, 1).to(clean))
        names = [rule.name for rule in binding.rules.rules]
        pushed = [tuple(name for name, energy in zip(names, row, strict=True) if energy) for row in energies.tolist()]
        return Push(steered, pushed, [{} for _ in pushed])

    def _direction(self, binding: Binding, local: Tensor, owners: Tensor) -> tuple[Tensor, Tensor]:
        """What stands for ∇E in Eq. 3, and the (B, rules) energies.

        Projected, the first level that pushes keeps its own gradient, and each next one has half the length before it.
        """
        with torch.enable_grad():
            local = local.clone().requires_grad_()
            energies = binding.program.energy(local, owners)
            levels = [rule.level for rule in binding.rules.rules]
            if not self.projected or len(set(levels)) < 2:
                return gradient(energies, local), energies.detach()
            groups = [[i for i, own in enumerate(levels) if own == level] for level in binding.rules.levels]
            gradients = torch.cat([gradient(energies[:, group], local) for group in groups if group], 1).flatten(2)
        sizes = gradients.norm(dim=-1)
        rank = (sizes > 0).cumsum(1)
        first = (sizes * (rank == 1)).sum(1, keepdim=True)
        scales = torch.where(sizes > 0, first * 0.5 ** (rank - 1) / sizes, 0)
        return (scales[:, None] @ project(gradients)[0]).view_as(local), energies.detach()

    def _check_overshoot(self, before: Tensor, after: Tensor) -> None:
        """Say so, once, if a step would overshoot by as much as it corrects."""
        self._overshoot_checked = True
        factor = float((before * after).sum() / before.square().sum())
        if factor < -0.99:
            strength = self.schedule.strength
            self.notes.append(
                f"At λ = {strength:g} an unclipped step mirrors the error instead of reducing it (it multiplies it by "
                f"{factor:.2f}); λ = {strength / (1 - factor):.3g} would land on the target."
            )
