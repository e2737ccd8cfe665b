"""The types of expressions, and the errors that say why one does not fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from normlang.analysis.primitives import FIELDS, SUPERTYPES
from normlang.analysis.rules import Node
from normlang.syntax import tree
from normlang.syntax.diagnostics import Diagnostic, RuleError, listing
from normlang.syntax.source import Span
from normlang.units import METRE, ONE, SECOND, Unit, parse_unit

Type = Unit | str
"""A number's unit, a key of `FIELDS`, or one of the following."""

FORMULA = "formula"
OBJECTIVE = "objective"
TEXT = "text"
ANY_UNIT = "number"
"""A bare 0, or `inf`."""
UNKNOWN = "unknown"
"""What has an error in it, or a parameter without a type. It causes no further errors."""

PLACEHOLDER = "parameter"
"""The op of a parameter's stand-in, while a definition is checked on its own."""

_QUANTITIES = {
    METRE: ("a distance", "m"),
    SECOND: ("a time", "s"),
    METRE / SECOND: ("a speed", "km/h", "m/s"),
    METRE / SECOND**2: ("an acceleration", "m/s^2"),
    METRE / SECOND**3: ("a jerk", "m/s^3"),
}
_KINDS = {FORMULA: "a condition", OBJECTIVE: "an objective", TEXT: "text", "agent": "an agent", "area": "an area"}


@dataclass(frozen=True)
class Value:
    node: Node
    type: Type
    expr: tree.Expr
    """Where it was last written."""


def error(code: str, message: str, span: Span, help: str = "", repairs: Sequence[str] = ()) -> RuleError:
    return RuleError(Diagnostic(code, message, span, help, tuple(repairs)))


def named_type(name: str) -> Type:
    """The type that a signature calls `name`. Raises InputError if there is none."""
    if name in (FORMULA, "flag"):
        return FORMULA
    return name if name in FIELDS else parse_unit(name)[1]


def describe(type: Type) -> str:
    if isinstance(type, str):
        return _KINDS.get(type, f"a {type}")
    if type in _QUANTITIES:
        return f"{_QUANTITIES[type][0]} ({type})"
    return {"1": "a plain number", "rad": "an angle (rad)"}.get(str(type), f"a number in {type}")


def quoted(expr: tree.Expr) -> str:
    text = expr.span.compact
    return f"`{text}`" if len(text) <= 50 else f"`{text[:47]}...`"


def known(*values: Value) -> None:
    """Give up on an expression, in silence, if one of its operands is unknown."""
    if any(value.type == UNKNOWN for value in values):
        raise RuleError


def require(value: Value, wanted: Type, reason: str = "") -> Value:
    """`value` as a `wanted`. `reason` completes "..., but" in the error."""
    known(value)
    found = value.type
    if found == wanted or (isinstance(found, str) and wanted in SUPERTYPES.get(found, ())):
        return value
    if isinstance(wanted, Unit) and found == ANY_UNIT:
        return replace(value, type=wanted)
    reason = reason or f"{describe(wanted)} is needed here"
    span = value.expr.span
    if isinstance(wanted, Unit) and _is_bare_number(value.expr):
        repairs = [f"{span.compact} {unit}" for unit in _spellings(wanted)]
        raise error(
            "E202",
            f"{quoted(value.expr)} needs a unit: write {listing(repairs, 'or')}",
            span,
            f"It has none, but {reason}.",
            repairs,
        )
    code = "E201" if isinstance(wanted, Unit) and isinstance(found, Unit) else "E203"
    raise error(code, f"{quoted(value.expr)} is {describe(found)}, but {reason}", span, _advice(value, wanted))


def number(value: Value) -> Value:
    """`value`, which may have any unit."""
    return value if isinstance(value.type, Unit) or value.type == ANY_UNIT else require(value, ANY_UNIT)


def common_unit(values: Sequence[Value]) -> Type:
    """The one unit of all `values`. In a mismatch, a constant is blamed before a signal."""
    measured = [value for value in map(number, values) if isinstance(value.type, Unit)]
    if not measured:
        return ANY_UNIT
    model = min(measured, key=lambda value: (_is_bare_number(value.expr), value.node.op == "const"))
    for value in measured:
        if value.type != model.type:
            require(value, model.type, f"{quoted(model.expr)} is {describe(model.type)}")
    return model.type


def constant(value: Value, what: str, *, finite: bool = True) -> float:
    """The number that `value` folded to."""
    if any(node.op == PLACEHOLDER for node in value.node.walk()):
        raise RuleError
    if value.node.op != "const":
        raise error(
            "E205",
            f"{what} must be a constant, but {quoted(value.expr)} depends on the scene or the plan",
            value.expr.span,
        )
    if finite and math.isinf(value.node.number):
        raise error("E206", f"{what} must be finite", value.expr.span)
    return value.node.number


def _is_bare_number(expr: tree.Expr) -> bool:
    if isinstance(expr, tree.Operation) and expr.op == "neg":
        expr = expr.operands[0]
    return isinstance(expr, tree.Number) and expr.unit is None


def _spellings(unit: Unit) -> Sequence[str]:
    if unit in _QUANTITIES:
        return _QUANTITIES[unit][1:]
    if unit == ONE / SECOND:
        return ("deg/s", "rad/s") if unit.angle else ("Hz",)
    return (str(unit) if not str(unit).startswith("1/") else f"/ 1 {ONE / unit}",)


def _advice(value: Value, wanted: Type) -> str:
    if value.type == OBJECTIVE:
        return "An objective can only be the whole body of a rule or definition."
    if isinstance(value.expr, tree.Quantifier) and value.expr.op == "count":
        return "`count` reaches to the closing parenthesis: write `(count a in vehicles: ...) >= 3`."
    if wanted == FORMULA and isinstance(value.type, Unit):
        return "Compare it with something, using `<=` or `>=`. To make it small, start the rule with `minimize`."
    if wanted == "agent" and value.type == TEXT:
        return f"Write `agent({value.expr.span.text})`."
    if wanted == "path" and value.type == TEXT:
        return "Write the path's name without quotes."
    if isinstance(value.type, str) and FIELDS.get(value.type) and (isinstance(wanted, Unit) or wanted == ANY_UNIT):
        return f"Choose one of its fields: {listing(FIELDS[value.type], 'or')}."
    return ""
