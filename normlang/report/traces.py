"""`check --trace` as a table: a row for each part of a rule, and time running to the right."""

import math
import textwrap

import numpy as np

from normlang.energy.trace import Trace, TraceRow
from normlang.energy.verdicts import Verdict
from normlang.report.tables import Cell, Table
from normlang.report.text import signed

_STRIP, _TEXT = 41, 56


def truth(row: TraceRow) -> list[bool | None]:
    """Whether a formula holds at each moment; None for a number, and while its agent is absent."""
    return [None if value is None or row.kind == "number" else value >= 0 for value in row.values]


def traced(trace: Trace, verdict: Verdict) -> Table:
    """Values at five even moments and at the worst one, then every moment's truth in a strip."""
    times = np.array(trace.times)
    moments = np.append(np.linspace(0, times[-1], 5), verdict.time or 0)
    shown = sorted({int(np.abs(times - moment).argmin()) for moment in moments})
    rows = [[_part(row), Cell(row.unit, "quiet"), *(_value(row, i) for i in shown), _strip(row)] for row in trace.rows]
    header = ["part", "unit", *(f"{times[i]:g} s" for i in shown), f"0 to {times[-1]:g} s (+ true, - false)"]
    return Table(f"Trace of {verdict.name}, which is judged at 0 s", header, rows, keys=1)


def _part(row: TraceRow) -> Cell:
    text = textwrap.shorten(row.text, max(_TEXT - row.depth, 30), placeholder=" …")
    return Cell(" " * row.depth + text + (f" [{row.against}]" if row.against else ""))


def _value(row: TraceRow, moment: int) -> Cell:
    value = row.values[moment]
    if value is None:
        return Cell("absent", "quiet", numeric=True)
    if row.kind == "number":
        return Cell(signed(value).removeprefix("+"), numeric=True)
    text = str(value > 0).lower() if math.isinf(value) else signed(value)
    return Cell(text, "good" if value >= 0 else "bad", numeric=True)


def _strip(row: TraceRow) -> Cell:
    """Where a long plan must share one mark between moments, false wins."""
    spans = np.array_split(np.array(truth(row)), min(len(row.values), _STRIP))
    return Cell("".join("-" if False in span else "+" if True in span else " " for span in spans).rstrip())
