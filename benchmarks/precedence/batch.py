"""Cases that share a rule file, with the past and the noise that every method starts from."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from benchmarks.precedence.case import LEVELS, Case, by_norms
from normlang.analysis.load import parse
from normlang.guide.guide import Guide
from normlang.guide.steering import Step
from normlang.motion.frames import to_local, to_world
from normlang_runtime.model.world_model import Noise, Past, WorldModel

_SIZE = 100


@dataclass(frozen=True)
class Batch:
    model: WorldModel
    cases: Sequence[Case]
    past: Past

    @classmethod
    def split(cls, model: WorldModel, cases: Sequence[Case]) -> Iterator[Self]:
        """Recorded cases are kept apart, so that generated ones are not padded to their number of agents."""
        for recorded in (False, True):
            for group in by_norms(case for case in cases if (case.scene.recorded is not None) == recorded).values():
                for start in range(0, len(group), _SIZE):
                    part = group[start : start + _SIZE]
                    yield cls(model, part, model.observe([case.scene for case in part]))

    def __getitem__(self, rows: list[int]) -> "Batch":
        return Batch(self.model, [self.cases[row] for row in rows], self.past[torch.tensor(rows)])

    def guide(self, weights: Mapping[str, float] | None = None, depth: int = len(LEVELS)) -> Guide:
        """The batch's one guide, under its rules with these weights and this many levels."""
        self._guide.swap(parse(self.cases[0].norms.text(weights, depth)))
        return self._guide

    def run(self, step: Step | None = None, draw: int = 0) -> Tensor:
        """(B, T, 4) plans in the scenes' frames. A case's noise depends only on its name and on `draw`."""

        def steer(clean: Tensor, velocity: Tensor, t: float) -> Tensor:
            placed = to_world(clean, self._origin)
            steered = placed if step is None else step(placed, t, velocity)
            return clean if steered is placed else to_local(steered, self._origin)

        noise = self._noise(draw) if draw else self._first_noise
        return to_world(self.model.roll_plan(self.past, noise, steer=steer), self._origin)

    @cached_property
    def unguided(self) -> Tensor:
        return self.run()

    @cached_property
    def _guide(self) -> Guide:
        return Guide(parse(""), [case.scene for case in self.cases])

    @cached_property
    def _origin(self) -> Tensor:
        egos = (case.scene.ego for case in self.cases)
        return torch.tensor([[(ego.x, ego.y, ego.heading)] for ego in egos], dtype=torch.float64)

    @cached_property
    def _first_noise(self) -> Noise:
        return self._noise(0)

    def _noise(self, draw: int) -> Noise:
        seeds = (zlib.crc32(f"{case.scene.name} {draw}".encode()) for case in self.cases)
        draws = [self.model.noise(1, generator=torch.Generator().manual_seed(seed)) for seed in seeds]
        return Noise(torch.cat([noise.plan for noise in draws]), torch.cat([noise.video for noise in draws]))
