"""Other road users as padded tensors, from scenes' tracks or from a predictor's output."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, get_args

import numpy as np
import torch
from torch import Tensor

from normlang.errors import InputError
from normlang.motion.frames import coast
from normlang.motion.polyline import Array
from normlang.scene.scene import Kind, Scene
from normlang.scene.tracks import TIME_SLACK, states_at

KINDS: tuple[Kind, ...] = get_args(Kind)


class Traffic(Protocol):
    """A agents in each of S scenes, in float64 and the scenes' own frames."""

    @property
    def ids(self) -> Sequence[Sequence[str]]: ...

    @property
    def kinds(self) -> Tensor:
        """(S, A) indices into `KINDS`; -1 for padding."""

    @property
    def sizes(self) -> Tensor:
        """(S, A, 2) length and width."""

    def at(self, times: Array) -> tuple[Tensor, Tensor]:
        """(S, A, T, 4) states, which are finite even where the agent is absent, and (S, A, T) presence."""


@dataclass(frozen=True)
class Tracks:
    """The agents of the scenes themselves."""

    scenes: Sequence[Scene]

    @cached_property
    def ids(self) -> list[list[str]]:
        return [[agent.id for agent in scene.agents] for scene in self.scenes]

    @cached_property
    def kinds(self) -> Tensor:
        return padded([[KINDS.index(agent.kind) for agent in scene.agents] for scene in self.scenes], (), -1).long()

    @cached_property
    def sizes(self) -> Tensor:
        return padded([[(agent.length, agent.width) for agent in scene.agents] for scene in self.scenes], (2,), 1)

    def at(self, times: Array) -> tuple[Tensor, Tensor]:
        sampled = {scene: [states_at(agent, times) for agent in scene.agents] for scene in set(self.scenes)}
        states = padded([[states for states, _ in sampled[scene]] for scene in self.scenes], (len(times), 4), 0)
        present = padded([[present for _, present in sampled[scene]] for scene in self.scenes], (len(times),), 0)
        return states, present.bool()


@dataclass(frozen=True)
class Predictions:
    """Agents given at t = 0 and at each row of the plan. They are named by their index."""

    states: Tensor
    present: Tensor
    sizes: Tensor
    kinds: Tensor
    dt: float

    def __post_init__(self) -> None:
        broken = self.present & ~(self.states.isfinite().all(-1) & self.sizes.isfinite().all(-1, keepdim=True))
        for scene, agent, step in broken.nonzero()[:1].tolist():
            raise InputError(f"agent {agent} of scene {scene} is present at step {step}, but its state is not a number")

    @cached_property
    def ids(self) -> list[list[str]]:
        return [[str(index) for index in range(self.kinds.shape[1])]] * len(self.kinds)

    def at(self, times: Array) -> tuple[Tensor, Tensor]:
        """Each state coasts from the latest row at which the agent is present, or else from the first such row."""
        last = self.present.shape[-1] - 1
        seconds = self.states.new_tensor(times)
        row = (seconds / self.dt + TIME_SLACK).floor().long().clamp(0, last)
        latest = torch.arange(last + 1, device=row.device).where(self.present, -1).cummax(-1).values[..., row]
        source = latest.where(latest >= 0, self.present.byte().argmax(-1, keepdim=True))
        states = self.states.where(self.present[..., None], 0).take_along_dim(source[..., None], 2)
        within = (seconds > -TIME_SLACK) & (seconds < last * self.dt + TIME_SLACK)
        return coast(states, seconds - source.double() * self.dt), self.present[..., row] & within


def padded(rows: Sequence[Sequence[object]], shape: tuple[int, ...], fill: float) -> Tensor:
    """(S, the longest row's length, *shape) in float64."""
    table = np.full((len(rows), max(map(len, rows)), *shape), float(fill))
    for target, row in zip(table, rows, strict=True):
        if len(row):
            target[: len(row)] = row
    return torch.from_numpy(table)
