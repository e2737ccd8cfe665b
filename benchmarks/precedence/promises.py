"""Promises 2 and 3, tried by solving the same cases again with levels cut off or reweighted.

The promises are about normlang's own verdicts, so those decide here, not the judge's.
"""

from collections.abc import Mapping

from benchmarks.precedence.batch import Batch
from benchmarks.precedence.case import LEVELS
from normlang.energy.verdicts import Verdict
from normlang.guide.solve import solve

Verdicts = Mapping[str, Verdict]
WEIGHTINGS = (
    dict.fromkeys(LEVELS[1:], 1e6),
    dict(zip(LEVELS[1:], (1e-6, 1e-3, 1e-6, 1e3), strict=True)),
)
_EVERY = 15


def trials(batch: Batch, verdicts: list[dict[str, Verdict]]) -> list[dict[str, bool]]:
    """For each case, whether it passed each trial that it was put to. `verdicts` are those under the whole file."""
    passed: list[dict[str, bool]] = [{} for _ in verdicts]
    for depth in range(1, len(LEVELS)):  # only a case that broke a level can have lost it to a lower one
        rows = [row for row, own in enumerate(verdicts) if broken(own)[:1] == [LEVELS[depth - 1]]]
        for row, alone in _solved(batch, rows, depth=depth):
            passed[row]["outcome"] = bool(broken(alone))
    sample = list(range(0, len(verdicts), _EVERY))
    for weights in WEIGHTINGS:
        for row, scaled in _solved(batch, sample, weights):
            passed[row]["scale"] = passed[row].get("scale", True) and _holds(scaled) == _holds(verdicts[row])
    if batch.cases[0].norms.hurry:
        for row, alone in _solved(batch, sample, depth=LEVELS.index("progress") + 1):
            kept = verdicts[row]["keep_speed"].energy <= 1.01 * alone["keep_speed"].energy + 0.01
            passed[row]["objective"] = kept or bool(broken(alone))
    return passed


def broken(verdicts: Verdicts) -> list[str]:
    """The levels with a broken rule, highest first."""
    levels = {verdict.level for verdict in verdicts.values() if verdict.holds is False}
    return [level for level in LEVELS if level in levels]


def _holds(verdicts: Verdicts) -> list[bool | None]:
    return [verdict.holds for verdict in verdicts.values()]


def _solved(
    batch: Batch, rows: list[int], weights: Mapping[str, float] | None = None, depth: int = len(LEVELS)
) -> list[tuple[int, Verdicts]]:
    if not rows:
        return []
    part = batch[rows]
    return list(zip(rows, solve(part.run, part.guide(weights, depth)).verdicts, strict=True))
