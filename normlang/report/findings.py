"""What a dry run says about a rule file as a whole. A rule *fires* on a trajectory that breaks it before steering."""

from collections import defaultdict
from dataclasses import dataclass

from normlang.report.outcome import Outcome


@dataclass(frozen=True)
class Conflict:
    winner: str
    loser: str
    trajectories: list[str]
    """Where the winner overrode or blocked the loser."""
    unmet: list[str]
    """Those of them on which the loser ended up broken."""


@dataclass(frozen=True)
class Findings:
    never_fired: list[str]
    always_fired: list[str]
    vacuous: list[str]
    """Held on every trajectory only because nothing in the scene was subject to the rule."""
    conflicts: list[Conflict]

    @classmethod
    def of(cls, outcome: Outcome) -> "Findings":
        before = {r.name: [plan.unguided.verdicts[r.name] for plan in outcome.plans] for r in outcome.rules.rules}
        return cls(
            never_fired=[name for name, verdicts in before.items() if all(v.holds for v in verdicts)],
            always_fired=[name for name, verdicts in before.items() if all(v.holds is False for v in verdicts)],
            vacuous=[name for name, verdicts in before.items() if all(v.vacuous for v in verdicts)],
            conflicts=_conflicts(outcome),
        )


def _conflicts(outcome: Outcome) -> list[Conflict]:
    met_on: dict[tuple[str, str], dict[str, bool]] = defaultdict(dict)
    for plan in outcome.plans:
        verdicts = plan.guided.verdicts
        pairs = [(winner, loser) for step in plan.steps for loser, winner in step.overridden.items()]
        pairs += [(v.blocked_by, v.name) for v in verdicts.values() if v.blocked_by and v.blocked_by in verdicts]
        for winner, loser in pairs:
            met_on[winner, loser][plan.label] = verdicts[loser].holds is not False
    return [
        Conflict(winner, loser, list(met), [label for label in met if not met[label]])
        for (winner, loser), met in met_on.items()
    ]
