"""The ego as a road user: its recorded past, its present state, and the plans that follow."""

from functools import cached_property

import torch
from torch import Tensor

from normlang.energy.bodies import Bodies
from normlang.energy.stage import TAIL_STEP, Stage
from normlang.motion.boxes import Box
from normlang.motion.chunks import in_chunks
from normlang.motion.curves import Place
from normlang.motion.footprints import Footprints
from normlang.motion.frames import wrap

_LONGEST_TAIL = 256
"""Intervals of braking: 64 s."""
_ALONG, _ACROSS = 0.4, 0.9
"""Radians from the route's heading up to which braking follows the route, and from which it goes straight."""


class Plans(Bodies):
    def __init__(self, stage: Stage, rows: Tensor, scenes: Tensor, alike: bool = False) -> None:
        """`rows` are (B, N, T, 4) plans, and `scenes` (B,) says whose they are."""
        super().__init__(stage.batch, stage.clock)
        self.stage, self.rows, self.scenes, self.alike = stage, rows, scenes, alike
        self.known = stage.ego_recorded[scenes] if stage.clock.now else None

    @cached_property
    def scene(self) -> Tensor:  # type: ignore[override]
        return self.scenes.view(-1, 1, 1)

    @cached_property
    def sizes(self) -> Tensor:  # type: ignore[override]
        return self.stage.ego_sizes.index_select(1, self.scenes)

    @cached_property
    def first(self) -> "Plans":
        """The first of the N plans, with no gradient."""
        return Plans(self.stage, self.rows.detach()[:, :1], self.scenes)

    @cached_property
    def road_margin(self) -> Tensor:
        def work(scene: Tensor, *box: Tensor) -> Tensor:
            x, y = Box(*box).corners()
            searched = slice(1 if self.alike else None)
            place = self.batch.atlas.edges.locate(scene, x[:, :, searched], y[:, :, searched])
            return (place.nudged(x, y) if self.alike else place).offset.amin(0)

        return in_chunks(work, self.x[0].numel() * (1 if self.alike else 2), self.scene, *self.box)

    @cached_property
    def braking(self) -> tuple[Footprints, Tensor]:
        """Full braking from the last row, and the share of the interval before each sample that passes before the stop.

        An ego that runs roughly along the route keeps its offset from it, so no plan escapes by ending at a slight
        angle. One that runs across the route goes straight on.
        """
        x, y, heading, speed = self.rows[:, :, -1:].unbind(-1)
        rate = self.stage.braking.take(self.scene)
        duration = speed.relu() / rate
        intervals = min(int(duration.detach().max().item() / TAIL_STEP) + 1, _LONGEST_TAIL)
        times = torch.linspace(0, TAIL_STEP * intervals, intervals + 1, dtype=x.dtype, device=x.device)
        moving = torch.minimum(times, duration)
        distance = speed.addcmul(rate, moving, value=-0.5) * moving

        course = self.batch.atlas.route.course(self.scene, x, y, distance)
        askew = wrap(heading - course[..., :1])
        turn = (course - course[..., :1] - askew) * ((_ACROSS - askew.abs()) / (_ACROSS - _ALONG)).clamp(0, 1)
        bearing = heading + (turn if turn.shape[2] == 1 else turn[..., 1:].lerp(turn[..., :-1], 0.5))
        steps = distance.diff() * torch.stack([bearing.cos(), bearing.sin()])
        x, y = torch.cat([torch.stack([x, y]), steps], -1).cumsum(-1).unbind()
        heading = heading.addcmul(turn, (distance / self.length).clamp_max(1))
        box = Box(x, y, heading, *(self.sizes / 2).unbind())
        return Footprints(box, self.alike), ((duration - times) / TAIL_STEP + 1).clamp_max(1)

    def _channel(self, index: int) -> Tensor:
        past = self.stage.ego_past[index]
        past = past if past.shape[0] == 1 else past.index_select(0, self.scenes)
        return torch.cat([past.expand(*self.rows.shape[:2], -1), self.rows.select(3, index)], -1)

    def _locate(self, lane: str) -> Place:
        return self.first.on(lane).nudged(self.x, self.y) if self.alike else super()._locate(lane)

    def _rate(self, signal: Tensor, name: str) -> Tensor:
        """A rate at t = 0 is the scene's own, where it has one."""
        rates = super()._rate(signal, name)
        if name not in self.stage.ego_rates:
            return rates
        stated = self.stage.ego_rates[name].index_select(0, self.scenes)
        return rates.where(stated.isnan(), stated)
