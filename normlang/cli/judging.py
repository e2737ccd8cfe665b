"""The work of `check`: scenes are read a batch at a time, and those whose plans have one shape are judged together."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from normlang.analysis.rules import RuleSet
from normlang.cli.folders import Line, batches
from normlang.energy.trace import Trace
from normlang.energy.verdicts import Verdict
from normlang.errors import InputError
from normlang.guide.guide import Guide
from normlang.guide.layout import Layout
from normlang.report import documents, tables
from normlang.report.traces import traced
from normlang.scene.plans import Plans, doubt, recorded_plan
from normlang.scene.scene import Scene

_BATCH = 64
"""Plans judged in one call, unless one scene has more."""


@dataclass(frozen=True)
class Judgement:
    scene: str
    samples: Sequence[str]
    verdicts: Sequence[dict[str, Verdict]]
    traced_rule: str | None
    traces: Sequence[Trace]

    @property
    def broken(self) -> bool:
        return any(verdict.holds is False for plan in self.verdicts for verdict in plan.values())

    def document(self) -> documents.Document:
        return documents.checked(self.scene, self.samples, self.verdicts, self.traces)

    def tables(self) -> Iterator[tables.Table]:
        for index, plan in enumerate(self.verdicts):
            yield tables.checked(
                f"{self.scene}, sample {self.samples[index]}" if len(self.verdicts) > 1 else self.scene, plan
            )
            if self.traced_rule:
                yield traced(self.traces[index], plan[self.traced_rule])


@dataclass(frozen=True)
class _Case:
    source: Path
    scene: Scene
    samples: Sequence[str]
    plans: Plans
    dt: float


@dataclass(frozen=True)
class Judge:
    rules: RuleSet
    plans: tuple[Sequence[str], Plans, float] | None
    """The plans for every scene, with their names and time step; if None, each scene's recorded plan."""
    traced_rule: str | None
    at: float | None
    ego: str | None

    def one(self, source: str) -> Judgement:
        return self._together([self._read(source)])[0]

    def lines(self, sources: Sequence[Path]) -> Iterator[Line]:
        """In the order of `sources`, holding only one batch of scenes at a time."""
        for batch in batches(sources, max(1, _BATCH // len(self.plans[0])) if self.plans else _BATCH):
            lines, alike = {}, defaultdict(list)
            for source in batch:
                try:
                    case = self._read(source)
                    alike[case.dt, case.plans.shape].append(case)
                except (InputError, OSError) as error:
                    lines[source] = Line.failed(source, error)
            lines |= {source: line for cases in alike.values() for source, line in self._isolating(cases).items()}
            yield from (lines[source] for source in batch)

    def _read(self, source: str | Path) -> _Case:
        scene = Scene.load(source, at=self.at, ego=self.ego)
        if self.plans and (reason := doubt(*self.plans[1:], scene)):
            warnings.warn(f"{scene.name}: {reason}", stacklevel=1)
        return _Case(Path(source), scene, *(self.plans or (["0"], *recorded_plan(scene))))

    def _isolating(self, cases: Sequence[_Case]) -> dict[Path, Line]:
        """Halve a batch that fails until the scenes at fault stand alone."""
        sources = [case.source for case in cases]
        try:
            judged = zip(sources, self._together(cases), strict=True)
            return {source: Line.of(source, found.document(), int(found.broken)) for source, found in judged}
        except InputError as error:
            if len(cases) == 1:
                return {sources[0]: Line.failed(sources[0], error)}
        return self._isolating(cases[: len(cases) // 2]) | self._isolating(cases[len(cases) // 2 :])

    def _together(self, cases: Sequence[_Case]) -> list[Judgement]:
        guide = Guide(self.rules, [case.scene for case in cases], Layout(dt=cases[0].dt))
        plans = torch.from_numpy(np.concatenate([case.plans for case in cases]))
        verdicts, traces = guide.check(plans), guide.trace(plans, self.traced_rule) if self.traced_rule else []
        each = len(cases[0].plans)
        return [
            Judgement(case.scene.name, case.samples, verdicts[i : i + each], self.traced_rule, traces[i : i + each])
            for i, case in zip(range(0, len(plans), each), cases, strict=True)
        ]
