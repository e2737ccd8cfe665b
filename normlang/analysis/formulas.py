"""A rule's margin and energy as sympy expressions, for reading. Importing this module loads sympy."""

import math
from dataclasses import dataclass, replace
from typing import Any

import sympy

from normlang.analysis.graph import FOLDS
from normlang.analysis.primitives import ANY, FIELDS, PRIMITIVES
from normlang.analysis.rules import FUTURE, PAST, Node, Rule

LEGEND = """\
Numbers are in SI units. The plan's rows are at t = dt, 2 dt, ... T, and windows are cut at the ends of the data.
A flag is +oo when true and -oo when false. A step that only a flag breaks adds 1 to the energy."""

_T, _DT = sympy.symbols("T dt")
_FUNCTIONS = {"sqrt": sympy.sqrt, "sin": sympy.sin, "cos": sympy.cos}
_LATEX_REDUCTIONS = {"min": r"\min", "max": r"\max", "sum": r"\sum", "mean": r"\operatorname*{mean}"}


class Notation(sympy.Expr):  # type: ignore[misc]
    """Something that sympy prints but never evaluates: two %-templates, for text and for LaTeX, and their operands."""

    is_commutative = True

    def _sympystr(self, printer: Any) -> str:
        return str(self.args[0].name % tuple(map(printer._print, self.args[2:])))

    def _latex(self, printer: Any) -> str:
        return str(self.args[1].name % tuple(map(printer._print, self.args[2:])))


def as_text(formula: Any) -> str:
    return str(sympy.sstr(formula, full_prec=False)).replace("**", "^")


def as_latex(formula: Any) -> str:
    return str(sympy.latex(formula))


def margin(rule: Rule) -> Any:
    """Of a constraint; an objective's value."""
    return _value(rule.body, _Moment())


def energy(rule: Rule) -> Any:
    return _number(rule.weight) * (margin(rule) if rule.objective else _energy(rule.body, _Moment()))


@dataclass(frozen=True)
class _Moment:
    """When an expression is evaluated, and how many time variables are in use there."""

    time: Any = sympy.S.Zero
    depth: int = 0

    def inner(self) -> "_Moment":
        return _Moment(sympy.Symbol(f"t{self.depth or ''}"), self.depth + 1)


def _energy(node: Node, at: _Moment) -> Any:
    if node.op == "and":
        return sympy.Add(*(_energy(arg, at) for arg in node.args))
    if node.op == "always":
        return _over_time("mean", at, *_window(node, at), _energy(node.args[0], at.inner()))
    if node.op == "forall":
        return _over_members("sum", node, _energy(node.args[0], at))
    return _call("min", 0, _value(node, at)) ** 2


def _value(node: Node, at: _Moment) -> Any:
    if node.op in FUTURE or node.op in PAST:
        return _temporal(node, at)
    match node.op:
        case "const":
            return _number(node.number)
        case "forall" | "exists":
            return _over_members("min" if node.op == "forall" else "max", node, _value(node.args[0], at))
        case "count":
            return _over_members("sum", node, _call("holds", _value(node.args[0], at)))
        case "mean" | "lowest" | "highest":
            reduction = {"lowest": "min", "highest": "max"}.get(node.op, node.op)
            return _over_time(reduction, at, _DT, _T, _value(node.args[0], at.inner()))
        case "initial" | "final" | "previous":
            time = {"initial": sympy.S.Zero, "final": _T, "previous": at.time - _DT}[node.op]
            return _value(node.args[0], replace(at, time=time))
        case "field":
            return _call(f"{_name(node.args[0])}.{node.value}", at.time)
    return _pointwise(node, at)


def _pointwise(node: Node, at: _Moment) -> Any:
    primitive = PRIMITIVES.get(node.op)
    if node.op in ("var", "agent", "path") or (primitive and primitive.result in FIELDS):
        return _call(_name(node))
    args = [_value(arg, at) for arg in node.args]
    match node.op:
        case "time":
            return at.time
        case "pow":
            return args[0] ** _number(node.number)
        case "hypot":
            return sympy.sqrt(args[0] ** 2 + args[1] ** 2)
        case "ge" | "gt" | "not":
            return args[0] - args[1] if len(args) == 2 else -args[0]
        case "and" | "or":
            return _call("min" if node.op == "and" else "max", *args)
        case "add" | "sub" | "mul" | "div" | "neg":
            return FOLDS[node.op](*args)
    if node.op in _FUNCTIONS:
        return _FUNCTIONS[node.op](args[0], evaluate=False)
    parameters = PRIMITIVES[node.op].parameters or ()
    if any(parameter.type in (ANY, "formula", "rad") for parameter in parameters):
        return _call(node.op, *args)
    while args and (parameters[len(args) - 1].default or "").split()[:1] == [as_text(args[-1])]:  # defaults go unsaid
        args.pop()
    return _call(node.op, *args, at.time)


def _temporal(node: Node, at: _Moment) -> Any:
    inner = at.inner()
    body = _value(node.args[-1], inner)
    if node.op in ("until", "since"):
        span = (at.time, inner.time - _DT) if node.op == "until" else (inner.time + _DT, at.time)
        start = _DT if node.op == "until" and at.time == 0 else span[0]
        body = _call("min", body, _over_time("min", inner, start, span[1], _value(node.args[0], inner.inner())))
    return _over_time("min" if node.op in ("always", "historically") else "max", at, *_window(node, at), body)


def _window(node: Node, at: _Moment) -> tuple[Any, Any]:
    start, end = map(_number, node.window)
    if node.op in PAST:
        return at.time - end if end.is_finite else -end, at.time - start
    return _DT if at.time + start == 0 else at.time + start, at.time + end if end.is_finite else _T


def _over_time(reduction: str, at: _Moment, start: Any, end: Any, body: Any) -> Any:
    return _reduce(reduction, "%s in [%s, %s]", r"%s \in [%s, %s]", at.inner().time, start, end, body)


def _over_members(reduction: str, node: Node, body: Any) -> Any:
    return _reduce(reduction, "%s in %s", r"%s \in %s", _call(_name(node)), _call(node.binder[1]), body)


def _reduce(reduction: str, text: str, latex: str, *operands: Any) -> Any:
    return _notation(
        f"{reduction}({text}: %s)", rf"{_LATEX_REDUCTIONS[reduction]}_{{{latex}}}\left[%s\right]", *operands
    )


def _call(name: str, *args: Any) -> Any:
    escaped = "".join(char if char.isalnum() or char in '."' else r"\_" for char in name)
    text, latex = name.replace("%", "%%"), rf"\{name}" if name in ("min", "max") else rf"\mathrm{{{escaped}}}"
    slots = ", ".join(["%s"] * len(args))
    return _notation(f"{text}({slots})", rf"{latex}\left({slots}\right)", *args) if args else _notation(text, latex)


def _notation(text: str, latex: str, *operands: Any) -> Any:
    return Notation(sympy.Symbol(text), sympy.Symbol(latex), *map(sympy.S, operands))


def _name(node: Node) -> str:
    if node.op in ("var", "forall", "exists", "count"):
        return "abcd"[node.binder[0]]
    return {"agent": f'"{node.value}"', "path": str(node.value)}.get(node.op, node.op)


def _number(value: float) -> Any:
    if math.isinf(value):
        return sympy.oo if value > 0 else -sympy.oo
    return sympy.Integer(int(value)) if value.is_integer() and abs(value) < 1e6 else sympy.Float(value, 6)
