"""Road users in motion. The ego's plans and the scenes' agents share this class, and so every signal."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from normlang.energy.clock import Clock
from normlang.motion.boxes import Box, touches
from normlang.motion.curves import Place
from normlang.motion.filters import backward
from normlang.motion.frames import unwrap
from normlang.scene.batch import SceneBatch


@dataclass(eq=False)
class Bodies:
    """R road users, with N plans each, over the clock's L samples. Signals broadcast to (R, N, L).

    They are in the ego's frame, and are worked out when they are first read.
    """

    batch: SceneBatch
    clock: Clock
    scene: Tensor
    """(R, 1, 1) index into the batch."""
    x: Tensor
    y: Tensor
    direction: Tensor
    """The heading as it was given, perhaps wrapped."""
    speed: Tensor
    length: Tensor
    width: Tensor
    known: Tensor | None
    """Which samples are data and not filler; None if all are."""
    rates_now: Tensor | None = None
    """(R, 2) acceleration and yaw rate at t = 0; NaN where they are not known."""
    _places: dict[str, Place] = field(default_factory=dict)

    @cached_property
    def heading(self) -> Tensor:
        return unwrap(self.direction)

    @cached_property
    def accel(self) -> Tensor:
        return self._rate(self.speed, 0)

    @cached_property
    def yaw_rate(self) -> Tensor:
        return self._rate(self.heading, 1)

    @cached_property
    def jerk(self) -> Tensor:
        return self._rate(self.accel)

    @cached_property
    def lat_accel(self) -> Tensor:
        return self.speed * self.yaw_rate

    @cached_property
    def box(self) -> Box:
        return Box(self.x, self.y, self.heading, self.length / 2, self.width / 2)

    @cached_property
    def origin(self) -> Tensor:
        """(R, 1, 1, 3) in float64, so that positions in the scene's frame stay exact."""
        return self.batch.origin[self.scene]

    @cached_property
    def road_margin(self) -> Tensor:
        return self.batch.atlas.edges.locate(self.scene, *self.box.corners()).offset.amin(0)

    @cached_property
    def on_crosswalks(self) -> Tensor:
        """(R, crosswalks, N, L) whether the box touches each."""
        outlines = self.batch.atlas.crosswalks[self.scene[:, 0, 0]]
        return touches(Box(*(part.detach()[:, None] for part in self.box)), outlines[:, :, None, None])

    def on(self, lane: str) -> Place:
        """Where the centre is on the "route", "left_lane", "right_lane", or whichever "lane" it is in."""
        if lane not in self._places:
            curves, at = getattr(self.batch.atlas, lane), (self.scene, self.x, self.y)
            self._places[lane] = curves.occupy(*at, self.direction) if lane == "lane" else curves.locate(*at)
        return self._places[lane]

    @cached_property
    def reach_across_route(self) -> Tensor:
        with torch.no_grad():
            return self.box.reach_across(self.on("route").heading)

    def _rate(self, signal: Tensor, given: int | None = None) -> Tensor:
        rates = backward(signal.diff() / self.clock.dt, self.known)
        if given is None or self.rates_now is None:
            return rates
        value = self.rates_now[:, given, None, None]
        now = torch.arange(self.clock.length, device=rates.device) == self.clock.now
        return torch.where(now & value.isfinite(), value, rates)
