"""The terms of `clearance >= least`, with exact distances only where the boxes are close enough to matter."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from normlang.analysis.rules import Node
from normlang.energy.demand import Clause, Demand
from normlang.energy.encounters import ENCOUNTERS, Encounter
from normlang.energy.facts import COMPARISONS
from normlang.energy.logic import number
from normlang.energy.scope import Scope, masked


def is_clearance(node: Node, scope: Scope) -> bool:
    """Whether a formula puts a finite lower bound on a clearance, and speaks of no third agent."""
    if node.op not in COMPARISONS or node.args[0].op not in ENCOUNTERS:
        return False
    distance, least = (scope.facts[arg] for arg in node.args)
    return not least.infinite and least.agents <= distance.agents


def clearance_clauses(node: Node, demand: Demand, ceiling: float | None) -> Iterator[Clause]:
    """The clause, unless no term is left of it. `ceiling` is as for `Splitter`."""
    scope, (distance, least) = demand.scope, node.args
    encounter = scope.keep(distance, lambda: ENCOUNTERS[distance.op](scope, distance))
    near = _near(encounter, demand, number(scope, least).detach(), ceiling)
    earlier: list[tuple[Tensor, Tensor]] = scope.keep((distance, "measured"), list)
    cases = near.any(1).nonzero()[:, 0]
    if not cases.shape[0]:
        return
    demand = demand.only(cases)
    clearances = next((values for moments, values in earlier if torch.equal(moments, near)), None)
    if clearances is None:
        clearances = encounter.clearances(near, None if demand.scope is scope else cases)
        earlier.append((near, clearances))
    yield demand.clause(node, demand.cut(clearances) - demand.cut(number(demand.scope, least)))


def _near(encounter: Encounter, demand: Demand, least: Tensor, ceiling: float | None) -> Tensor:
    """(P, K) the moments that need an exact distance. Rules whose bounds differ by little get the same."""
    low, high = encounter.bounds
    least = masked(demand.cut(least), demand.judged, -math.inf)
    least = (least.amax(1) if least.ndim == 3 else least).expand(low.shape[0], len(demand.samples))
    if encounter.lasting is None:
        least = torch.nn.functional.pad(
            least, (demand.samples.start, low.shape[1] - demand.samples.stop), value=-math.inf
        )
    else:
        least = least.amax(1, keepdim=True)
    if ceiling is not None:
        return low < (2 * least).ceil() / 2 + ceiling
    spare = low - least
    if demand.floor is not None or (encounter.lasting is not None and len(demand.samples) > 1):
        return spare < math.inf
    rows = demand.scope.row[:, None].expand_as(spare)
    best = spare.new_full((demand.scope.root.shape[0], spare.shape[1]), math.inf)
    best = best.scatter_reduce(0, rows, high - least, "amin").gather(0, rows)
    return (spare <= best.clamp_min(0)) & (spare < math.inf)
