"""Road users in motion. The ego's plans and the scenes' agents share one class, and so every signal."""

from abc import ABC, abstractmethod
from functools import cached_property

import torch
from torch import Tensor

from normlang.energy.clock import Clock
from normlang.motion.boxes import Box
from normlang.motion.curves import Curves, Place
from normlang.motion.filters import backward
from normlang.motion.footprints import Footprints
from normlang.motion.frames import coast, unwrap
from normlang.scene.batch import SceneBatch


class Bodies(ABC):
    """R road users, with N plans each, over L samples. Signals broadcast to (R, N, L).

    They are in the ego's frame, and are worked out when they are first read.
    """

    scene: Tensor
    """(R, 1, 1) index into the batch."""
    sizes: Tensor
    """(2, R, 1, 1) length and width."""
    known: Tensor | None
    """Which samples are data and not filler; None if all are."""
    alike: bool = False
    """The N plans differ only by tiny nudges, so the first makes every choice: of segments, moments and flags."""

    def __init__(self, batch: SceneBatch, clock: Clock) -> None:
        self.batch, self.clock = batch, clock
        self._places: dict[str, Place] = {}

    @abstractmethod
    def _channel(self, index: int) -> Tensor:
        """x, y, heading or speed, as they were given."""

    @cached_property
    def x(self) -> Tensor:
        return self._channel(0)

    @cached_property
    def y(self) -> Tensor:
        return self._channel(1)

    @cached_property
    def heading(self) -> Tensor:
        return unwrap(self._channel(2))

    @cached_property
    def speed(self) -> Tensor:
        return self._channel(3)

    @cached_property
    def accel(self) -> Tensor:
        return self._rate(self.speed, "accel")

    @cached_property
    def yaw_rate(self) -> Tensor:
        return self._rate(self.heading, "yaw_rate")

    @cached_property
    def jerk(self) -> Tensor:
        return self._rate(self.accel, "jerk")

    @cached_property
    def lat_accel(self) -> Tensor:
        return self.speed * self.yaw_rate

    @property
    def length(self) -> Tensor:
        return self.sizes[0]

    @property
    def width(self) -> Tensor:
        return self.sizes[1]

    @cached_property
    def box(self) -> Box:
        return Box(self.x, self.y, self.heading, *(self.sizes / 2).unbind())

    @cached_property
    def footprints(self) -> Footprints:
        return Footprints(self.box, self.alike)

    def coasted(self, seconds: float) -> Footprints:
        """Where the boxes would be after keeping their velocity for that long."""
        x, y, _, _ = coast(torch.stack([self.x, self.y, self.heading, self.speed], -1), seconds).unbind(-1)
        return Footprints(self.box._replace(x=x, y=y), self.alike)

    @cached_property
    def origin(self) -> Tensor:
        """(R, 1, 1, 3) in float64, so that positions in the scene's frame stay exact."""
        return self.batch.origin[self.scene]

    @cached_property
    def on_crosswalks(self) -> Tensor:
        """(R, crosswalks, N, L) whether the box touches each."""
        outlines = self.batch.atlas.crosswalks[self.scene[:, 0, 0]]
        return Box(*(part.detach()[:, None] for part in self.box)).touches(outlines[:, :, None, None])

    @cached_property
    def reach_across_route(self) -> Tensor:
        return self.box.reach_across(self.on("route").heading).detach()

    def on(self, lane: str) -> Place:
        """Where the centre is on the "route", "left_lane", "right_lane", or whichever "lane" it is in."""
        if lane not in self._places:
            self._places[lane] = self._locate(lane)
        return self._places[lane]

    def _locate(self, lane: str) -> Place:
        curves: Curves = getattr(self.batch.atlas, lane)
        return curves.locate(self.scene, self.x, self.y, self.heading if lane == "lane" else None)

    def _rate(self, signal: Tensor, name: str) -> Tensor:
        return backward(signal.diff() / self.clock.dt, self.known)


class Others(Bodies):
    """Every agent of every scene at the given times: agent a of scene s is number s * A + a."""

    def __init__(self, batch: SceneBatch, clock: Clock, states: Tensor, present: Tensor) -> None:
        super().__init__(batch, clock)
        scenes, count = present.shape[:2]
        self._states = batch.localise(states).flatten(0, 1)
        self.scene = torch.arange(scenes, device=batch.device).repeat_interleave(count)[:, None, None]
        self.sizes = batch.traffic.sizes.to(self._states).flatten(0, 1).T[..., None, None]
        known = (present | (batch.traffic.kinds < 0)[..., None]).flatten(0, 1)[:, None].to(batch.device)
        self.known = None if known.all() else known

    def _channel(self, index: int) -> Tensor:
        return self._states[:, None, :, index].contiguous()
