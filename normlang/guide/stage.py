"""The scenes, made ready for plans of one horizon, device and dtype. A stage outlives any swap of rules."""

from dataclasses import astuple, dataclass
from functools import cached_property

import torch
from torch import Tensor

from normlang.compose.manoeuvres import manoeuvres
from normlang.errors import InputError
from normlang.guide.layout import Layout
from normlang.motion.frames import wrap
from normlang.motion.vehicle import Vehicle
from normlang.scene.batch import SceneBatch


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

    def manoeuvres(self, owners: Tensor) -> Tensor:
        """(B, N, T, 2) controls of the manoeuvres, along the route if the ego faces its way."""

        def course(distances: Tensor) -> Tensor:
            heading = self.batch.atlas.route.heading_at(owners[:, None, None], distances)
            start = wrap(heading[..., :1])
            return (heading - heading[..., :1] + start) * (start.abs() < torch.pi / 3)

        return manoeuvres(self.vehicle[owners], course, self.batch.horizon)

    @cached_property
    def vehicle(self) -> Vehicle:
        limits = self.batch.speed.new_tensor([astuple(scene.ego.limits) for scene in self.batch.scenes])
        return Vehicle(self.batch.speed.clamp(min=0), limits, self.layout.dt, self.layout.rear_axle)
