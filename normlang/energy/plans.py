"""The ego as a road user: its recorded past, its present state, and the plans that follow."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from normlang.energy.bodies import Bodies
from normlang.energy.stage import Stage
from normlang.motion.boxes import Box
from normlang.motion.chunks import in_chunks
from normlang.motion.curves import Place


@dataclass(eq=False)
class Plans(Bodies):
    stage: Stage
    rows: Tensor
    """(B, N, T, 4)."""
    scenes: Tensor
    """(B,)."""
    alike: bool = False
    """The N plans differ only by tiny nudges, so the first makes every choice: of segments, moments and flags."""

    def __post_init__(self) -> None:
        super().__init__(self.stage.batch, self.stage.clock)

    @cached_property
    def first(self) -> "Plans":
        """The first of the N plans, with no gradient."""
        return replace(self, rows=self.rows.detach()[:, :1], alike=False)

    @cached_property
    def scene(self) -> Tensor:
        return self.scenes.view(-1, 1, 1)

    @cached_property
    def sizes(self) -> Tensor:
        return self.stage.ego_sizes.index_select(1, self.scenes)

    @cached_property
    def known(self) -> Tensor | None:
        return self.stage.ego_recorded[self.scenes] if self.clock.now else None

    @cached_property
    def road_margin(self) -> Tensor:
        def work(scene: Tensor, *box: Tensor) -> Tensor:
            x, y = Box(*box).corners()
            searched = slice(1 if self.alike else None)
            place = self.batch.atlas.edges.locate(scene, x[:, :, searched], y[:, :, searched])
            return (place.nudged(x, y) if self.alike else place).offset.amin(0)

        return in_chunks(work, self.x[0].numel() * (1 if self.alike else 2), self.scene, *self.box)

    def _channel(self, index: int) -> Tensor:
        past = self.stage.ego_past[index].index_select(0, self.scenes).expand(*self.rows.shape[:2], -1)
        return torch.cat([past, self.rows.select(3, index)], -1)

    def _locate(self, lane: str) -> Place:
        return self.first.on(lane).nudged(self.x, self.y) if self.alike else super()._locate(lane)

    def _rate(self, signal: Tensor, name: str) -> Tensor:
        """A rate at t = 0 is the scene's own, where it has one."""
        rates = super()._rate(signal, name)
        if name not in self.stage.ego_rates:
            return rates
        stated = self.stage.ego_rates[name].index_select(0, self.scenes)
        return rates.where(stated.isnan(), stated)
