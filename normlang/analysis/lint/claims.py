"""Reads rules as claims about one signal, and decides whether such claims can be true together.

A claim is first tried at a few telling values, which settles nearly every question in a sound file. Only when no value
fits is sympy loaded, to prove that none does.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from normlang.analysis.graph import FOLDS
from normlang.analysis.rules import Node

_LOGIC = ("and", "or", "not", "ge", "gt")
_MAX_NODES = 40
_RANGES = {
    "sin": (-1.0, 1.0),
    "cos": (-1.0, 1.0),
    "wrap": (-math.pi, math.pi),
    **dict.fromkeys(("abs", "sqrt", "hypot", "count"), (0.0, math.inf)),
}


@dataclass(frozen=True, eq=False)
class Claim:
    """`formula` has a margin of at least -`tolerance`: at all times in `window`, or at some time."""

    formula: Node
    tolerance: float
    always: bool = True
    window: tuple[float, float] = (0.0, 0.0)
    over: tuple[tuple[int, str], ...] = ()
    """The `forall`s around it. They may range over nothing, so then it contradicts no other claim."""
    signal: Node | None = None
    """The only thing that `formula` depends on. A formula that is a constant is its own signal."""


def claims(claim: Claim, timed: bool = False) -> Iterator[Claim]:
    """Claims that together mean the same as `claim`. Those that are not about one signal have none."""
    node = claim.formula
    if node.op == "and" and claim.always:
        for part in node.args:
            yield from claims(replace(claim, formula=part), timed)
    elif node.op == "forall" and claim.always:
        yield from claims(replace(claim, formula=node.args[0], over=(*claim.over, node.binder)), timed)
    elif node.op in ("always", "eventually") and not timed:
        yield from claims(replace(claim, formula=node.args[0], always=node.op == "always", window=node.window), True)
    else:
        yield replace(claim, signal=_signal(node))


def _signal(formula: Node) -> Node | None:
    signals: set[Node] = set()

    def visit(node: Node, numeric: bool) -> bool:
        """Whether `node` is logic over comparisons. Whatever is not linear, or abs, is a signal of its own."""
        if not numeric:
            return node.op == "const" or (
                node.op in _LOGIC and all(visit(arg, node.op in ("ge", "gt")) for arg in node.args)
            )
        if node.op == "const":
            return math.isfinite(node.number)
        scaled = (node.op == "mul" and node.args[0].op == "const") or (
            node.op in ("mul", "div") and node.args[1].op == "const"
        )
        plain_abs = (
            node.op == "abs" and sum(part.op == "abs" for part in node.walk()) == 1 and len(list(node.walk())) < 12
        )
        if scaled or plain_abs or node.op in ("add", "sub", "neg"):
            return all(visit(arg, True) for arg in node.args)
        signals.add(node)
        return True

    if len(list(formula.walk(skip=("field", "savgol")))) > _MAX_NODES or not visit(formula, False) or len(signals) > 1:
        return None
    return signals.pop() if signals else formula


def impossible(true: Sequence[Claim], false: Sequence[Claim] = ()) -> bool:
    """Whether it is proven that no value of their one signal makes all of `true` hold and all of `false` fail."""
    wanted = [*((claim, True) for claim in true), *((claim, False) for claim in false)]
    signal = wanted[0][0].signal
    assert signal is not None
    low, high = _range(signal)
    for value in (value for claim, _ in wanted for value in _telling_values(claim)):
        if low <= value <= high and all(_holds(claim, value) == truth for claim, truth in wanted):
            return False
    import sympy

    possible = sympy.Interval(low, high)
    for claim, truth in wanted:
        possible = possible & _solutions(claim) if truth else possible - _solutions(claim)
    return possible.is_empty is True


def _range(signal: Node) -> tuple[float, float]:
    is_speed = signal.op == "field" and signal.value == "speed" and signal.args[0].op == "ego"
    if is_speed or (signal.op == "pow" and signal.number % 2 == 0):
        return 0.0, math.inf
    return _RANGES.get(signal.op, (-math.inf, math.inf))


@lru_cache(maxsize=1024)
def _telling_values(claim: Claim) -> tuple[float, ...]:
    constants = [node.number for node in claim.formula.walk() if node.op == "const" and math.isfinite(node.number)]
    nudges = (0.0, 2 * claim.tolerance + 1e-6, -2 * claim.tolerance - 1e-6)
    return (0.0, 1e9, -1e9, *(sign * value + nudge for value in constants for sign in (1, -1) for nudge in nudges))


@lru_cache(maxsize=65536)
def _holds(claim: Claim, value: float) -> bool:
    def margin(node: Node) -> float:
        if node.op == "const":
            return node.number
        if node == claim.signal and node.op not in _LOGIC:
            return value
        args = [margin(arg) for arg in node.args]
        if node.op in ("and", "or"):
            return min(args) if node.op == "and" else max(args)
        return FOLDS[{"not": "neg", "ge": "sub", "gt": "sub"}.get(node.op, node.op)](*args)

    return margin(claim.formula) >= -claim.tolerance


@lru_cache(maxsize=1024)
def _solutions(claim: Claim) -> Any:
    """The exact set of the signal's values for which the claim's formula holds."""
    import sympy

    x = sympy.Symbol("x", real=True)

    def term(node: Node) -> Any:
        if node.op == "const":
            return sympy.Rational(repr(node.number))
        return x if node == claim.signal else FOLDS[node.op](*map(term, node.args))

    def solve(node: Node, sign: int) -> Any:
        if node.op == "const":
            return sympy.Reals if sign * node.number > 0 else sympy.EmptySet
        if node.op == "not":
            return solve(node.args[0], -sign)
        if node.op in ("and", "or"):
            join = sympy.Intersection if (node.op == "and") == (sign > 0) else sympy.Union
            return join(*(solve(arg, sign) for arg in node.args))
        margin = sign * (term(node.args[0]) - term(node.args[1]))
        return not_negative(margin + sympy.Rational(repr(claim.tolerance)))

    def not_negative(line: Any) -> Any:
        """For a line that `abs` may fold. `sympy.solveset` takes far longer over one."""
        if folds := line.atoms(sympy.Abs):
            fold = folds.pop()
            sides = fold.args[0], -fold.args[0]
            return sympy.Union(*(not_negative(side) & not_negative(line.subs(fold, side)) for side in sides))
        slope, offset = line.diff(x), line.subs(x, 0)
        if slope == 0:
            return sympy.Reals if offset >= 0 else sympy.EmptySet
        return sympy.Interval(*sorted([-offset / slope, slope * sympy.oo]))

    return solve(claim.formula, 1)
