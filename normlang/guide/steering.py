"""The hook that a sampler calls at each denoising step. It applies swaps, keeps to the window, and keeps the record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from torch import Tensor

from normlang.errors import InputError
from normlang.guide.binding import Binding, Push
from normlang.guide.guide import Guide
from normlang.guide.solution import StepRecord


class Step(Protocol):
    def __call__(self, clean: Tensor, t: float | None = None, velocity: Tensor | None = None) -> Tensor:
        """Steer a clean estimate. `t` is the share of noise, from 1 down to 0; without it every step is guided.

        Only the clip of the `paper` and `sum` methods reads the sampler's `velocity`.
        """
        ...


Run = Callable[[Step], Tensor]
"""Samples plans, from the same noise each time, passing each clean estimate through the step."""


@dataclass(frozen=True)
class Schedule:
    """When guidance acts, and how hard the baselines push."""

    strength: float = 40.0
    """λ of the paper's Eq. 3, for the `paper` and `sum` methods."""
    window: tuple[float, float] = (0.05, 0.8)
    """Guidance acts while t lies between these."""
    clip: float | None = 2.0
    """For `paper` and `sum`: the longest correction, as a multiple of the model's own velocity."""

    def __post_init__(self) -> None:
        if not all(0 <= end <= 1 for end in self.window):
            raise InputError(f"both ends of the guidance window must be between 0 and 1, not {self.window}")
        if not 0 <= self.strength < float("inf") or not (self.clip is None or self.clip > 0):
            raise InputError("λ must be at least 0, and the clip above 0")

    def guides(self, t: float | None) -> bool:
        return t is None or min(self.window) <= t <= max(self.window)


@dataclass
class Steering:
    """The first guided run: the one that swaps act on."""

    guide: Guide
    binding: Binding
    """The rules that govern the next step."""
    swaps: Mapping[int, Binding]
    schedule: Schedule
    steps: list[StepRecord] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._live = self.binding

    def refresh(self, plans: Tensor) -> None:
        """Take up whatever the guide has been told since the last look."""
        if (live := self.guide.bind(plans)) is not self._live:
            self.binding = self._live = live

    def run(self, run: Run, push: Callable[[Binding, Tensor, float | None, Tensor | None], Push]) -> Tensor:
        def step(clean: Tensor, t: float | None = None, velocity: Tensor | None = None) -> Tensor:
            index, t = len(self.steps), None if t is None else float(t)
            self.refresh(clean)
            self.binding = self.swaps.get(index, self.binding)
            idle = Push(clean, [() for _ in clean], [{} for _ in clean])
            done = push(self.binding, clean, t, velocity) if self.schedule.guides(t) else idle
            self.steps.append(StepRecord(index, t, self.binding.rules, done.pushed, done.overridden))
            return done.plans

        return run(step)
