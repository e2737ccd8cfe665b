"""How each rule came out, and which comparison, moment and road user decided it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from normlang.analysis.rules import FUTURE, PAST, Node, Rule
from normlang.energy.demand import Clause
from normlang.energy.facts import COMPARISONS
from normlang.energy.logic import counted, margin, number, operands
from normlang.energy.readings import FLAGS
from normlang.energy.scope import Scope


@dataclass(frozen=True)
class Verdict:
    name: str
    level: str
    holds: bool | None
    """None for an objective."""
    margin: float | None
    """Exact, in SI units, and perhaps infinite; None for an objective."""
    unit: str
    """That of the deciding comparison, or of an objective's value."""
    energy: float
    """Weighted."""
    time: float | None = None
    """Seconds from now at which the rule was worst."""
    against: str | None = None
    """The id of the agent, light, sign or crosswalk against which it was worst."""
    vacuous: bool = False
    """There was nothing to judge."""
    blocked_by: str | None = None
    """What kept guidance from meeting it."""


@dataclass
class _Finding:
    unit: str
    time: float | None = None
    against: str | None = None


@dataclass(frozen=True)
class _Spots:
    """Where to look for some plans' causes. Each tensor has a row per plan, and perhaps a column per option."""

    scope: Scope
    node: Node
    absent: bool
    case: Tensor
    sample: Tensor
    valid: Tensor | bool = True

    def margins(self) -> Tensor:
        return self.scope.spread(margin(self.scope, self.node, self.absent))[self.case, 0, self.sample]


def appraise(rule: Rule, scope: Scope, energy: Tensor) -> list[Verdict]:
    """An objective's verdicts on B rows of one plan each, whose weighted values are `energy` (B,)."""
    unbounded = scope.spread(number(scope, rule.body))[:, 0, scope.clock.now].isinf()
    vacuous = unbounded & (not scope.facts[rule.body].undefined)
    return [
        Verdict(rule.name, rule.level, None, None, rule.body.unit, value, vacuous=idle)
        for value, idle in zip(energy.tolist(), vacuous.tolist(), strict=True)
    ]


def judge(rule: Rule, clauses: Sequence[Clause], energy: Tensor) -> list[Verdict]:
    """A constraint's verdicts on B rows of one plan each, whose weighted energies are `energy` (B,)."""
    unit = next((comparison.unit for comparison in rule.body.comparisons()), "")
    findings = [_Finding(unit) for _ in range(len(energy))]
    worst = [_worst(clause, len(energy)) for clause in clauses]
    least, deciding = torch.stack([torch.full_like(energy, math.inf), *(value for value, _, _ in worst)]).min(0)
    tested = least < math.inf
    for index, (clause, (_, case, sample)) in enumerate(zip(clauses, worst, strict=True), 1):
        demand, rows = clause.demand, (deciding == index).nonzero()[:, 0]
        if len(rows):
            _explain_clause(clause, case[rows], sample[rows] + demand.samples.start, least[rows], findings)
        if demand.scope.facts[clause.leaf].flag:
            judged = demand.full(tested.new_ones(()) if demand.judged is None else demand.judged)
            tested[demand.scope.row[judged.flatten(1).any(1)]] = True

    least_allowed = -rule.tolerance
    return [
        Verdict(rule.name, rule.level, value >= least_allowed, value + 0.0, f.unit, cost, f.time, f.against, not seen)
        for value, cost, seen, f in zip(least.tolist(), energy.tolist(), tested.tolist(), findings, strict=True)
    ]


