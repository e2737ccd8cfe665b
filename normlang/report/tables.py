"""Every table, as plain cells. The terminal and the page each draw them, so the two cannot disagree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import numpy as np

from normlang.energy.verdicts import Verdict
from normlang.guide.binding import NO_SOLUTION
from normlang.report.findings import Findings
from normlang.report.outcome import Comparison, Outcome, StepSummary
from normlang.report.text import listed, signed

Tone = Literal["plain", "good", "bad", "quiet"]


@dataclass(frozen=True)
class Cell:
    text: str
    tone: Tone = "plain"
    numeric: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    keys: int = 0
    """In a table that may be split to fit, how many leading columns every part repeats."""


def checked(title: str, verdicts: Mapping[str, Verdict]) -> Table:
    rows = [[Cell(v.level, "quiet"), Cell(v.name), _status(v), _margin(v), _detail(v)] for v in verdicts.values()]
    return Table(title, ["level", "rule", "verdict", "margin", "worst"], rows)


def compared(title: str, plan: Comparison) -> Table:
    before = plan.unguided.verdicts
    rows = [
        [Cell(v.level, "quiet"), Cell(v.name), _margin(before[v.name]), _margin(v), _status(v), _detail(v)]
        for v in plan.guided.verdicts.values()
    ]
    return Table(title, ["level", "rule", "unguided", "guided", "verdict", "worst"], rows)


def matrix(title: str, columns: Mapping[str, Mapping[str, Verdict]]) -> Table:
    """Margins in SI units, with a row for each rule and a column for each plan."""
    rows = [
        [Cell(v.level, "quiet"), Cell(v.name), *(_brief(column[v.name]) for column in columns.values())]
        for v in next(iter(columns.values())).values()
    ]
    return Table(f"{title} (SI units; ! broken, · vacuous)", ["level", "rule", *columns], rows, keys=2)


def steps(plan: Comparison) -> Table:
    """A row for each run of like steps, and a column for each rule that took part."""
    names = list(dict.fromkeys(name for step in plan.steps for name in (*step.pushed, *step.overridden)))
    rows = []
    for cells, group in groupby(plan.steps, key=lambda step: [_role(step, name) for name in names]):
        indices = [step.index for step in group]
        rows.append([_span(indices[0], indices[-1]), *cells])
    return Table("Which rule pushed, and which was overridden", ["steps", *names], rows if names else [], keys=1)


def reigns(outcome: Outcome) -> Table:
    rows = [
        [_span(reign.first, reign.last), Cell(reign.rules.source), Cell(listed(r.name for r in reign.rules.rules))]
        for reign in outcome.reigns
    ]
    return Table("Which rules governed which steps", ["steps", "file", "rules"], rows)


def sampled(outcome: Outcome) -> list[Table]:
    """The first sample's verdicts, every sample's margins if there are several, and the swaps if there were any."""
    first = outcome.plans[0]
    return [
        compared(f"{first.scene.name}, {first.label}", first),
        *([samples(outcome)] if len(outcome.plans) > 1 else []),
        *([reigns(outcome)] if len(outcome.reigns) > 1 else []),
    ]


def samples(outcome: Outcome) -> Table:
    return matrix("Margins of every sample", {plan.label: plan.guided.verdicts for plan in outcome.plans})


def rehearsed(outcome: Outcome) -> list[Table]:
    """The tables of a dry run."""
    findings = Findings.of(outcome)
    kinds = {"never fired": findings.never_fired, "always fired": findings.always_fired, "vacuous": findings.vacuous}
    coverage = [[Cell(kind), Cell(listed(names), "plain" if names else "quiet")] for kind, names in kinds.items()]
    conflicts = [
        [Cell(c.winner), Cell(c.loser), Cell(listed(c.trajectories, 2)), Cell(listed(c.unmet, 2), _tone(not c.unmet))]
        for c in findings.conflicts
    ]
    return [
        matrix("Margins before steering", {plan.label: plan.unguided.verdicts for plan in outcome.plans}),
        matrix("Margins after steering", {plan.label: plan.guided.verdicts for plan in outcome.plans}),
        Table("Before and after", ["trajectory", "travels", "ends at", "unmet"], [_change(p) for p in outcome.plans]),
        Table("Coverage", ["finding", "rules"], coverage),
        Table("Conflicts", ["won", "gave way", "on", "left broken on"], conflicts),
    ]


def _role(step: StepSummary, name: str) -> Cell:
    if name not in step.overridden:
        return Cell("pushed" if name in step.pushed else "", "good")
    return Cell(f"{'pushed, but ' if name in step.pushed else ''}overridden by {step.overridden[name]}", "quiet")


def _change(plan: Comparison) -> list[Cell]:
    both = plan.unguided.states, plan.guided.states
    distances = " → ".join(f"{np.hypot(*np.diff(states[:, :2], axis=0).T).sum():5.1f}" for states in both)
    speeds = " → ".join(f"{abs(states[-1, 3]):4.1f}" for states in both)
    unmet = listed((f"{v.name} ({_blocker(v)})" if v.blocked_by else v.name for v in plan.guided.broken), 2)
    return [
        Cell(plan.label),
        Cell(f"{distances} m", numeric=True),
        Cell(f"{speeds} m/s", numeric=True),
        Cell(unmet, _tone(not plan.guided.broken)),
    ]


def _tone(holds: bool | None, vacuous: bool = False) -> Tone:
    return "quiet" if vacuous else "plain" if holds is None else "good" if holds else "bad"


def _status(verdict: Verdict) -> Cell:
    tone = _tone(verdict.holds, verdict.vacuous)
    return Cell({"plain": "objective", "bad": "BROKEN", "quiet": "vacuous", "good": "holds"}[tone], tone)


def _margin(verdict: Verdict) -> Cell:
    """A constraint's margin, or an objective's weighted value."""
    text = f"{verdict.energy:.4g}" if verdict.margin is None else signed(verdict.margin, verdict.unit)
    return Cell(text, _tone(verdict.holds, verdict.vacuous), numeric=True)


def _brief(verdict: Verdict) -> Cell:
    tone = _tone(verdict.holds, verdict.vacuous)
    text = f"{verdict.energy:.4g}" if verdict.margin is None else signed(verdict.margin)
    return Cell({"quiet": "·", "bad": f"!{text}"}.get(tone, text), tone, numeric=True)


def _blocker(verdict: Verdict) -> str:
    return NO_SOLUTION if verdict.blocked_by == NO_SOLUTION else f"blocked by {verdict.blocked_by}"


def _detail(verdict: Verdict) -> Cell:
    parts = [
        verdict.time is not None and f"at {verdict.time:g} s",
        verdict.against and f"against {verdict.against}",
        verdict.blocked_by and _blocker(verdict),
    ]
    return Cell(", ".join(part for part in parts if part), "plain" if verdict.holds is False else "quiet")


def _span(first: int, last: int) -> Cell:
    return Cell(str(first) if first == last else f"{first}–{last}")
