"""The syntax tree: what was written, and where. Nodes compare by identity."""

from collections.abc import Iterator
from dataclasses import dataclass

from normlang.syntax.source import Span
from normlang.units import Unit


@dataclass(frozen=True, eq=False)
class Expr:
    span: Span


@dataclass(frozen=True, eq=False)
class Number(Expr):
    value: float
    """In SI units."""
    unit: Unit | None


@dataclass(frozen=True, eq=False)
class Text(Expr):
    value: str


@dataclass(frozen=True, eq=False)
class Name(Expr):
    id: str


@dataclass(frozen=True, eq=False)
class Group(Expr):
    """Parentheses, kept because they tell the linter that a reading was intended."""

    inner: Expr


@dataclass(frozen=True, eq=False)
class Field(Expr):
    owner: Expr
    name: Name


@dataclass(frozen=True, eq=False)
class Argument(Expr):
    name: Name | None
    value: Expr


@dataclass(frozen=True, eq=False)
class Call(Expr):
    callee: Name
    arguments: tuple[Argument, ...]


@dataclass(frozen=True, eq=False)
class Operation(Expr):
    op: str
    """add, sub, mul, div, pow, neg, not, and, or, implies or minimize."""
    operands: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Comparison(Expr):
    ops: tuple[str, ...]
    """One between each pair of operands."""
    operands: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Window(Expr):
    start: Expr
    end: Expr


@dataclass(frozen=True, eq=False)
class Temporal(Expr):
    op: str
    window: Window | None
    operands: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Quantifier(Expr):
    op: str
    variable: Name
    collection: Name
    body: Expr


@dataclass(frozen=True, eq=False)
class Statement:
    span: Span


@dataclass(frozen=True, eq=False)
class Priority(Statement):
    levels: tuple[Name, ...]


@dataclass(frozen=True, eq=False)
class Use(Statement):
    path: Text


@dataclass(frozen=True, eq=False)
class Parameter(Expr):
    name: Name
    type: Expr | None
    default: Expr | None


@dataclass(frozen=True, eq=False)
class Definition(Statement):
    """A `def`, or a `let`, which has None for its parameters."""

    name: Name
    parameters: tuple[Parameter, ...] | None
    body: Expr


@dataclass(frozen=True, eq=False)
class Rule(Statement):
    level: Name
    name: Name | None
    body: Expr
    weights: tuple[Argument, ...]
    """The one without a name scales the rule; the others set parameters."""
    within: Expr | None


@dataclass(frozen=True, eq=False)
class Broken(Statement):
    """A statement that did not parse. Its first two words let later stages hold back follow-on errors."""

    keyword: str
    name: str


def children(node: Expr | Statement) -> Iterator[Expr]:
    for value in vars(node).values():
        yield from (child for child in (value if isinstance(value, tuple) else (value,)) if isinstance(child, Expr))


def walk(node: Expr | Statement) -> Iterator[Expr]:
    """Everything below `node`, parents first."""
    for child in children(node):
        yield child
        yield from walk(child)


def bare(expr: Expr) -> Expr:
    """`expr` without the parentheses around it."""
    return bare(expr.inner) if isinstance(expr, Group) else expr