def _worst(clause: Clause, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's least term, and its case and sample; the first, if several are equal."""
    row, (least, sample) = clause.demand.scope.row, clause.margins[:, 0].min(-1)
    value = least.new_full((count,), math.inf).scatter_reduce(0, row, least, "amin")
    cases = torch.arange(len(row), device=row.device).where(least == value[row], len(row) - 1)
    case = row.new_full((count,), len(row) - 1).scatter_reduce(0, row, cases, "amin")
    return value, case, sample[case]


def _explain_clause(clause: Clause, case: Tensor, sample: Tensor, value: Tensor, findings: list[_Finding]) -> None:
    demand, scope = clause.demand, clause.demand.scope
    _note(_Spots(scope, clause.leaf, True, case, sample), findings)
    if clause.leaf.op in COMPARISONS and not demand.alternatives:
        return
    every = torch.arange(scope.clock.length, device=case.device)
    here = [_Spots(scope, node, True, case[:, None], sample[:, None]) for node in (clause.leaf, *demand.alternatives)]
    earlier = [_Spots(scope, node, True, case[:, None], every) for node in demand.alternatives]
    _follow(here + earlier, value, findings)


def _follow(options: Sequence[_Spots], value: Tensor, findings: list[_Finding]) -> None:
    """Go down into the first option that has each plan's margin, until a comparison or a flag is reached."""
    open_ = torch.ones_like(value, dtype=torch.bool)
    for option in options:
        if not open_.any() or (option.scope.facts[option.node].flag and value.isfinite().all()):
            continue
        matches = (option.margins().to(value.dtype) == value[:, None]) & option.valid
        found = (matches.any(1) & open_).nonzero()[:, 0]
        if not len(found):
            continue
        open_[found] = False
        column = matches[found].byte().argmax(1)
        case, sample = (index.expand_as(matches)[found, column] for index in (option.case, option.sample))
        spots = _Spots(option.scope, option.node, option.absent, case, sample)
        _note(spots, findings)
        _follow(list(_options(spots)), -value[found] if option.node.op == "not" else value[found], findings)


def _options(spots: _Spots) -> Iterator[_Spots]:
    """The operands' terms among which a formula's margin was chosen."""
    scope, node, case, sample = spots.scope, spots.node, spots.case[:, None], spots.sample[:, None]
    if node.op in COMPARISONS or node.op in FLAGS:
        return
    for operand, absent in (
        reversed(operands(node, spots.absent)) if node.op in FUTURE + PAST else operands(node, spots.absent)
    ):
        if node.op in ("forall", "exists"):
            inner = scope.each(node.binder)
            if inner.shape[0]:
                members, counts = inner.lookup[spots.case], counted(inner, node)
                valid = (members >= 0) & (True if counts is None else inner.spread(counts)[members, 0, sample])
                yield _Spots(inner, operand, absent, members, sample, valid)
        elif node.op in FUTURE + PAST:
            first, last = scope.clock.window(node)
            first = 0 if node.op in ("until", "since") and absent else first
            every = torch.arange(scope.clock.length, device=case.device)
            away = every - sample if node.op in FUTURE else sample - every
            valid = (first <= away) & (away <= last) & (scope.stage.in_plan if node.op in FUTURE else True)
            yield _Spots(scope, operand, absent, case, every, valid)
        else:
            yield _Spots(scope, operand, absent, case, (sample - int(node.op == "previous")).clamp_min(0))


def _note(spots: _Spots, findings: list[_Finding]) -> None:
    scope, node, clock = spots.scope, spots.node, spots.scope.clock
    atom = node.op in COMPARISONS or node.op in FLAGS
    whole = atom and scope.facts[node].ahead == math.inf
    named = next((str(n.value) for n in node.walk() if n.op == "agent"), None) if atom else None
    against: list[str | None] = [named] * len(spots.case)
    if scope.variable is not None and scope.member is not None:
        ids = scope.stage.ids(scope.variable[1])
        places = zip(scope.scene[spots.case].tolist(), scope.member[spots.case].tolist(), strict=True)
        against = [ids[scene][member] for scene, member in places]
    for row, sample, name in zip(scope.row[spots.case].tolist(), spots.sample.tolist(), against, strict=True):
        finding = findings[row]
        finding.time = round((clock.horizon if whole else sample - clock.now) * clock.dt, 9)
        finding.against = finding.against or name
        if node.op in COMPARISONS:
            finding.unit = node.unit
