"""Clauses as the tables that callers want: energies, the compositor's terms, and least margins over time."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from normlang.energy.demand import Clause
from normlang.terms import Terms


def energy_of(clauses: Sequence[Clause], zero: Tensor) -> Tensor:
    """(B, N) unweighted energy of a constraint. A term that only a flag breaks counts as -1."""
    total = zero
    for clause in clauses:
        scope, margins = clause.demand.scope, clause.margins
        least = margins.detach().amin().item()
        if least >= 0:  # most clauses hold, and then cost the gradient nothing
            continue
        shortfall = hardtanh(margins if least > -math.inf else margins.nan_to_num(neginf=-1), -math.inf, 0)
        energy = (shortfall * shortfall).mean(-1)
        if scope.parent is not None:
            energy = zero.index_add(0, scope.row, energy)
        total = energy if total is zero else total + energy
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


def terms_of(clauses: Sequence[tuple[int, Clause]], objectives: Tensor, dt: float) -> Terms:
    """The terms of clauses that come with their rule's index. A column stands for one clause at one sample."""
    plain = [pair for pair in clauses if pair[1].demand.scope.parent is None]
    crowded = [pair for pair in clauses if pair[1].demand.scope.parent is not None]
    margins = [clause.margins for _, clause in plain]
    labels = torch.cat([objectives.new_zeros(3, 0), *(_labels(*pair) for pair in plain + crowded)], 1)
    if crowded:
        packed, kinds = _pack([clause for _, clause in crowded])
        first = sum(part.shape[2] for part in margins)
        margins, labels = [*margins, packed], torch.cat([labels[:, :first], labels[:, first + kinds]], 1)
    rule, share, row = labels.unbind()
    return Terms(torch.cat([objectives[..., :0], *margins], 2), rule.long(), share, row * dt, objectives)


def _labels(rule: int, clause: Clause) -> Tensor:
    """(3, samples) the rule, the share and the deadline of a clause's terms."""
    scope, samples = clause.demand.scope, clause.demand.samples

    def work() -> Tensor:
        rows = deadlines(clause).to(clause.margins)
        return torch.stack([torch.full_like(rows, rule), torch.full_like(rows, 1 / len(samples)), rows])

    return scope.enduring.keep((rule, clause.leaf, samples), work)


def _pack(clauses: Sequence[Clause]) -> tuple[Tensor, Tensor]:
    """(B, N, M) terms of quantified clauses, and (M,) which of the clauses' samples, laid end to end, each column is.

    A row that has several terms at one sample, for several agents, gets as many columns. Rows share them, so their
    number is that of the busiest row and not the sum over rows.
    """
    count, plans, _ = clauses[0].demand.scope.root.shape
    values, keys, kinds = [], [], 0
    for clause in clauses:
        case, sample = (clause.margins.detach().amin(1) < math.inf).nonzero().unbind(1)
        values.append(clause.margins[case, :, sample])
        keys.append(clause.demand.scope.row[case].add(sample + kinds, alpha=count))
        kinds += clause.margins.shape[2]
    key, order = torch.cat(keys).sort(stable=True)
    rank = torch.arange(len(key), device=key.device) - torch.searchsorted(key, key)
    kind = key // count
    widths = key.new_zeros(kinds).scatter_reduce_(0, kind, rank + 1, "amax")
    columns = torch.repeat_interleave(widths)
    place = ((widths.cumsum(0) - widths)[kind] + rank).add_(key % count, alpha=len(columns))
    margins = values[0].new_full((count * len(columns), plans), math.inf)
    margins = margins.index_copy(0, torch.empty_like(key).index_copy_(0, order, place), torch.cat(values))
    return margins.view(count, len(columns), plans).mT, columns
