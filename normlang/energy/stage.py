"""All that a batch of scenes contributes to the rules on one clock. It is worked out once, when first needed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from normlang.energy.bodies import Others
from normlang.energy.clock import Clock
from normlang.energy.facts import LINES
from normlang.motion.frames import wrap
from normlang.motion.polyline import Array
from normlang.scene.batch import SceneBatch
from normlang.scene.route import path_of
from normlang.scene.scene import Ego, Scene, Track
from normlang.scene.tracks import TIME_SLACK, track_at
from normlang.scene.traffic import KINDS, padded

_KINDS = {
    "agents": KINDS,
    "vehicles": ("car", "truck", "bus", "motorcycle"),
    "pedestrians": ("pedestrian",),
    "cyclists": ("cyclist",),
}
TAIL_STEP = 0.25
"""Seconds between the samples of the braking that follows a plan."""


def earliest(scene: Scene) -> float:
    """When a scene's records begin: 0 or less."""
    tracks = [scene.ego.history, *(agent.track for agent in scene.agents if not agent.steady)]
    return min([0.0, *(float(track[0, 0]) for track in tracks if len(track))])


@dataclass(eq=False)
class Stage:
    batch: SceneBatch
    clock: Clock
    _later: dict[int, Others] = field(default_factory=dict)

    @classmethod
    def of(cls, batch: SceneBatch, clock: Clock) -> "Stage":
        """The stage that the batch keeps. It refers to a copy of the batch, so that no cycle holds their memory."""
        return batch.keep(clock, lambda: cls(replace(batch), clock))

    @cached_property
    def times(self) -> Tensor:
        return torch.from_numpy(self.clock.times).to(self.batch.speed)

    @cached_property
    def in_plan(self) -> Tensor:
        """(L,) which samples are rows of the plan."""
        return self.times > self.clock.dt / 2

    @cached_property
    def recorded(self) -> Tensor:
        """(S, 1, L) the samples since each scene's records begin."""
        return self._since([earliest(scene) for scene in self.batch.scenes])

    @cached_property
    def ego_recorded(self) -> Tensor:
        return self._since([_track(scene.ego)[0, 0] for scene in self.batch.scenes])

    @cached_property
    def braking(self) -> Tensor:
        """(S,) each ego's hardest braking."""
        return self.batch.speed.new_tensor([min(s.ego.limits.braking, s.ego.limits.grip) for s in self.batch.scenes])

    @cached_property
    def agents(self) -> Others:
        return Others(self.batch, self.clock, *self.batch.traffic.at(self.clock.times))

    def agents_after(self, samples: int) -> Others:
        """The agents from the plan's last row onwards. One that is present then stays, at its last velocity."""
        intervals = 1 << (samples - 2).bit_length()  # rounded up, so that few lengths are ever worked out
        if intervals not in self._later:
            times = self.clock.times[-1] + TAIL_STEP * np.arange(intervals + 1)
            states, present = self.batch.traffic.at(times)
            self._later[intervals] = Others(self.batch, self.clock, states, present.cumsum(-1) > 0)
        return self._later[intervals]

    def members(self, collection: str) -> Tensor:
        """(S, K) which places of the padded agents, lights, stop signs or crosswalks belong to a collection."""

        def work() -> Tensor:
            if collection in LINES:
                return padded([[1] * len(ids) for ids in self.ids(collection)], (), 0).bool()
            kinds = self.batch.traffic.kinds.cpu()
            return torch.isin(kinds, torch.tensor([KINDS.index(kind) for kind in _KINDS[collection]]))

        return self.batch.keep(("members", collection), lambda: work().to(self.batch.device))

    def ids(self, collection: str) -> Sequence[Sequence[str]]:
        if collection not in LINES:
            return self.batch.traffic.ids
        return [[item.id for item in getattr(scene, collection)] for scene in self.batch.scenes]

    def named(self, name: str) -> Tensor:
        """(S,) the place of the agent with that id."""
        places = (ids.index(name) for ids in self.ids("agents"))
        return self.batch.keep(("agent", name), lambda: torch.tensor(list(places), device=self.batch.device))

    def path(self, name: str) -> dict[str, Tensor]:
        """A path's fields, each (S, 1, L) in float64 and the scenes' frames."""

        def work() -> dict[str, Tensor]:
            states = {scene: path_of(scene, name, self.clock.times) for scene in set(self.batch.scenes)}
            table = torch.from_numpy(np.stack([states[scene].T for scene in self.batch.scenes], 1))
            return dict(zip(("x", "y", "heading", "speed"), table[:, :, None].to(self.batch.device), strict=True))

        return self.batch.keep(("path", name), work)

    @cached_property
    def red(self) -> Tensor:
        """(S, lights, L)."""

        def during(spans: Sequence[tuple[float, float]]) -> object:
            start, end = np.reshape(spans, (-1, 2)).T[..., None]
            return ((start - TIME_SLACK <= self.clock.times) & (self.clock.times <= end + TIME_SLACK)).any(0)

        rows = [[during(light.red) for light in scene.lights] for scene in self.batch.scenes]
        return padded(rows, (self.clock.length,), 0).bool().to(self.batch.device)

    @cached_property
    def ego_past(self) -> tuple[Tensor, ...]:
        """Four (S, 1, now + 1) channels up to t = 0, with a heading that ends at 0."""
        x, y, heading, speed = self.batch.localise(self._ego_states(self.clock.times[: self.clock.now + 1])).unbind(-1)
        return tuple(channel[:, None].contiguous() for channel in (x, y, heading - heading[:, -1:], speed))

    @cached_property
    def ego_sizes(self) -> Tensor:
        """(2, S, 1, 1)."""
        sizes = [(scene.ego.length, scene.ego.width) for scene in self.batch.scenes]
        return self.batch.speed.new_tensor(sizes).T[..., None, None]

    @cached_property
    def ego_rates(self) -> dict[str, Tensor]:
        """(S, 1, L) "accel" and "yaw_rate" at t = 0, as scenes state them or histories show them, and NaN elsewhere."""
        dt, egos = self.clock.dt, [scene.ego for scene in self.batch.scenes]
        change = self._ego_states(np.array([-dt, 0.0])).diff(dim=1)[:, 0]
        change[torch.tensor([_track(ego)[0, 0] > TIME_SLACK - dt for ego in egos])] = torch.nan
        stated = change.new_tensor([np.nan if ego.accel is None else ego.accel for ego in egos])
        rates = {"accel": stated.where(stated.isfinite(), change[:, 3] / dt), "yaw_rate": wrap(change[:, 2]) / dt}
        return {
            name: rate.to(self.times)[:, None, None].where(self.times == 0, torch.nan)
            for name, rate in rates.items()
            if rate.isfinite().any()
        }

    def _ego_states(self, times: Array) -> Tensor:
        states = {scene: track_at(_track(scene.ego), times) for scene in set(self.batch.scenes)}
        return torch.from_numpy(np.stack([states[scene] for scene in self.batch.scenes]))

    def _since(self, starts: Sequence[float]) -> Tensor:
        return torch.from_numpy(self.clock.times >= np.array(starts)[:, None, None] - TIME_SLACK).to(self.batch.device)


def _track(ego: Ego) -> Track:
    return np.vstack([ego.history, [0.0, *ego.state]])
