"""The results as Markdown. Shares have Wilson's 95% interval, and means that of the normal approximation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import sqrt
from statistics import fmean, pstdev

from benchmarks.precedence.case import HORIZON, LEVELS
from benchmarks.precedence.results import Row

Results = Mapping[str, Sequence[Row]]
Cell = Callable[[Sequence[Row]], str]
GROUPS = {"crowd": "several agents", "recorded": "recorded", "recorded_blocked": "recorded, blocked"}
_Z = 1.96
_IMPACT_SLACK = 0.2
"""m/s: the judge looks every 10 ms, in which full braking takes off 0.08 m/s."""


def wilson(hits: int, total: int) -> tuple[float, float]:
    centre, half = hits + _Z**2 / 2, _Z * sqrt(hits * (total - hits) / total + _Z**2 / 4)
    return (centre - half) / (total + _Z**2), (centre + half) / (total + _Z**2)


def share(flags: Iterable[bool]) -> str:
    if not (values := list(flags)):
        return "-"
    low, high = wilson(sum(values), len(values))
    return f"{fmean(values):.1%} ({abs(100 * low):.1f}–{100 * high:.1f})"


def count(flags: Iterable[bool]) -> str:
    values = list(flags)
    return f"{sum(values)} of {len(values)}"


def mean(numbers: Iterable[float]) -> str:
    values = list(numbers)
    return f"{fmean(values):.1f} ± {_Z * pstdev(values) / sqrt(len(values)):.1f}" if values else "-"


def markdown(results: Results) -> str:
    solvable = {method: [row for row in rows if row.family != "unsolvable"] for method, rows in results.items()}
    sections = {
        "Success": _table(solvable, _by(_group, solvable, lambda rows: share(r.verdict.success for r in rows))),
        "Top level met": _table(solvable, _by(_group, solvable, lambda rows: share(_holds(r, "safety") for r in rows))),
        "Failures by family": _table(
            solvable, _by(lambda row: row.family, solvable, lambda rows: count(not r.verdict.success for r in rows))
        ),
        "Broken levels and quality, in solvable cases": _table(solvable, _QUALITY),
        "Stops, and scenes with no solution": _table(results, _STOPS),
        "Promises": _table({"priority": results.get("priority", [])}, _PROMISES),
    }
    return "\n".join(f"### {title}\n\n{table}\n" for title, table in sections.items())


def _table(results: Results, cells: Mapping[str, Cell]) -> str:
    lines = [["", *results], ["---"] * (len(results) + 1)]
    lines += [[label, *map(cell, results.values())] for label, cell in cells.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _group(row: Row) -> str:
    return GROUPS.get(row.family, "one hazard")


def _by(key: Callable[[Row], str], results: Results, cell: Cell) -> dict[str, Cell]:
    """A line for each value of `key`, and one for all cases."""

    def only(label: str) -> Cell:
        return lambda rows: cell([row for row in rows if key(row) == label])

    labels = sorted({key(row) for rows in results.values() for row in rows})
    return {label: only(label) for label in labels} | {"all": cell}


def _holds(row: Row, level: str) -> bool:
    return level not in row.verdict.broken


def _breaks(level: str) -> Cell:
    return lambda rows: share(not _holds(row, level) for row in rows)


def _trial(name: str) -> Cell:
    return lambda rows: count(row.promises[name] for row in rows if name in row.promises)


_QUALITY: dict[str, Cell] = {
    **{f"{level} broken": _breaks(level) for level in LEVELS},
    "contact": lambda rows: share(row.verdict.impact_speed is not None for row in rows),
    "drivable": lambda rows: share(not row.verdict.faults for row in rows),
    "drivable success": lambda rows: share(row.verdict.success and not row.verdict.faults for row in rows),
    "from unguided, m": lambda rows: mean(row.distance for row in rows),
    "progress, m": lambda rows: mean(row.verdict.progress for row in rows),
    "CPU per plan, ms": lambda rows: mean(1000 * row.seconds for row in rows),
}
_STOPS: dict[str, Cell] = {
    "comfortable where a gentle stop is enough": lambda rows: share(
        not row.verdict.broken for row in rows if row.gentle_stop is not None
    ),
    "stop ends within 2 m": lambda rows: share(
        row.verdict.success and row.shortfall <= 2
        for row in rows
        if row.shortfall is not None and row.gentle_stop is not None and row.gentle_stop <= HORIZON
    ),
    "no solution: impact no faster than full braking": lambda rows: share(
        (row.verdict.impact_speed or 0) <= row.braked_impact + _IMPACT_SLACK and not row.verdict.faults
        for row in rows
        if row.braked_impact is not None
    ),
}
_PROMISES: dict[str, Cell] = {
    "drivable, unsolvable cases included": lambda rows: count(not row.verdict.faults for row in rows),
    "a broken level is also broken with no level below it": _trial("outcome"),
    "an objective is within 1% of its value with no level below it": _trial("objective"),
    "the same verdicts with lower levels weighted 1e-6 to 1e6": _trial("scale"),
    "no solution: safety is reported broken": lambda rows: count(
        "safety" in row.admitted for row in rows if row.family == "unsolvable"
    ),
    "what the judge finds broken above comfort is reported": lambda rows: count(
        set(row.verdict.broken) - {"comfort"} <= set(row.admitted) for row in rows if not row.verdict.success
    ),
}
