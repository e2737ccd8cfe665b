"""Text that probably does not mean what it seems to."""

import math
from collections.abc import Iterator

from normlang.analysis.checker import Checker
from normlang.analysis.primitives import PRIMITIVES
from normlang.analysis.rules import FUTURE
from normlang.syntax import tree
from normlang.syntax.diagnostics import Diagnostic
from normlang.syntax.source import Span


def check(checker: Checker) -> Iterator[Diagnostic]:
    for statement in checker.project.statements:
        negated = set()
        for expr in tree.walk(statement):
            if isinstance(expr, tree.Operation) and expr.op == "not":
                negated.add(expr.operands[0])
            elif isinstance(expr, tree.Comparison):
                yield from _degrees(expr, checker)
            elif isinstance(expr, tree.Call):
                yield from _backwards(expr, checker)
            elif (body := _reach(expr)) is not None and (cut := _likely_end(expr, body, expr in negated)):
                yield _both_readings(expr, body, cut)


def _reach(expr: tree.Expr) -> tree.Expr | None:
    """The operand of a prefix that reaches to the closing parenthesis."""
    if isinstance(expr, tree.Quantifier):
        return expr.body
    return expr.operands[0] if isinstance(expr, tree.Temporal) and len(expr.operands) == 1 else None


def _likely_end(prefix: tree.Expr, body: tree.Expr, negated: bool) -> tree.Expr | None:
    """The operand at which a reader may think that `prefix` ends, although it goes on."""
    while isinstance(body, tree.Quantifier):
        body = body.body
    if not isinstance(body, tree.Operation) or body.op not in ("and", "or", "implies"):
        return None
    if not isinstance(prefix, tree.Temporal):
        is_exists = isinstance(prefix, tree.Quantifier) and prefix.op == "exists"
        return body.operands[0] if negated and is_exists and body.op == "implies" else None
    if negated or (prefix.op not in FUTURE and body.op == "implies"):
        return body.operands[0]
    last = body.operands[-1]
    while isinstance(last, tree.Operation) and last.op == "not":
        last = last.operands[0]
    if body.op == "implies" or prefix.op not in FUTURE or not isinstance(last, tree.Temporal):
        return None
    distributes = (prefix.op, body.op) in (("always", "and"), ("eventually", "or"))
    same_meaning = (
        distributes and last is body.operands[-1] and last.op == prefix.op and not (last.window or prefix.window)
    )
    return body.operands[-2] if last.op in ("always", "eventually") and not same_meaning else None


def _both_readings(prefix: tree.Expr, body: tree.Expr, cut: tree.Expr) -> Diagnostic:
    span, text = prefix.span, prefix.span.source.text
    meant = f"{text[span.start : body.span.start]}({body.span.text})"
    seemed = f"({text[span.start : cut.span.end]}){text[cut.span.end : span.end]}"
    whole, part = (Span.of(reading).compact for reading in (meant, seemed))
    message = f"this reads as `{whole}`, not as `{part}`"
    advice = "A prefix reaches to the closing parenthesis. Add parentheses to say which reading you mean."
    return Diagnostic("W201", message, span, advice, (seemed, meant))


def _degrees(comparison: tree.Comparison, checker: Checker) -> Iterator[Diagnostic]:
    """Angles have no dimension, so the checker lets `ego.heading <= 30` pass."""
    values = [checker.evaluator.values.get(operand) for operand in comparison.operands]
    if any(value and value.node.unit == "rad" for value in values):
        for operand in comparison.operands:
            number = operand.operands[0] if isinstance(operand, tree.Operation) and operand.op == "neg" else operand
            if isinstance(number, tree.Number) and number.unit is None and number.value > math.pi + 0.01:
                text = number.span.text
                message = f"`{text}` is compared with an angle, so it means {text} rad; did you mean `{text} deg`?"
                yield Diagnostic("W202", message, number.span, repairs=(f"{text} deg", f"{text} rad"))


def _backwards(call: tree.Call, checker: Checker) -> Iterator[Diagnostic]:
    """`gap(ego, a)` looks like the gap from the ego to a, but its second argument is `of`."""
    is_gap = checker.evaluator.names.targets.get(call.callee) is PRIMITIVES["gap"]
    if is_gap and [argument.name for argument in call.arguments] == [None, None]:
        first, second = (argument.value.span.compact for argument in call.arguments)
        message = f"this is the gap from `{second}` forward to `{first}`, not from `{first}` to `{second}`"
        repairs = (f"gap({second}, of={first})", f"gap({first}, of={second})")
        yield Diagnostic("W203", message, call.span, "Name the one behind with `of=`.", repairs)
