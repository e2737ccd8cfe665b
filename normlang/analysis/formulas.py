"""A rule's margin and energy as formulas, for reading. Importing this module loads sympy."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import sympy

from normlang.analysis.graph import FOLDS
from normlang.analysis.notation import Formula, as_text, call, interval, number, over
from normlang.analysis.primitives import ANY, FIELDS, PRIMITIVES
from normlang.analysis.rules import DUALS, FUTURE, PAST, Node, Rule

LEGEND = """\
Numbers are in SI units. The plan's rows are at t = dt, 2 dt, ... T, and windows are cut at the ends of the data.
A flag is +oo when true and -oo when false. A step that only a flag breaks counts as -1 in the energy."""

_ZERO = sympy.S.Zero
_T, _DT = sympy.symbols("T dt")


def margin(rule: Rule) -> Formula:
    """Of a constraint; an objective's value."""
    return _value(rule.body, _Moment())


def energy(rule: Rule) -> Formula:
    return number(rule.weight) * (margin(rule) if rule.objective else _energy(rule.body, _Demand()))


@dataclass(frozen=True)
class _Moment:
    """When an expression is evaluated, and how many time variables are in use there."""

    time: Formula = _ZERO
    depth: int = 0

    def inner(self) -> "_Moment":
        return _Moment(sympy.Symbol(f"t{self.depth or ''}"), self.depth + 1)


@dataclass(frozen=True)
class _Demand:
    """The times at which a formula must hold, and the margins of the alternatives that would do instead."""

    start: Formula = _ZERO
    end: Formula = _ZERO
    alternatives: Callable[[_Moment], list[Formula]] = lambda at: []


def _energy(node: Node, demand: _Demand) -> Formula:
    """Goes down through `and`, `always` and `forall`, over which `or` distributes, as `normlang.energy` does."""
    node = _inward(node)
    if node.op == "and":
        return sympy.Add(*(_energy(arg, demand) for arg in node.args))
    if node.op == "forall":
        return _over_members("sum", node, _energy(node.args[0], demand))
    if node.op == "always":
        return _energy(node.args[0], _throughout(demand, node))
    if node.op == "or":
        *others, last = sorted(
            node.args, key=lambda arg: (any(arg.comparisons()), arg.op in ("and", "always", "forall"))
        )
        wider = replace(demand, alternatives=lambda at: [*demand.alternatives(at), *(_value(o, at) for o in others)])
        return _energy(last, wider)
    if node.op == "eventually" and demand.start == demand.end:
        body = _inward(node.args[0])
        if body.op == "always" and body.window[1] == math.inf:  # it is best at the last moment
            end = _window(node, _Moment(demand.end))[1]
            return _energy(body, _Demand(end, end, lambda at: demand.alternatives(replace(at, time=demand.start))))
    at = _Moment(demand.start) if demand.start == demand.end else _Moment().inner()
    term = call("min", _ZERO, _greatest([*demand.alternatives(at), _value(node, at)])) ** 2
    return term if demand.start == demand.end else over("mean", at.time, interval(demand.start, demand.end), term)


def _inward(node: Node) -> Node:
    """The same formula, with a negation moved inwards and nested `or`s merged."""
    if node.op == "not" and node.args[0].op == "not":
        return _inward(node.args[0].args[0])
    if node.op == "not" and (inner := node.args[0]).op in DUALS:
        node = Node(DUALS[inner.op], tuple(Node("not", (arg,)) for arg in inner.args), inner.value)
    if node.op == "or":
        forms = map(_inward, node.args)
        return Node("or", tuple(part for form in forms for part in (form.args if form.op == "or" else (form,))))
    return node


