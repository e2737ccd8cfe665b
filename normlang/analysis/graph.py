"""Makes nodes: folds constants, shares equal nodes, and bounds how large an expression can grow."""

import math
import operator
from collections.abc import Callable, Hashable, Sequence

from normlang.analysis.rules import Node
from normlang.analysis.values import Type, Value, error, quoted
from normlang.syntax import tree
from normlang.syntax.parser import MAX_NESTING
from normlang.units import Unit

MAX_TERMS = 50_000

FOLDS: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "pow": math.pow,
    "abs": abs,
    "min": min,
    "max": max,
    "hypot": math.hypot,
    "sqrt": lambda x: math.sqrt(max(x, 0.0)),
    "sin": math.sin,
    "cos": math.cos,
    "wrap": lambda angle: math.remainder(angle, math.tau),
}


class Graph:
    def __init__(self) -> None:
        self._nodes: dict[Node, Node] = {}
        self.units: dict[Node, Type] = {}
        self._extents: dict[Node, tuple[int, int]] = {}
        """Each node's height, and its number of terms if written out in full."""

    def value(self, expr: tree.Expr, type: Type, op: str, args: Sequence[Node] = (), value: Hashable = None) -> Value:
        return Value(self.node(expr, type, op, args, value), type, expr)

    def node(
        self, expr: tree.Expr, unit: Type, op: str, args: Sequence[Node] = (), value: Hashable = None, text: str = ""
    ) -> Node:
        """`unit` is that of the number, or of the comparison's margin. `text` defaults to that of `expr`."""
        if (folded := _fold(expr, op, args, value)) is not None:
            op, args, value = "const", (), folded
        if op in ("and", "or"):
            args = [part for arg in args for part in (arg.args if arg.op == op else (arg,))]
        label = str(unit) if isinstance(unit, Unit) else "1"
        node = Node(op, tuple(args), value, "" if label == "1" else label, text or expr.span.compact)
        if node not in self._nodes:
            self._extents[node], self.units[node] = self._measure(node, expr), unit
        return self._nodes.setdefault(node, node)

    def _measure(self, node: Node, expr: tree.Expr) -> tuple[int, int]:
        height = 1 + max((self._extents[arg][0] for arg in node.args), default=0)
        terms = 1 + sum(self._extents[arg][1] for arg in node.args)
        if height > MAX_NESTING or terms > MAX_TERMS:
            limit = f"{MAX_NESTING} levels of nesting" if height > MAX_NESTING else f"{MAX_TERMS:,} terms"
            raise error("E002", f"with its definitions expanded, this passes the limit of {limit}", expr.span)
        return height, terms


def _fold(expr: tree.Expr, op: str, args: Sequence[Node], exponent: Hashable) -> float | None:
    numbers = [arg.number if arg.op == "const" else None for arg in args]
    if op == "div" and numbers[1] == 0:
        raise error("E206", f"{quoted(expr)} divides by zero", expr.span)
    if op == "mul" and 0 in numbers:
        return 0.0
    if op not in FOLDS or None in numbers:
        return None
    try:
        result = FOLDS[op](*numbers, *([exponent] if op == "pow" else []))
    except (ValueError, OverflowError):
        result = math.nan
    if math.isnan(result) or (math.isinf(result) and not {math.inf, -math.inf} & set(numbers)):
        raise error("E206", f"{quoted(expr)} has no finite value", expr.span)
    return result
