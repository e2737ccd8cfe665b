"""Every part of one rule over time, to show why it did or did not fire."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from normlang.analysis.rules import Node, Rule
from normlang.energy.facts import COMPARISONS, QUANTIFIERS
from normlang.energy.functions import FUNCTIONS
from normlang.energy.logic import counted, margin, number, operands
from normlang.energy.readings import FLAGS, READINGS
from normlang.energy.scope import Scope


@dataclass(frozen=True)
class TraceRow:
    depth: int
    text: str
    kind: Literal["formula", "flag", "number"]
    unit: str
    """Empty for a formula that compares several units."""
    values: tuple[float | None, ...]
    """A number's value or a formula's margin, which is infinite for a flag; None while its agent is absent."""
    against: str | None
    """The member that the innermost quantifier around it stands for."""


@dataclass(frozen=True)
class Trace:
    times: tuple[float, ...]
    """From t = 0, where the rule is judged, to the plan's last row."""
    rows: tuple[TraceRow, ...]
    """Each part comes before its own parts, and appears once. A quantifier shows its deciding member."""


def trace(scope: Scope, rule: Rule, against: str | None) -> Trace:
    """The trace of a scope's one plan. A quantifier shows the member called `against`, if it has one."""
    rows = _visit(scope, rule.body, None if rule.objective else True, 0, against, set())
    return Trace(tuple(scope.clock.times[scope.clock.now :].round(9).tolist()), tuple(rows))


def _visit(
    scope: Scope, node: Node, absent: bool | None, depth: int, against: str | None, seen: set[tuple[Scope, Node]]
) -> Iterator[TraceRow]:
    """`absent` is None for a number. Constants, and names of things that have no value, get no row."""
    has_value = absent is not None or node.op in (*FUNCTIONS, *READINGS, "count")
    constant = all(part.op == "const" for part in node.walk() if not part.args)
    if not has_value or (scope, node) in seen or (depth and constant):
        return
    seen.add((scope, node))
    yield _row(scope, node, absent, depth)
    inner = _deciding(scope, node, against) if node.op in QUANTIFIERS else scope
    of_formulas = node.op == "count" or not (absent is None or node.op in COMPARISONS or node.op in FLAGS)
    parts = operands(node, bool(absent)) if of_formulas else [(arg, None) for arg in node.args]
    if inner is not None:
        for part, part_absent in parts:
            yield from _visit(inner, part, part_absent, depth + 1, against, seen)


def _row(scope: Scope, node: Node, absent: bool | None, depth: int) -> TraceRow:
    values: list[float | None] = _series(scope, number(scope, node) if absent is None else margin(scope, node, absent))[
        0
    ].tolist()
    present = scope.present(node) if absent is None or node.op in COMPARISONS or node.op in FLAGS else None
    if present is not None:
        values = [value if here else None for value, here in zip(values, _series(scope, present)[0], strict=True)]
    if absent is None:
        return TraceRow(depth, node.text or node.op, "number", node.unit, tuple(values), _names(scope)[0])
    units = {comparison.unit for comparison in node.comparisons()}
    kind: Literal["flag", "formula"] = "flag" if scope.facts[node].flag else "formula"
    return TraceRow(
        depth, node.text or node.op, kind, units.pop() if len(units) == 1 else "", tuple(values), _names(scope)[0]
    )


def _deciding(scope: Scope, quantifier: Node, against: str | None) -> Scope | None:
    """The scope of one member: `against`, or the one that comes nearest to deciding the quantifier."""
    inner, every = scope.each(quantifier.binder), quantifier.op == "forall"
    if not inner.shape[0]:
        return None
    names = _names(inner)
    if against in names and scope.parent is None:
        return inner.only(inner.row.new_tensor([names.index(against)]))
    values, counts = margin(inner, quantifier.args[0], every) * (1 if every else -1), counted(inner, quantifier)
    values = values.nan_to_num(posinf=torch.finfo(values.dtype).max)
    values = values if counts is None else values.where(counts, math.inf)
    return inner.only(_series(inner, values).amin(-1).argmin()[None])


def _series(scope: Scope, value: Tensor) -> Tensor:
    return scope.spread(value)[:, 0, scope.clock.now :]


def _names(scope: Scope) -> list[str | None]:
    if scope.variable is None or scope.member is None:
        return [None]
    ids = scope.stage.ids(scope.variable[1])
    return [ids[scene][member] for scene, member in zip(scope.scene.tolist(), scope.member.tolist(), strict=True)]