def _throughout(demand: _Demand, always: Node) -> _Demand:
    """The demand on the body of an `always`: its alternative must hold at every time that looks at the body's."""

    def alternatives(at: _Moment) -> list[Formula]:
        if demand.start == demand.end:
            return demand.alternatives(replace(at, time=demand.start))
        first, last = map(number, always.window)
        since = demand.start if last.is_infinite else call("max", demand.start, at.time - last)
        until = at.time - first if demand.end == _T else call("min", demand.end, at.time - first)
        margins = demand.alternatives(at.inner())
        return [_over_time("min", at, since, until, _greatest(margins))] if margins else []

    return _Demand(_window(always, _Moment(demand.start))[0], _window(always, _Moment(demand.end))[1], alternatives)


def _greatest(margins: list[Formula]) -> Formula:
    return margins[0] if len(margins) == 1 else call("max", *margins)


def _value(node: Node, at: _Moment) -> Formula:
    if node.op in FUTURE or node.op in PAST:
        return _temporal(node, at)
    match node.op:
        case "const":
            return number(node.number)
        case "time":
            return at.time
        case "field":
            return call(f"{_name(node.args[0])}.{node.value}", at.time)
        case "forall" | "exists":
            return _over_members("min" if node.op == "forall" else "max", node, _value(node.args[0], at))
        case "count":
            return _over_members("sum", node, call("holds", _value(node.args[0], at)))
        case "mean" | "lowest" | "highest":
            reduction = {"lowest": "min", "highest": "max"}.get(node.op, node.op)
            return _over_time(reduction, at, _DT, _T, _value(node.args[0], at.inner()))
        case "initial" | "final" | "previous":
            time = {"initial": _ZERO, "final": _T, "previous": at.time - _DT}[node.op]
            return _value(node.args[0], replace(at, time=time))
    if node.op in ("var", "agent", "path") or (node.op in PRIMITIVES and PRIMITIVES[node.op].result in FIELDS):
        return call(_name(node))
    return _apply(node, [_value(arg, at) for arg in node.args], at)


def _apply(node: Node, args: list[Formula], at: _Moment) -> Formula:
    match node.op:
        case "add" | "sub" | "mul" | "div" | "neg":
            return FOLDS[node.op](*args)
        case "pow":
            return args[0] ** number(node.number)
        case "sqrt":
            return sympy.sqrt(args[0])
        case "hypot":
            return sympy.sqrt(args[0] ** 2 + args[1] ** 2)
        case "ge" | "gt":
            return args[0] - args[1]
        case "not":
            return -args[0]
        case "and" | "or":
            return call("min" if node.op == "and" else "max", *args)
    parameters = PRIMITIVES[node.op].parameters or ()
    if any(parameter.type in (ANY, "formula", "rad") for parameter in parameters):
        return call(node.op, *args)
    while args and (parameters[len(args) - 1].default or "").split()[:1] == [as_text(args[-1])]:  # defaults go unsaid
        args.pop()
    return call(node.op, *args, at.time)


def _temporal(node: Node, at: _Moment) -> Formula:
    inner = at.inner()
    body = _value(node.args[-1], inner)
    if node.op in ("until", "since"):
        start, end = (at.time or _DT, inner.time - _DT) if node.op == "until" else (inner.time + _DT, at.time)
        body = call("min", body, _over_time("min", inner, start, end, _value(node.args[0], inner.inner())))
    return _over_time("min" if node.op in ("always", "historically") else "max", at, *_window(node, at), body)


def _window(node: Node, at: _Moment) -> tuple[Formula, Formula]:
    first, last = map(number, node.window)
    if node.op in PAST:
        return -last if last.is_infinite else at.time - last, at.time - first
    return at.time + first or _DT, _T if last.is_infinite or at.time == _T else at.time + last


def _over_time(reduction: str, at: _Moment, start: Formula, end: Formula, body: Formula) -> Formula:
    return over(reduction, at.inner().time, interval(start, end), body)


def _over_members(reduction: str, quantifier: Node, body: Formula) -> Formula:
    return over(reduction, call(_name(quantifier)), call(quantifier.binder[1]), body)


def _name(node: Node) -> str:
    if node.op in ("var", "forall", "exists", "count"):
        return chr(ord("a") + node.binder[0])
    return {"agent": f'"{node.value}"', "path": str(node.value)}.get(node.op, node.op)
