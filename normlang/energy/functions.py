"""Functions of numbers. An infinite operand, such as an unknown speed limit, never makes a value or a gradient NaN."""

import math
import operator
from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor

from normlang.analysis.rules import Node
from normlang.energy.scope import Scope, both
from normlang.motion.filters import backward, savgol_matrix
from normlang.motion.frames import wrap

Function = Callable[..., Tensor]
"""Of the scope, the node, and the values of its operands."""


def _guarded(function: Callable[..., Tensor], *operands: Tensor, kink: Tensor | None = None) -> Tensor:
    """Apply a function with no gradient where anything is infinite, or at a `kink`. inf - inf and 0 * inf are 0."""
    exact = function(*(operand.detach() for operand in operands))
    unbounded = reduce(operator.or_, (operand.isinf() for operand in operands))
    plain = exact.isfinite() & ~(unbounded if kink is None else unbounded | kink)
    undefined = reduce(operator.or_, (operand.isnan() for operand in operands))
    exact = exact.masked_fill(exact.isnan() & unbounded & ~undefined, 0)
    return function(*(operand.where(plain, 1).to(exact.dtype) for operand in operands)).where(plain, exact)


def _sum(function: Callable[[Tensor, Tensor], Tensor]) -> Function:
    """For adding and subtracting, which need care only if both operands may be infinite."""
    return lambda scope, node, left, right: (
        _guarded(function, left, right)
        if all(scope.facts[arg].infinite for arg in node.args)
        else function(left, right)
    )


subtract = _sum(operator.sub)


def _safe(function: Callable[..., Tensor]) -> Function:
    """For a function whose gradient is finite whatever its operands."""
    return lambda scope, node, *operands: function(*operands)


def _careful(function: Callable[..., Tensor]) -> Function:
    return lambda scope, node, *operands: (
        _guarded(function, *operands) if scope.facts[node].infinite else function(*operands)
    )


def _root(x: Tensor) -> Tensor:
    """The square root, which is 0 with no gradient at and below 0."""
    flat = x <= 0
    return x.masked_fill(flat, 1).sqrt().masked_fill(flat, 0)


def _power(scope: Scope, node: Node, base: Tensor) -> Tensor:
    if not scope.facts[node].infinite:
        return base.pow(node.number)
    return _guarded(lambda x: x.pow(node.number), base, kink=(base == 0) & (node.number < 1))


def _rate(scope: Scope, node: Node, signal: Tensor) -> Tensor:
    signal = scope.spread(signal)
    changes = subtract(scope, node, signal[..., 1:], signal[..., :-1])
    return backward(changes / scope.clock.dt, both(scope.present(node), scope.recorded(node)))


def _savgol(scope: Scope, node: Node, signal: Tensor, *_: Tensor) -> Tensor:
    """The plan's rows are filtered on their own, as nuPlan does it, and so is the past."""
    clock, (seconds, order, deriv) = scope.clock, (arg.number for arg in node.args[1:])
    window, split = round(seconds / clock.dt), clock.now + 1

    def matrix() -> Tensor:
        blocks = (savgol_matrix(size, window, int(order), int(deriv), clock.dt) for size in (split, clock.horizon))
        whole: Tensor = torch.block_diag(*(torch.from_numpy(block).T for block in blocks))
        return whole.to(signal)

    signal, weights = scope.spread(signal), scope.enduring.keep((node, "weights"), matrix)
    if not scope.facts[node].infinite:
        return signal @ weights
    unbounded = signal.isinf()
    spoilt = unbounded.to(weights.dtype) @ weights.abs() > 0
    return (signal.masked_fill(unbounded, 0) @ weights).where(~spoilt, 0.0 if deriv else signal)


def _rows(scope: Scope, node: Node, signal: Tensor, fill: float) -> tuple[Tensor, Tensor | None]:
    """A signal over the plan's rows, with `fill` where its agents are absent; and where they are present."""
    rows = slice(scope.clock.now + 1, None)
    signal, present = scope.spread(signal)[..., rows], scope.present(node.args[0])
    return (signal, None) if present is None else (signal.where(present[..., rows], fill), present[..., rows])


def _mean(scope: Scope, node: Node, signal: Tensor) -> Tensor:
    """Rows with nothing to measure, such as those with no speed limit, are left out unless all are."""
    signal, present = _rows(scope, node, signal, 0)
    facts, total = scope.facts[node], signal.sum(-1, keepdim=True)
    if facts.infinite and not facts.undefined:
        present = both(present, finite := signal.isfinite())
        assert present is not None
        total = signal.where(finite, 0).sum(-1, keepdim=True).where(present.any(-1, keepdim=True), total)
    return total.div(scope.clock.horizon if present is None else present.sum(-1, keepdim=True).clamp_min(1))


FUNCTIONS: dict[str, Function] = {
    "add": _sum(operator.add),
    "sub": subtract,
    "mul": _careful(operator.mul),
    "div": _careful(operator.truediv),
    "pow": _power,
    "neg": _safe(operator.neg),
    "abs": _safe(torch.abs),
    "min": _safe(lambda *operands: reduce(torch.minimum, operands)),
    "max": _safe(lambda *operands: reduce(torch.maximum, operands)),
    "hypot": _careful(lambda x, y: _root(x * x + y * y)),
    "sqrt": _safe(_root),
    "sin": _careful(torch.sin),
    "cos": _careful(torch.cos),
    "wrap": _careful(wrap),
    "rate": _rate,
    "savgol": _savgol,
    "mean": _mean,
    "lowest": lambda scope, node, signal: _rows(scope, node, signal, math.inf)[0].amin(-1, keepdim=True),
    "highest": lambda scope, node, signal: _rows(scope, node, signal, -math.inf)[0].amax(-1, keepdim=True),
    "initial": lambda scope, node, signal: scope.spread(signal)[..., scope.clock.now, None],
    "final": lambda scope, node, signal: scope.spread(signal)[..., -1:],
}
