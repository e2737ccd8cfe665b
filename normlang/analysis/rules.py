"""Checked rules: names resolved, definitions expanded, units verified, and every number in SI."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import cast

from normlang.analysis.modules import Project

DEFAULT_TOLERANCE = 0.01

FUTURE = ("always", "eventually", "until")
PAST = ("historically", "once", "since")
DUALS = {"and": "or", "or": "and", "always": "eventually", "eventually": "always", "exists": "forall"}
"""What an operator becomes when a negation moves inside it."""
WHOLE_PLAN = ("mean", "lowest", "highest", "final", "braking_clearance")
"""Primitives that read the plan's rows, at whatever time they are evaluated."""
OF_THE_EGO = ("ego", "lane", "road_margin", "swept_clearance", "braking_clearance")
"""Primitives that depend on the ego's motion, whatever their arguments."""


@dataclass(frozen=True)
class Node:
    """One expression. Equal nodes mean the same thing, so rules can share their values.

    | `op` | `args` | `value` |
    |---|---|---|
    | const | | the number; +inf and -inf are `true` and `false` where a formula is expected |
    | add sub mul div neg | operands | |
    | pow | base | the exponent |
    | ge gt | left, right: the margin is left - right | |
    | not and or | operands, any number for `and` and `or` (`p implies q` is `or(not p, q)`) | |
    | always eventually historically once until since | operands | the window (start, end) in s; end may be inf |
    | forall exists count | body | (depth, collection); the outermost quantifier has depth 0 |
    | var | | (depth, collection) of the quantifier that binds it |
    | agent path | | the name that the scene must supply |
    | field | owner | the field's name |
    | any primitive | all its parameters in the table's order, defaults filled in | |
    """

    op: str
    args: tuple["Node", ...] = ()
    value: Hashable = None
    unit: str = ""
    """The SI unit of a number, or of a comparison's margin; empty if it has none."""
    text: str = field(default="", compare=False)
    """The source that it came from, for traces."""

    @cached_property
    def _hash(self) -> int:
        return hash((self.op, self.args, self.value))

    def __hash__(self) -> int:
        return self._hash

    @property
    def number(self) -> float:
        """A constant's value, or a power's exponent."""
        return cast(float, self.value)

    @property
    def window(self) -> tuple[float, float]:
        return cast(tuple[float, float], self.value)

    @property
    def binder(self) -> tuple[int, str]:
        """The depth and collection of a quantifier, or of its variable."""
        return cast(tuple[int, str], self.value)

    def walk(self, skip: tuple[str, ...] = ()) -> Iterator["Node"]:
        """This node and those below it, each once and from left to right, but not what is below the ops in `skip`."""
        seen, stack = set(), [self]
        while stack:
            if (node := stack.pop()) not in seen:
                seen.add(node)
                yield node
                stack += () if node.op in skip else reversed(node.args)

    def comparisons(self) -> Iterator["Node"]:
        """Those whose margin can be this formula's."""
        return (node for node in self.walk(skip=("ge", "gt", "given")) if node.op in ("ge", "gt"))


@dataclass(frozen=True)
class Rule:
    name: str
    level: str
    body: Node
    objective: bool
    """Whether the body is a number to minimise, not a formula to satisfy."""
    weight: float = 1.0
    within: float | None = None
    """The tolerance that the rule states, if any."""
    text: str = ""

    @property
    def tolerance(self) -> float:
        """How far below 0 a constraint's margin may be, in its SI unit."""
        return DEFAULT_TOLERANCE if self.within is None else self.within


@dataclass(frozen=True)
class RuleSet:
    levels: tuple[str, ...]
    """Highest first, as declared: some may have no rule."""
    rules: tuple[Rule, ...]
    source: str = "<rules>"
    files: tuple[Path, ...] = ()
    """Every file of the user's that was read, for watching."""
    overrides: Mapping[str, str] = field(default_factory=dict)
    project: Project | None = field(default=None, compare=False, repr=False)
    """The parsed files, so that overrides can change without reading them again."""

    @property
    def ranked(self) -> list[Rule]:
        """The rules from the highest level down, and within a level in the file's order."""
        return sorted(self.rules, key=lambda rule: self.levels.index(rule.level))
