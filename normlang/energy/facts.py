"""What can be known of an expression without evaluating it."""

import math
from dataclasses import dataclass

from normlang.analysis.primitives import PRIMITIVES
from normlang.analysis.rules import FUTURE, OF_THE_EGO, PAST, WHOLE_PLAN, Node

Variable = tuple[int, str]
"""The depth of a quantifier, and its collection."""

QUANTIFIERS = ("forall", "exists", "count")
COMPARISONS = ("ge", "gt")
LANES = ("route", "lane", "left_lane", "right_lane")
LINES = ("lights", "stop_signs", "crosswalks")

_CONNECTIVES = ("not", "and", "or", "forall", "exists", "previous", *FUTURE, *PAST)
_UNBOUNDED = ("distance_to", "braking_clearance", "lowest", "highest")


@dataclass(frozen=True)
class Facts:
    free: frozenset[Variable]
    agents: frozenset[Node]
    """The agents, besides the ego, that must be present for a number or a comparison to mean anything."""
    planned: bool
    """It depends on the plan."""
    flag: bool
    """As a formula, its margin is always infinite."""
    quantified: bool
    """It holds a quantifier, and so is dear."""
    infinite: bool
    """As a number, it may not be finite."""
    undefined: bool
    """It may be NaN although no input is."""
    ahead: float
    """How many seconds it looks into the future."""
    back: float
    """How many seconds it looks into the past, besides single steps."""


class FactTable(dict[Node, Facts]):
    """The facts of each node, worked out on first use."""

    def __missing__(self, node: Node) -> Facts:
        op, below = node.op, [self[arg] for arg in node.args]
        free = frozenset[Variable]().union(*(facts.free for facts in below))
        agents = frozenset[Node]().union(*(facts.agents for facts in below))
        if op == "var":
            free = frozenset([node.binder])
        if op in QUANTIFIERS:
            free -= {node.binder}
        if op == "agent" or (op == "var" and node.binder[1] not in LINES):
            agents = frozenset([node])
        if op in (*QUANTIFIERS, *WHOLE_PLAN, "initial"):
            agents = frozenset()

        risky = _divides(node)
        unbounded = op in _UNBOUNDED or node.value == "speed_limit" or (op == "const" and math.isinf(node.number))
        is_flag = op == "const" or (op in PRIMITIVES and PRIMITIVES[op].result == "flag")
        end = node.window[1] if op in FUTURE + PAST else 0.0
        ahead = math.inf if op in WHOLE_PLAN else end if op in FUTURE else 0.0
        back = node.args[1].number if op == "savgol" else end if op in PAST else 0.0
        self[node] = facts = Facts(
            free=free,
            agents=agents,
            planned=op in OF_THE_EGO or (op == "field" and node.args[0].op in LANES) or any(f.planned for f in below),
            flag=is_flag or (op in _CONNECTIVES and all(f.flag for f in below)),
            quantified=op in QUANTIFIERS or any(f.quantified for f in below),
            infinite=risky or unbounded or any(f.infinite for f in below),
            undefined=risky or any(f.undefined for f in below),
            ahead=ahead + max((f.ahead for f in below), default=0.0),
            back=back + max((f.back for f in below), default=0.0),
        )
        return facts


def _divides(node: Node) -> bool:
    """Whether finite operands can give a result, or a gradient, that is not finite."""
    if node.op == "pow":
        return node.number < 1 or node.number % 1 != 0
    return node.op == "div" and not (node.args[1].op == "const" and node.args[1].number != 0)
