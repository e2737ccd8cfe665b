"""One plan beside the plan that the same noise gave with no rules: the unit that every report is made of."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch

from normlang.analysis.rules import RuleSet
from normlang.energy.verdicts import Verdict
from normlang.guide.guide import Guide
from normlang.guide.solution import Solution
from normlang.motion.polyline import Array
from normlang.report.text import listed
from normlang.scene.scene import Scene


@dataclass(frozen=True)
class Judged:
    states: Array
    """(1 + T, 4): the ego's state at t = 0, then the plan."""
    verdicts: Mapping[str, Verdict]
    margins: Mapping[str, Array]
    """Each rule's least margin at each of the plan's T rows."""

    @property
    def broken(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts.values() if verdict.holds is False]


@dataclass(frozen=True)
class StepSummary:
    index: int
    t: float | None
    pushed: tuple[str, ...]
    overridden: Mapping[str, str]
    """Rule, to the higher rule that overrode it."""


@dataclass(frozen=True)
class Comparison:
    label: str
    scene: Scene
    rules: RuleSet
    times: Array
    """(1 + T,), from 0."""
    unguided: Judged
    guided: Judged
    origin: str
    steps: tuple[StepSummary, ...]


@dataclass(frozen=True)
class Reign:
    """The steps, both ends included, that one set of rules governed."""

    first: int
    last: int
    rules: RuleSet


@dataclass(frozen=True)
class Outcome:
    """Everything that a report says about one call of `solve`."""

    rules: RuleSet
    plans: tuple[Comparison, ...]
    reigns: tuple[Reign, ...]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, solution: Solution, guide: Guide, labels: Sequence[str]) -> "Outcome":
        """The plans must be (x, y, heading, speed) in their scenes' frames."""
        scenes = [scene for scene in guide.scenes for _ in range(len(labels) // len(guide.scenes))]
        names = [rule.name for rule in solution.rules.rules]
        order = solution.rules.ranked

        def judge(plans: torch.Tensor, verdicts: Sequence[Mapping[str, Verdict]]) -> Iterator[Judged]:
            timelines = guide.timeline(plans, solution.rules).cpu().numpy()
            for scene, plan, found, timeline in zip(scenes, plans.cpu().numpy(), verdicts, timelines, strict=True):
                now = scene.ego.state
                ranked = {rule.name: found[rule.name] for rule in order}
                yield Judged(np.vstack([now, plan]), ranked, dict(zip(names, timeline, strict=True)))

        unguided = list(judge(solution.unguided, solution.unguided_verdicts))
        guided = list(judge(solution.plans, solution.verdicts))
        times = np.arange(1.0 + solution.plans.shape[1]) * guide.layout.dt
        plans = tuple(
            Comparison(
                label,
                scenes[i],
                solution.rules,
                times,
                unguided[i],
                guided[i],
                solution.origins[i],
                _steps(solution, i),
            )
            for i, label in enumerate(labels)
        )
        return cls(solution.rules, plans, tuple(_reigns(solution)), tuple(solution.notes))

    @property
    def top_level_broken(self) -> bool:
        """Whether a guided plan breaks a rule of the highest level that has any."""
        top = next((rule.level for rule in self.rules.ranked), None)
        return any(verdict.level == top for plan in self.plans for verdict in plan.guided.broken)

    @property
    def summary(self) -> str:
        before = dict.fromkeys(verdict.name for plan in self.plans for verdict in plan.unguided.broken)
        after = dict.fromkeys(verdict.name for plan in self.plans for verdict in plan.guided.broken)
        text = f"Broken without guidance: {listed(before)}. Broken with it: {listed(after)}."
        return f"The top level is not met. {text}" if self.top_level_broken else text


def _steps(solution: Solution, plan: int) -> tuple[StepSummary, ...]:
    return tuple(StepSummary(step.index, step.t, step.pushed[plan], step.overridden[plan]) for step in solution.steps)


def _reigns(solution: Solution) -> Iterator[Reign]:
    for _, group in groupby(solution.steps, key=lambda step: id(step.rules)):
        steps = list(group)
        yield Reign(steps[0].index, steps[-1].index, steps[0].rules)
