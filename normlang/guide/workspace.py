"""The scenes, made ready for plans of one horizon, device and dtype. It outlives any swap of rules."""

from dataclasses import astuple, dataclass
from functools import cached_property

import torch
from torch import Tensor

from normlang.compose.manoeuvres import manoeuvres
from normlang.guide.conversion import Converter
from normlang.guide.layout import Layout
from normlang.motion.frames import wrap
from normlang.motion.vehicle import Vehicle
from normlang.scene.batch import SceneBatch


@dataclass(frozen=True, eq=False)
class Workspace:
    batch: SceneBatch
    layout: Layout

    @cached_property
    def converter(self) -> Converter:
        return Converter(self.layout, self.batch.origin, self.batch.dtype)

    def owners(self, plans: Tensor) -> Tensor:
        """(B,) the scene of each plan: every scene has an equal run of consecutive plans."""
        count, scenes = plans.shape[0], len(self.batch.scenes)
        if scenes == 1:
            return torch.zeros(count, dtype=torch.long, device=plans.device)
        return torch.arange(count, device=plans.device) // (count // scenes)

    def decode(self, plans: Tensor) -> tuple[Tensor, Tensor]:
        """(B, T, channels) in the user's layout, as (B, 1, T, 4) around each ego, and their `owners`."""
        return self.converter.decode(plans).unsqueeze(1), self.owners(plans)

    def encode(self, controls: Tensor, like: Tensor) -> Tensor:
        """The plans that (B, 1, T, 2) controls drive, in the user's layout."""
        return self.converter.encode(self.vehicle[self.owners(like)].drive(controls)[:, 0], like)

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
