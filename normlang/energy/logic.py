"""The value of any expression at every sample: signal temporal logic over numbers and flags.

What is said of an absent agent is neither true nor false. It takes the value that the nearest operator around it
ignores: true under `always`, `historically` and `forall`, false under their duals. `absent` carries that value down.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import torch
from torch import Tensor
from torch.nn.functional import pad

from normlang.analysis.rules import FUTURE, PAST, Node
from normlang.energy import temporal
from normlang.energy.facts import COMPARISONS
from normlang.energy.functions import FUNCTIONS, subtract
from normlang.energy.readings import FLAGS, READINGS
from normlang.energy.scope import Scope, both, masked, take


class NotANumberError(Exception):
    """A value that matters is NaN, first at the given sample."""

    def __init__(self, values: Tensor, first_sample: int) -> None:
        self.sample = first_sample + int(values.isnan().flatten(0, -2).any(0).byte().argmax())


def number(scope: Scope, node: Node) -> Tensor:
    def work(home: Scope) -> Tensor:
        if node.op == "count":
            return _count(home, node, absent=False).to(home.stage.batch.dtype)
        if node.op in READINGS:
            return READINGS[node.op](home, node)
        return FUNCTIONS[node.op](home, node, *(number(home, arg) for arg in node.args))

    return scope.share(node, "number", work)


def margin(scope: Scope, node: Node, absent: bool = True) -> Tensor:
    """How far a formula is from being false; negative if it is."""
    return scope.share(node, ("margin", absent), lambda home: _margin(home, node, absent))


def chances(scope: Scope, node: Node, first: int, rows: range) -> Tensor:
    """(P, N, rows) the margin of an `eventually` or an `until` if it is met at each row of its window.

    It is judged at one sample, which takes far less than all of them; `first` is the first row that it looks at.
    """
    *held, reached = (scope.spread(margin(scope, *operand)) for operand in operands(node, True))
    reached = reached[..., rows.start : rows.stop]
    for p in held:
        before = pad(p[..., first : rows.stop - 1], (1, 0), value=math.inf).cummin(-1).values
        reached = torch.minimum(reached, before if rows.start == first else before[..., rows.start - first :])
    return reached


def truth(scope: Scope, node: Node, absent: bool = True) -> Tensor:
    """Whether a formula holds. Unlike its margin's sign, this tells `>` from `>=` at a tie."""
    return scope.deciding.share(node, ("truth", absent), lambda home: _truth(home, node, absent))


def infinity(sign: bool) -> float:
    return math.inf if sign else -math.inf


def counted(inner: Scope, quantifier: Node) -> Tensor | None:
    """When each member counts: while it is present, or will be within the time that the body looks ahead."""
    member = Node("var", (), quantifier.value)
    steps = inner.clock.steps(inner.facts[quantifier].ahead)
    if not inner.facts[member].agents or (known := inner.stage.agents.known) is None:
        return None
    soon = inner.enduring.keep(("soon", steps), lambda: temporal.eventually(known.float(), 0, steps) > 0)
    return take(soon, inner.bodies(member)[1])


def operands(node: Node, absent: bool) -> list[tuple[Node, bool]]:
    """A formula's operands, each with the value that it gives to what is said of an absent agent."""
    if node.op in ("until", "since"):
        return [(node.args[0], True), (node.args[1], False)]
    if node.op in ("always", "historically", "forall", "previous", "eventually", "once", "exists", "count"):
        absent = node.op in ("always", "historically", "forall", "previous")
    return [(arg, absent != (node.op == "not")) for arg in node.args]


def _margin(scope: Scope, node: Node, absent: bool) -> Tensor:
    op = node.op
    if scope.facts[node].flag:
        return _signed(scope, truth(scope, node, absent), math.inf)
    if op in COMPARISONS:
        value = subtract(scope, node, number(scope, node.args[0]), number(scope, node.args[1]))
        return masked(value, scope.present(node), infinity(absent))
    if op in ("forall", "exists"):
        return _quantify(scope, node)
    if op in ("and", "or"):
        numbers = (margin(scope, arg, absent) for arg in node.args if not scope.facts[arg].flag)
        value = reduce(torch.minimum if op == "and" else torch.maximum, numbers)
        flags = [arg for arg in node.args if scope.facts[arg].flag]
        return masked(value, _undecided(scope.deciding, flags, op == "or", absent), infinity(op == "or"))
    values = [margin(scope, *operand) for operand in operands(node, absent)]
    return -values[0] if op == "not" else _over_time(scope, node, values)


