"""Turns text into the syntax tree."""

import re
from collections.abc import Callable
from typing import Any

from lark import Token, Tree, UnexpectedInput

from normlang.syntax import tree
from normlang.syntax.diagnostics import Diagnostic, RuleError
from normlang.syntax.lexer import ASCII, lark, plain, statements
from normlang.syntax.mistakes import diagnose
from normlang.syntax.source import Source, Span
from normlang.units import parse_quantity

MAX_BYTES = 500_000
MAX_NESTING = 100
MAX_SYNTAX_ERRORS = 100


def parse_file(source: Source) -> tuple[list[tree.Statement], list[Diagnostic]]:
    """Every statement, with `Broken` in the place of those that have an error, and those errors."""
    if len(source.text) > MAX_BYTES:
        return [], [Diagnostic("E002", f"a rule file may have at most {MAX_BYTES:,} bytes", Span(source, 0, 0))]
    parsed: list[tree.Statement] = []
    errors: list[Diagnostic] = []
    for span in statements(source):
        if len(errors) == MAX_SYNTAX_ERRORS:
            return [], [*errors, Diagnostic("E002", "too many syntax errors; is this a rule file?", span)]
        try:
            parsed.append(parse_statement(span))
        except RuleError as error:
            errors += error.diagnostics
            keyword, name, *_ = [*re.findall(r"\w+", span.text[:200]), "", ""]
            parsed.append(tree.Broken(span, keyword.lower(), name))
    return parsed, errors


def parse_statement(span: Span) -> tree.Statement:
    try:
        statement: tree.Statement = _build(lark().parse(plain(span.text)), span, depth=0)
    except UnexpectedInput as error:
        raise RuleError(diagnose(error, span)) from None
    return statement


def parse_let(span: Span) -> tree.Expr:
    """The value in `let name = value`."""
    statement = parse_statement(span)
    assert isinstance(statement, tree.Definition)
    return statement.body


def _build(node: Tree[Token] | Token | None, statement: Span, depth: int) -> Any:
    if not isinstance(node, Tree):
        return node and str(node)
    span = Span(statement.source, statement.start + node.meta.start_pos, statement.start + node.meta.end_pos)
    if depth > MAX_NESTING:
        message = f"this is nested more than {MAX_NESTING} deep"
        raise RuleError(Diagnostic("E002", message, span, "Split it into several rules."))
    parts = [_build(child, statement, depth + 1) for child in _operands(node)]
    if node.data in _BUILDERS:
        return _BUILDERS[node.data](span, *parts)
    return tree.Operation(span, node.data.rstrip("_"), tuple(parts))


def _operands(node: Tree[Token]) -> list[Tree[Token] | Token]:
    """The children, with `a and b and c` as one node of three, so that a long chain is not a deep one."""
    later = []
    while node.data in ("and_", "or_") and isinstance(first := node.children[0], Tree) and first.data == node.data:
        later.append(node.children[1])
        node = first
    return [*node.children, *reversed(later)]


def _rule(span: Span, level: Any, name: Any, body: Any, weights: Any, within: Any) -> tree.Rule:
    return tree.Rule(span, level, name, body, weights or (), within)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "priority": lambda span, *levels: tree.Priority(span, levels),
    "use": tree.Use,
    "let": lambda span, name, body: tree.Definition(span, name, None, body),
    "definition": lambda span, name, *rest: tree.Definition(span, name, rest[:-1], rest[-1]),
    "parameter": tree.Parameter,
    "rule": _rule,
    "rule_within_first": lambda span, level, name, body, within, weights: _rule(
        span, level, name, body, weights, within
    ),
    "weights": lambda span, *weights: weights,
    "positional": lambda span, value: tree.Argument(span, None, value),
    "named": tree.Argument,
    "call": lambda span, callee, *arguments: tree.Call(span, callee, arguments),
    "infix": lambda span, left, op, window, right: tree.Temporal(span, op, window, (left, right)),
    "prefix": lambda span, op, window, body: tree.Temporal(span, op, window, (body,)),
    "quantifier": tree.Quantifier,
    "window": tree.Window,
    "comparison": lambda span, *parts: tree.Comparison(span, parts[1::2], parts[::2]),
    "word": lambda span, word: word.translate(ASCII),
    "field": tree.Field,
    "group": tree.Group,
    "name": tree.Name,
    "label": tree.Name,
    "number": lambda span, text: tree.Number(span, *parse_quantity(text)),
    "superscript": lambda span, digit: tree.Number(span, float("²³".index(digit) + 2), None),
    "text": lambda span, _: tree.Text(span, span.text[1:-1]),
}
