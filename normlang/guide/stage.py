"""The scenes, made ready for plans of one horizon, device and dtype. A stage outlives any swap of rules."""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from normlang.compose.manoeuvres import manoeuvres
from normlang.errors import InputError
from normlang.guide.layout import Layout
from normlang.motion.frames import wrap
from normlang.motion.vehicle import Vehicle
from normlang.scene.batch import SceneBatch
from normlang.scene.route import route_of


@dataclass(frozen=True, eq=False)
class Stage:
    batch: SceneBatch
    layout: Layout

    def owners(self, plans: Tensor) -> Tensor:
        """(B,) the scene of each plan: every scene has an equal run of consecutive plans."""
        count = len(self.batch.scenes)
        return torch.arange(count, device=plans.device).repeat_interleave(len(plans) // count)

    def decode(self, plans: Tensor) -> Tensor:
        """(B, T, channels) in the user's layout, as (B, 1, T, 4) around each ego."""
        if not plans.isfinite().all():
            plan, row, _ = (~plans.isfinite()).nonzero()[0].tolist()
            raise InputError(f"plan {plan} is not finite at step {row + 1} (t = {(row + 1) * self.layout.dt:g} s)")
        return self.layout.decode(plans, self.batch.origin[self.owners(plans)])[:, None].to(self.batch.dtype)

    def encode(self, controls: Tensor, like: Tensor) -> Tensor:
        """The plans that (B, 1, T, 2) controls drive, in the user's layout."""
        owners = self.owners(like)
        return self.layout.encode(self.vehicle[owners].drive(controls)[:, 0], self.batch.origin[owners], like.detach())

    def restarts(self, owners: Tensor) -> Tensor:
        """(B, 12, T, 2) controls of the manoeuvres to start again from."""
        return self._manoeuvres[owners]

    @cached_property
    def vehicle(self) -> Vehicle:
        limits = self.batch.speed.new_tensor([astuple(scene.ego.limits) for scene in self.batch.scenes])
        return Vehicle(self.batch.speed.clamp(min=0), limits, self.layout.dt, self.layout.rear_axle)

    @cached_property
    def _manoeuvres(self) -> Tensor:
        return manoeuvres(self.vehicle, self._course, self.batch.horizon)

    def _course(self, distances: Tensor) -> Tensor:
        """The route's heading at (S, N, T) distances ahead, in each ego's frame; 0 if the ego faces another way."""
        headings = []
        for scene, ahead in zip(self.batch.scenes, distances.cpu().numpy(), strict=True):
            line = route_of(scene).line
            heading = line.at(line.project([scene.ego.x, scene.ego.y])[0] + ahead)[..., 2]
            start = wrap(heading[0, 0] - scene.ego.heading)
            headings.append((heading - heading[0, 0] + start) * (abs(start) < np.pi / 3))
        return distances.new_tensor(np.stack(headings))
