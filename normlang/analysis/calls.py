"""Matches a call's arguments with parameters, and types calls of primitives from their table."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache

from normlang.analysis.graph import Graph
from normlang.analysis.primitives import ANY, Primitive
from normlang.analysis.values import TEXT, Type, Value, common_unit, constant, error, named_type, require
from normlang.syntax import tree
from normlang.syntax.diagnostics import RuleError, listing, misspelt
from normlang.syntax.parser import parse_let
from normlang.syntax.source import Span
from normlang.units import ONE, SECOND, Unit

MAX_ORDER = 20


def bind(call: tree.Call, names: Sequence[str], optional: Collection[str], signature: str) -> dict[str, tree.Expr]:
    """The expression that `call` gives for each parameter."""
    callee, usage = call.callee.id, f"It is called as `{signature}`."
    given: dict[str, tree.Expr] = {}
    for position, argument in enumerate(call.arguments):
        if argument.name is not None:
            name = argument.name.id
            if name not in names:
                raise RuleError(
                    misspelt("E204", f"`{callee}` has no parameter `{name}`", argument.name.span, names, usage)
                )
        elif position and call.arguments[position - 1].name:
            raise error("E204", "an argument without a name cannot follow one with a name", argument.span, usage)
        elif position >= len(names):
            most = f"at most {len(names)} argument{'s' * (len(names) > 1)}" if names else "no arguments"
            raise error("E204", f"`{callee}` takes {most}", argument.span, usage)
        else:
            name = names[position]
        if name in given:
            raise error("E204", f"`{name}` is given twice", argument.span, usage)
        given[name] = argument.value
    if missing := [name for name in names if name not in given and name not in optional]:
        raise error("E204", f"`{callee}` also needs {listing(missing)}", call.span, usage)
    return given


def signature(callee: Primitive | tree.Definition) -> str:
    if isinstance(callee, tree.Definition):
        name, parts = callee.name.id, [parameter.span.compact for parameter in callee.parameters or ()]
    else:
        name = callee.name
        parts = [
            p.name + (f": {p.type}" if p.type != ANY else "") + (f" = {p.default}" if p.default else "")
            for p in callee.parameters or ()
        ] + ["..."] * callee.variadic
    return name if callee.parameters is None else f"{name}({', '.join(parts)})"


@cache
def default(text: str) -> tree.Expr:
    """A default from the table. It belongs to no file, so a file's names cannot change what it means."""
    return parse_let(Span.of(f"let default = {text}"))


def apply(graph: Graph, call: tree.Call, primitive: Primitive, arguments: Mapping[str, Value]) -> Value:
    """`arguments` are in the table's order, and those of a fixed type have been checked."""
    declared = {parameter.name: parameter for parameter in primitive.parameters or ()}
    unit = common_unit(
        [value for name, value in arguments.items() if name not in declared or declared[name].type == ANY]
    )
    constants = {name: _setting(name, arguments[name]) for name, parameter in declared.items() if parameter.constant}
    nodes = [value.node for value in arguments.values()]
    return graph.value(call, _result(primitive.result, unit, constants), primitive.name, nodes)


def look_up(graph: Graph, call: tree.Call, name: Value) -> Value:
    """`agent("lead")` or `path("target")`."""
    if isinstance(name.expr, tree.Number):
        repair = f'"{name.expr.span.text}"'
        raise error("E203", f"an id goes in quotes: write `{repair}`", name.expr.span, repairs=[repair])
    return graph.value(call, call.callee.id, call.callee.id, value=require(name, TEXT).node.value)


def _setting(name: str, value: Value) -> float:
    setting = constant(value, f"`{name}`")
    if setting < 0:
        raise error("E206", f"`{name}` cannot be negative", value.expr.span)
    if value.type == ONE and (not setting.is_integer() or setting > MAX_ORDER):
        raise error("E206", f"`{name}` must be a whole number, at most {MAX_ORDER}", value.expr.span)
    return setting


def _result(declared: str, unit: Type, constants: Mapping[str, float]) -> Type:
    derived = re.fullmatch(rf"{ANY}(?:\^(?P<power>[\d.]+))?(?P<rate>/s(?:\^(?P<order>\w+))?)?", declared)
    if derived is None:
        return named_type(declared)
    if not isinstance(unit, Unit):
        return unit
    order = constants[derived["order"]] if derived["order"] else bool(derived["rate"])
    return unit ** float(derived["power"] or 1) / SECOND**order
