"""Sums, minima and named signals as sympy expressions that print as text and as LaTeX, and are never evaluated."""

import math
from typing import Any

import sympy

Formula = Any
"""A sympy expression."""

_REDUCTIONS = {"min": r"\min", "max": r"\max", "sum": r"\sum", "mean": r"\operatorname*{mean}"}


class Notation(sympy.Expr):  # type: ignore[misc]
    """Its arguments are two %-templates, for text and for LaTeX, and then their operands."""

    is_commutative = True

    def _sympystr(self, printer: Any) -> str:
        return str(self.args[0].name % tuple(map(printer._print, self.args[2:])))

    def _latex(self, printer: Any) -> str:
        return str(self.args[1].name % tuple(map(printer._print, self.args[2:])))


def as_text(formula: Formula) -> str:
    return str(sympy.sstr(formula, full_prec=False)).replace("**", "^")


def as_latex(formula: Formula) -> str:
    return str(sympy.latex(formula))


def number(value: float) -> Formula:
    if math.isinf(value):
        return sympy.oo if value > 0 else -sympy.oo
    return sympy.Integer(int(value)) if value.is_integer() and abs(value) < 1e6 else sympy.Float(value, 6)


def call(name: str, *args: Formula) -> Formula:
    """`name(args)`, or the name alone."""
    escaped = "".join(char if char.isalnum() or char in '."' else r"\_" for char in name)
    text, latex = name.replace("%", "%%"), rf"\mathrm{{{escaped}}}" if len(name) > 1 else escaped
    if not args:
        return _notation(text, latex)
    slots = ", ".join(["%s"] * len(args))
    return _notation(f"{text}({slots})", rf"{_REDUCTIONS.get(name, latex)}\left({slots}\right)", *args)


def interval(start: Formula, end: Formula) -> Formula:
    return _notation("[%s, %s]", "[%s, %s]", start, end)


def over(reduction: str, variable: Formula, domain: Formula, body: Formula) -> Formula:
    """The min, max, sum or mean of `body`."""
    latex = rf"{_REDUCTIONS[reduction]}_{{%s \in %s}}\left[%s\right]"
    return _notation(f"{reduction}(%s in %s: %s)", latex, variable, domain, body)


def _notation(text: str, latex: str, *operands: Formula) -> Formula:
    return Notation(sympy.Symbol(text), sympy.Symbol(latex), *operands)
