"""Rules that can never hold or never fail, alone or beside another. Only what is proven is reported."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice

from normlang.analysis.checker import Checker
from normlang.analysis.lint.claims import Claim, claims, impossible
from normlang.analysis.rules import Node, Rule
from normlang.syntax import tree
from normlang.syntax.diagnostics import Diagnostic

MAX_CLAIMS = 300
"""Claims are compared in pairs, so only this many of a file's are."""
MAX_FINDINGS = 50
_STEP = 0.1
"""Seconds between the samples of a default plan."""
_RUNS_OFF = "At the plan's last row the inner window is empty, and so {1}. End the outer one sooner: `{0}[0 s, 2 s]`."


@dataclass(frozen=True)
class _Constraint:
    statement: tree.Rule
    rule: Rule
    claims: tuple[Claim, ...]

    def warning(self, code: str, message: str, advice: str) -> Diagnostic:
        return Diagnostic(code, message, self.statement.body.span, advice)

    def __str__(self) -> str:
        return f"`{self.rule.name}` ({self.statement.span})"


def check(checker: Checker) -> Iterator[Diagnostic]:
    return islice(_findings(checker), MAX_FINDINGS)


def _findings(checker: Checker) -> Iterator[Diagnostic]:
    sound = []
    for constraint in _constraints(checker):
        if finding := _alone(constraint):
            yield finding
        else:
            sound.append(constraint)
    for index, constraint in enumerate(sound):
        peers = [other for other in sound[index + 1 :] if other.rule.level == constraint.rule.level]
        finding = _conflict(constraint, sound[:index]) or _redundancy(constraint, sound[:index], peers, checker)
        if finding:
            yield finding


def _constraints(checker: Checker) -> Iterator[_Constraint]:
    """Highest level first."""
    budget = MAX_CLAIMS
    for statement, rule in sorted(checker.rules.items(), key=lambda item: checker.rank(item[1])):
        if not rule.objective:
            whole = Claim(rule.body, rule.tolerance)
            parts = tuple(islice(claims(whole), budget + 1))
            if (budget := budget - len(parts)) < 0:
                return
            yield _Constraint(statement, rule, parts)


def _alone(constraint: _Constraint) -> Diagnostic | None:
    parts = constraint.claims
    for claim in parts:
        if claim.always and not claim.over and _runs_off(claim, "eventually", "until"):
            return constraint.warning("W401", "this rule can never hold", _RUNS_OFF.format("always", "false"))
        if len(parts) == 1 and not claim.always and _runs_off(claim, "always"):
            return constraint.warning("W402", "this rule can never fail", _RUNS_OFF.format("eventually", "true"))
        if claim.signal and not claim.over and impossible([claim]):
            return constraint.warning("W401", "this rule can never hold", f"Nothing satisfies `{claim.formula.text}`.")
    for first, second in combinations(parts, 2):
        if _contradict(first, second):
            return constraint.warning("W401", "this rule can never hold", _clash(first, second))
    if all(claim.signal and impossible([], [claim]) for claim in parts):
        return constraint.warning("W402", "this rule can never fail", "Check its bounds, or remove it.")
    return None


def _runs_off(claim: Claim, *operators: str) -> bool:
    """Whether the claim reaches the plan's last row, where its formula's window has no sample."""
    return claim.window[1] == math.inf and claim.formula.op in operators and claim.formula.window[0] > 0


def _conflict(constraint: _Constraint, earlier: list[_Constraint]) -> Diagnostic | None:
    for other in earlier:
        for theirs, ours in ((theirs, ours) for theirs in other.claims for ours in constraint.claims):
            if not _contradict(theirs, ours):
                continue
            if other.rule.level == constraint.rule.level:
                return constraint.warning("W403", f"this rule contradicts {other}", _clash(theirs, ours))
            message = f"this rule is unreachable: it contradicts {other}, of the higher level `{other.rule.level}`"
            return constraint.warning("W405", message, _clash(theirs, ours))
    return None


def _redundancy(
    constraint: _Constraint, earlier: list[_Constraint], later: list[_Constraint], checker: Checker
) -> Diagnostic | None:
    """A stricter rule on a lower level leaves the looser one a purpose, and so does tightening a used file's rule."""
    source = constraint.statement.span.source
    for other in [*earlier, *(peer for peer in later if not _subsumes(constraint, peer))]:
        if source in (checker.project.root.source, other.statement.span.source) and _subsumes(other, constraint):
            message = f"this rule is subsumed by {other}: it holds whenever that one does"
            return constraint.warning(
                "W404", message, "Remove it, or move it to a higher level than the stricter rule."
            )
    return None


def _subsumes(strict: _Constraint, loose: _Constraint) -> bool:
    return all(any(_implies(theirs, ours) for theirs in strict.claims) for ours in loose.claims)


def _contradict(first: Claim, second: Claim) -> bool:
    if not _same_signal(first.signal, second.signal) or first.over or second.over:
        return False
    if not first.always:
        first, second = second, first
    meet = _overlap(first, second) if second.always else _inside(second, first)
    return first.always and meet and impossible([first, second])


def _implies(first: Claim, second: Claim) -> bool:
    if first.over != second.over:
        return False
    if first.always:
        covers = _inside(second, first) if second.always else _overlap(first, second)
    else:
        covers = not second.always and _inside(first, second)
    if covers and first.formula == second.formula:
        return first.tolerance <= second.tolerance
    return covers and _same_signal(first.signal, second.signal) and impossible([first], [second])


def _same_signal(first: Node | None, second: Node | None) -> bool:
    return first is not None and first == second


def _inside(inner: Claim, outer: Claim) -> bool:
    """The window (0, 0) stands for t = 0, which future operators do not judge."""
    if inner.window[1] == 0:
        return outer.window[1] == 0
    return outer.window[0] <= inner.window[0] and inner.window[1] <= outer.window[1]


def _overlap(first: Claim, second: Claim) -> bool:
    """Whether the windows share a sample: by nesting, or at the default time step."""
    start, end = max(first.window[0], second.window[0], _STEP), min(first.window[1], second.window[1])
    next_sample = start + (1e-9 - start) % _STEP
    return _inside(first, second) or _inside(second, first) or next_sample <= end + 2e-9


def _clash(first: Claim, second: Claim) -> str:
    return f"`{first.formula.text}` and `{second.formula.text}` cannot be true together."
