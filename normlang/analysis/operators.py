"""The types and nodes that operators give, once their operands are known."""

import math
from collections.abc import Sequence

from normlang.analysis.graph import Graph
from normlang.analysis.primitives import FIELDS
from normlang.analysis.rules import Node
from normlang.analysis.values import (
    ANY_UNIT,
    FORMULA,
    OBJECTIVE,
    Type,
    Value,
    common_unit,
    constant,
    describe,
    error,
    known,
    named_type,
    number,
    quoted,
    require,
)
from normlang.syntax import tree
from normlang.syntax.diagnostics import RuleError, listing, misspelt
from normlang.units import ONE, Unit

MAX_EXPONENT = 100


def literal(graph: Graph, expr: tree.Number) -> Value:
    if math.isinf(expr.value):
        raise error("E206", f"{quoted(expr)} is too large", expr.span)
    return graph.value(expr, expr.unit or (ONE if expr.value else ANY_UNIT), "const", value=expr.value)


def operation(graph: Graph, expr: tree.Operation, operands: Sequence[Value]) -> Value:
    nodes = [operand.node for operand in operands]
    match expr.op:
        case "minimize":
            return Value(number(operands[0]).node, OBJECTIVE, expr)
        case "add" | "sub" | "neg":
            return graph.value(expr, common_unit(operands), expr.op, nodes)
        case "mul" | "div":
            return graph.value(expr, _product(expr.op, *operands), expr.op, nodes)
        case "pow":
            return _power(graph, expr, *operands)
    for operand in operands:
        require(operand, FORMULA, f"`{expr.op}` needs a condition")
    if expr.op == "implies":
        premise = graph.node(expr, FORMULA, "not", nodes[:1], text=f"not ({expr.operands[0].span.compact})")
        return graph.value(expr, FORMULA, "or", (premise, nodes[1]))
    return graph.value(expr, FORMULA, expr.op, nodes)


def _product(op: str, left: Value, right: Value) -> Type:
    first, second = number(left).type, number(right).type
    if not (isinstance(first, Unit) and isinstance(second, Unit)):
        return ANY_UNIT
    return first * second if op == "mul" else first / second


def _power(graph: Graph, expr: tree.Expr, base: Value, exponent: Value) -> Value:
    unit = number(base).type
    power = constant(require(exponent, ONE, "an exponent has no unit"), "an exponent")
    if isinstance(unit, Unit):
        unit **= power
        if max(abs(power), abs(unit.length), abs(unit.time), abs(unit.angle)) > MAX_EXPONENT:
            raise error("E002", f"an exponent may be at most {MAX_EXPONENT}", exponent.expr.span)
    return graph.value(expr, unit, "pow", (base.node,), power)


def comparison(graph: Graph, expr: tree.Comparison, operands: Sequence[Value]) -> Value:
    unit = common_unit(operands)
    links = []
    for op, left, right in zip(expr.ops, operands, operands[1:], strict=False):
        sides: Sequence[Node] = (left.node, right.node)
        if all(side.op == "const" for side in sides):
            graph.node(expr, unit, "sub", sides)  # refuses inf - inf
        if op in ("==", "!="):
            distance = graph.node(expr, unit, "abs", (graph.node(expr, unit, "sub", sides),))
            sides = (distance, graph.node(expr, unit, "const", value=0.0, text="0"))
        text = f"{left.expr.span.compact} {op} {right.expr.span.compact}"
        ordered = sides[::-1] if op in ("<", "<=", "==") else sides
        links.append(graph.node(expr, unit, "gt" if op in ("<", ">", "!=") else "ge", ordered, text=text))
    return Value(links[0], FORMULA, expr) if len(links) == 1 else graph.value(expr, FORMULA, "and", links)


def temporal(graph: Graph, expr: tree.Temporal, operands: Sequence[Value], window: Sequence[Value]) -> Value:
    start, end = [constant(bound, "a window's bound", finite=False) for bound in window] or (0.0, math.inf)
    if expr.window and start < 0:
        advice = "To look back, use `historically`, `once` or `since`, whose windows count seconds ago."
        raise error("E301", "a window cannot start below 0 s", expr.window.span, advice)
    if expr.window and (start > end or start == math.inf):
        swapped = f"[{expr.window.end.span.compact}, {expr.window.start.span.compact}]"
        message = f"this window is empty: it starts at {start:g} s and ends at {end:g} s"
        raise error("E301", message, expr.window.span, "The smaller bound comes first.", [swapped])
    nodes = [require(operand, FORMULA, f"`{expr.op}` needs a condition").node for operand in operands]
    return graph.value(expr, FORMULA, expr.op, nodes, (start, end))


def field(graph: Graph, expr: tree.Field, owner: Value) -> Value:
    known(owner)
    fields = FIELDS.get(owner.type) if isinstance(owner.type, str) else None
    if not fields:
        raise error("E203", f"{quoted(expr.owner)} is {describe(owner.type)}, which has no fields", expr.span)
    if expr.name.id not in fields:
        message = f"{describe(owner.type)} has no field `{expr.name.id}`"
        finding = misspelt("E101", message, expr.name.span, fields, f"Its fields are {listing(fields)}.")
        raise RuleError(finding)
    return graph.value(expr, named_type(fields[expr.name.id]), "field", (owner.node,), expr.name.id)
