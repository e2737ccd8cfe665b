"""Clauses as the tables that callers want: energies, the compositor's terms, and least margins over time."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from normlang.terms import Terms
from normlang.energy.clauses import Clause


def energy_of(clauses: Sequence[Clause], zero: Tensor) -> Tensor:
    """(B, N) unweighted energy of a constraint. A term that only a flag breaks counts as -1."""
    total = zero
    for clause in clauses:
        scope = clause.demand.scope
        energy = clause.margins.clamp_max(0).nan_to_num(math.nan, neginf=-1).square().mean(-1)
        total = total + energy if scope.parent is None else total.index_add(0, scope.row, energy)
    return total


def deadlines(clause: Clause) -> Tensor:
    """(samples,) the row of the plan, counted from t = 0, by which each of a clause's terms is decided."""
    scope, samples = clause.demand.scope, clause.demand.samples
    wait = scope.clock.steps(scope.facts[clause.leaf].ahead) - scope.clock.now
    return torch.arange(samples.start + wait, samples.stop + wait, device=scope.row.device).clamp_max(
        scope.clock.horizon
    )


def timeline_of(clauses: Sequence[Clause], start: Tensor) -> Tensor:
    """(B, N, T) least term at each row of the plan, given a table of +inf."""
    for clause in clauses:
        rows = clause.demand.scope.row[:, None, None].expand_as(clause.margins)
        least = start.new_full((*start.shape[:2], rows.shape[2]), math.inf).scatter_reduce(
            0, rows, clause.margins, "amin"
        )
        start = start.scatter_reduce(2, (deadlines(clause) - 1).clamp_min(0).expand_as(least), least, "amin")
    return start


def terms_of(clauses: Sequence[tuple[int, Clause]], objectives: Tensor) -> Terms:
    """The terms that apply in any plan of their row, of clauses that come with their rule's index.

    A column stands for one clause at one sample. A row that has several such terms, for several agents, gets as many
    columns; the rows share them, so their number is that of the busiest row, not the sum over rows.
    """
    count, plans = objectives.shape[:2]
    if not clauses:
        nothing = objectives.new_zeros(0)
        return Terms(objectives[..., :0], nothing.long(), nothing, nothing, objectives)
    values, keys, kinds = [], [], 0
    for _, clause in clauses:
        case, sample = (clause.margins.detach().amin(1) < math.inf).nonzero().unbind(1)
        width = clause.margins.shape[2]
        values.append(clause.margins.transpose(1, 2).reshape(-1, plans).index_select(0, case * width + sample))
        keys.append((sample + kinds) * count + clause.demand.scope.row[case])
        kinds += width
    key, order = torch.cat(keys).sort(stable=True)
    rank = torch.arange(len(key), device=key.device) - torch.searchsorted(key, key)
    columns, column = (key // count * (len(key) + 1) + rank).unique(return_inverse=True)
    place = torch.empty_like(key).index_copy_(0, order, key % count * len(columns) + column)
    margins = objectives.new_full((count * len(columns), plans), math.inf).index_copy(0, place, torch.cat(values))

    kind = columns // (len(key) + 1)
    widths = torch.tensor([clause.margins.shape[2] for _, clause in clauses], device=key.device)
    owner = torch.repeat_interleave(widths)[kind]
    return Terms(
        margins=margins.view(count, len(columns), plans).transpose(1, 2),
        rule=key.new_tensor([rule for rule, _ in clauses])[owner],
        share=1 / widths[owner].to(margins.dtype),
        time=torch.cat([deadlines(c) for _, c in clauses])[kind].to(margins.dtype)
        * clauses[0][1].demand.scope.clock.dt,
        objectives=objectives,
    )
