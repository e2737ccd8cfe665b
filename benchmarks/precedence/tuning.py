"""Give each gradient baseline its best settings, on cases that are never reported."""

from collections.abc import Sequence
from functools import cache

from benchmarks.precedence.batch import Batch
from benchmarks.precedence.judge import judge
from benchmarks.precedence.methods import Method, Settings

GRID: dict[str, tuple[float, ...]] = {
    "strength": (40, 4, 400, 4000),
    "drivable": (1, 0),
    "clip": (2, 0.5, 8, 100),
    "last": (0.05, 0),
    "first": (0.8, 1),
    "road": (1, 0.1, 10),
    "traffic": (1, 0.1, 10),
    "progress": (0.01, 0.001, 0.1, 1),
    "comfort": (0.01, 0.0001, 1),
}
"""λ; whether the final plan is made drivable; the velocity clip; the window's ends; and weights, with safety's at 1."""
_REFINED = (1 / 3, 3)


def tune(method: Method, batches: Sequence[Batch]) -> dict[str, float]:
    """One pass of coordinate search from each key's first value, and then a finer look at λ."""

    @cache
    def score(*values: float) -> tuple[int, int]:
        return _score(method, dict(zip(GRID, values, strict=True)), batches)

    best = {key: values[0] for key, values in GRID.items()}

    def improve(key: str, values: Sequence[float]) -> None:
        best[key] = max([best[key], *values], key=lambda value: score(*(best | {key: value}).values()))

    for key, values in GRID.items():
        improve(key, values)
    improve("strength", [best["strength"] * factor for factor in _REFINED])
    return best


def _score(method: Method, settings: Settings, batches: Sequence[Batch]) -> tuple[int, int]:
    """Successes, drivable or not, and then fewest broken levels."""
    verdicts = [
        judge(case, plan)
        for batch in batches
        for case, plan in zip(batch.cases, method(batch, settings).numpy(), strict=True)
    ]
    return sum(verdict.success for verdict in verdicts), -sum(len(verdict.broken) for verdict in verdicts)
