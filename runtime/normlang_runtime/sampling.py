"""The main job: sample the world model under a guide's rules."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import get_args

import torch
from torch import Tensor

from normlang.analysis.rules import RuleSet
from normlang.errors import InputError
from normlang.guide.guide import Guide
from normlang.guide.layout import Layout
from normlang.guide.solution import Solution
from normlang.guide.solve import Method, solve
from normlang.guide.steering import Schedule, Step
from normlang.motion.frames import to_local, to_world
from normlang_runtime.model.config import Order
from normlang_runtime.model.world_model import Noise, Past, Steer, WorldModel

Progress = Callable[[str, int, int], None]
"""Called with the phase, the steps done and the steps in all."""


@dataclass(frozen=True)
class Result(Solution):
    """Plans are float64 (scenes * samples, T, 4), in their scenes' frames."""

    video: Tensor | None
    """uint8 (scenes, frames, height, width, 3), of each scene's first sample."""
    unguided_video: Tensor | None
    frame_times: tuple[float, ...]


def sample(
    model: WorldModel,
    guide: Guide,
    *,
    samples: int = 1,
    steps: int | None = None,
    cfg: float | None = None,
    method: Method = "priority",
    order: Order | None = None,
    video: bool = True,
    generator: torch.Generator | None = None,
    schedule: Schedule | None = None,
    swaps: Mapping[int, RuleSet] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Sample each of the guide's scenes without and with its rules, from the same noise.

    `steps`, `cfg` and `order` default to the model's own; `method`, `schedule` and `swaps` are those of `solve`.
    """
    order, schedule = order or model.order, schedule or Schedule()
    if guide.layout != Layout(dt=model.dt):
        raise InputError(f"this model needs a guide with the default layout and dt={model.dt:g}")
    if samples < 1 or order not in get_args(Order):
        raise InputError("there must be at least one sample, and the order is plan-first or joint")
    owners = torch.arange(len(guide.scenes), device=model.device).repeat_interleave(samples)
    poses = [scene.ego.state[:3].tolist() for scene in guide.scenes]
    sampler = _Sampler(
        model,
        model.observe(guide.scenes)[owners],
        model.noise(len(owners), generator=generator or torch.default_generator),
        torch.tensor(poses, dtype=torch.float64, device=model.device)[owners, None],
        len(model.times(steps)) - 1,
        cfg,
        progress or (lambda *_: None),
        firsts=slice(None, None, samples),
        joint=order == "joint",
        video=video,
    )
    solution = solve(sampler.run, guide, method=method, schedule=schedule, swaps=swaps)
    guided, unguided = sampler.film(solution, schedule, settled=method == "priority") if video else (None, None)
    return Result(**vars(solution), video=guided, unguided_video=unguided, frame_times=tuple(model.frame_times))


@dataclass
class _Sampler:
    """The model with its past and noise fixed, seen from the scenes' frames."""

    model: WorldModel
    past: Past
    noise: Noise
    origin: Tensor
    """(B, 1, 3) each plan's ego, in its scene's frame."""
    steps: int
    cfg: float | None
    progress: Progress
    firsts: slice
    """Each scene's first sample: the one that gets a video."""
    joint: bool
    video: bool
    _videos: list[Tensor | None] = field(default_factory=list)
    """One for each run so far: what joint sampling made along with the plans."""

    def run(self, step: Step) -> Tensor:
        phase, done = ["unguided", "guided", "fewer levels"][min(len(self._videos), 2)], count(1)

        def steer(clean: Tensor, velocity: Tensor, t: float) -> Tensor:
            placed = to_world(clean, self.origin)
            steered = step(placed, t, velocity)
            self.progress(phase, next(done), self.steps)
            return clean if steered is placed else to_local(steered, self.origin)

        if self.joint:
            plans, frames = self._jointly(slice(None), steer, decode=self.video and len(self._videos) < 2)
        else:
            plans = self.model.roll_plan(self.past, self.noise, steps=self.steps, cfg=self.cfg, steer=steer)
            frames = None
        self._videos.append(None if frames is None else frames[self.firsts])
        return to_world(plans, self.origin)

    def film(self, solution: Solution, schedule: Schedule, settled: bool) -> tuple[Tensor | None, Tensor | None]:
        """The guided and unguided videos."""
        plans, unguided = (to_local(p, self.origin)[self.firsts] for p in (solution.plans, solution.unguided))
        self.progress("video", 0, 2)
        before = self._videos[0] if self.joint else self._given(unguided)
        self.progress("video", 1, 2)
        if not self.joint:
            after: Tensor | None = self._given(plans)
        elif settled:  # The final plan comes from no single run, so one more is steered to it.
            after = self._jointly(self.firsts, lambda clean, _, t: plans if t <= max(schedule.window) else clean)[1]
        else:
            after = self._videos[-1]
        self.progress("video", 2, 2)
        return after, before

    def _given(self, plans: Tensor) -> Tensor:
        past, noise = self.past[self.firsts], self.noise[self.firsts]
        return self.model.roll_video(past, noise, plans, steps=self.steps, cfg=self.cfg)

    def _jointly(self, rows: slice, steer: Steer, decode: bool = True) -> tuple[Tensor, Tensor | None]:
        past, noise = self.past[rows], self.noise[rows]
        return self.model.roll_jointly(past, noise, steps=self.steps, cfg=self.cfg, steer=steer, decode=decode)
