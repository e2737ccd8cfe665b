"""What `solve` returns."""

from dataclasses import dataclass

from torch import Tensor

from normlang.analysis.rules import RuleSet
from normlang.energy.verdicts import Verdict


@dataclass(frozen=True)
class StepRecord:
    """One denoising step of the first guided run."""

    index: int
    t: float | None
    rules: RuleSet
    """Those that governed it."""
    pushed: list[tuple[str, ...]]
    """For each plan, the rules that moved it."""
    overridden: list[dict[str, str]]
    """For each plan, the rules that were held back, and the higher rule that did it."""


@dataclass(frozen=True)
class Solution:
    plans: Tensor
    unguided: Tensor
    """The sampler's own plans, from the same noise."""
    verdicts: list[dict[str, Verdict]]
    unguided_verdicts: list[dict[str, Verdict]]
    rules: RuleSet
    """Those in force at the end, which the verdicts are about."""
    origins: list[str]
    """Where each plan came from: "unguided", "guided", or "restart: " and a manoeuvre."""
    steps: list[StepRecord]
    """Empty if the unguided plans obeyed every rule."""
    notes: list[str]