def _truth(scope: Scope, node: Node, absent: bool) -> Tensor:
    op = node.op
    if op == "const":
        return torch.tensor(node.number > 0, device=scope.scene.device)
    if op in COMPARISONS or op in FLAGS:
        value = FLAGS[op](scope, node) if op in FLAGS else _compare(scope, node)
        present = scope.present(node)
        return value if present is None else value | ~present if absent else value & present
    if op in ("forall", "exists"):
        return (_count(scope, node, absent=op == "forall") > 0) != (op == "forall")
    if op in ("and", "or"):
        undecided = _undecided(scope, node.args, op == "or", absent)
        assert undecided is not None
        return ~undecided if op == "or" else undecided
    values = [truth(scope, *operand) for operand in operands(node, absent)]
    if op in ("given", "not"):
        return values[0] if op == "given" else ~values[0]
    return _over_time(scope, node, [_signed(scope, value, 1.0) for value in values]) > 0


def _undecided(scope: Scope, formulas: Sequence[Node], decisive: bool, absent: bool) -> Tensor | None:
    """Where none of the formulas is `decisive`. A quantifier within a quantifier is tried only for cases still open."""
    undecided: Tensor | None = None
    for formula in sorted(formulas, key=lambda formula: scope.facts[formula].quantified):
        if undecided is None or scope.parent is None or not scope.facts[formula].quantified:
            value = truth(scope, formula, absent)
        elif (cases := scope.spread(undecided).flatten(1).any(1).nonzero()[:, 0]).shape[0]:
            found = truth(scope.only(cases), formula, absent).expand(cases.shape[0], *scope.shape[1:])
            value = found.new_zeros(scope.shape).index_copy_(0, cases, found)
        else:
            break
        undecided = both(undecided, ~value if decisive else value)
    return undecided


def _compare(scope: Scope, node: Node) -> Tensor:
    left, right = number(scope, node.args[0]), number(scope, node.args[1])
    if scope.facts[node].undefined:
        ignored = both(scope.present(node), scope.recorded(node))
        sizes = scope.spread(masked(left.abs() + right.abs(), ignored, 0))
        if sizes.isnan().any():
            raise NotANumberError(sizes, 0)
    return left >= right if node.op == "ge" else left > right


def _over_time(scope: Scope, node: Node, values: list[Tensor]) -> Tensor:
    """Future operators see only the plan's rows. Past ones are their mirror images, and see only what was recorded."""
    seen = scope.stage.in_plan if node.op in FUTURE else scope.recorded(node)
    ignored = [infinity(absent) for _, absent in operands(node, True)]
    values = [masked(scope.spread(value), seen, fill) for value, fill in zip(values, ignored, strict=True)]
    if node.op == "previous":
        return temporal.shift(values[0].flip(-1), 1, math.inf).flip(-1)
    if node.op in FUTURE:
        return _OPERATORS[node.op](*values, *scope.clock.window(node))
    mirror = FUTURE[PAST.index(node.op)]
    return _OPERATORS[mirror](*(value.flip(-1) for value in values), *scope.clock.window(node)).flip(-1)


def _quantify(scope: Scope, node: Node) -> Tensor:
    inner, every = scope.each(node.binder), node.op == "forall"
    if not inner.shape[0]:
        return scope.stage.times.new_tensor(infinity(every))
    assert inner.case is not None
    values = inner.spread(masked(margin(inner, node.args[0], every), counted(inner, node), infinity(every)))
    start = values.new_full((scope.shape[0], *values.shape[1:]), infinity(every))
    return start.scatter_reduce(0, inner.case[:, None, None].expand_as(values), values, "amin" if every else "amax")


def _count(scope: Scope, node: Node, absent: bool) -> Tensor:
    """For how many members the body differs from `absent`."""
    inner = scope.each(node.binder)
    if not inner.shape[0]:
        return scope.scene.new_zeros(())
    assert inner.case is not None
    differs, counts = truth(inner, node.args[0], absent) != absent, counted(inner, node)
    values = inner.spread(differs if counts is None else differs & counts).int()
    return values.new_zeros(scope.shape[0], *values.shape[1:]).index_add_(0, inner.case, values)


def _signed(scope: Scope, flag: Tensor, size: float) -> Tensor:
    return torch.where(flag, scope.stage.times.new_tensor(size), -size)


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "always": temporal.always,
    "eventually": temporal.eventually,
    "until": temporal.until,
}
