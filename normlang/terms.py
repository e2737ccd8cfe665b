"""All that the compositor knows of rules: margins, objectives, and the level of each."""

from dataclasses import dataclass
from typing import Protocol

from torch import Tensor


@dataclass(frozen=True)
class Terms:
    """N plans in each of B scenes, measured as M terms. A rule's margin is the least of its terms.

    The compositor reduces the sum over a constraint's terms of `share * min(margin, 0)^2`, where a margin of -inf
    (broken by a flag alone) counts as -1. That is the rule's energy, except that `abs` and `until` are split into
    their smooth pieces here, so that a linearised step sees them all.
    """

    margins: Tensor
    """(B, N, M), in SI units; +inf where a term does not apply."""
    rule: Tensor
    """(M,) index of each term's rule."""
    share: Tensor
    """(M,) each term's share of its rule's energy: 1 / the number of steps that its window spans."""
    time: Tensor
    """(M,) seconds from now at which each term is judged."""
    objectives: Tensor
    """(B, N, rules) unweighted value of each objective; 0 for a constraint."""


class Measure(Protocol):
    def __call__(self, plans: Tensor, scenes: Tensor) -> Terms:
        """Measure (B, N, T, 4) drivable plans in their egos' frames; `scenes` (B,) says whose they are.

        Terms that are far from broken may be +inf or left out, so M can differ between calls.
        """
        ...
