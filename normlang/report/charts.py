"""Small charts of speed and margins over time, guided against unguided."""

import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from normlang.report.markup import BROKEN, FAINT, GUIDED, INK, UNGUIDED, animated, svg, tag
from normlang.report.outcome import Array, Comparison

_WIDTH, _HEIGHT = 320, 180
_LEFT, _RIGHT, _TOP, _BOTTOM = 42, 304, 30, 156


def charts(plan: Comparison, now: int) -> Iterator[Element]:
    """The speed, then each rule that has a margin worth drawing."""
    yield _chart("speed", "m/s", plan.times, plan.unguided.states[:, 3], plan.guided.states[:, 3], now)
    for rule in plan.rules.rules:
        before, after = (np.insert(side.margins[rule.name], 0, np.inf) for side in (plan.unguided, plan.guided))
        if not rule.objective and min(before.min(), after.min()) < np.inf:
            units = {comparison.unit for comparison in rule.body.comparisons()} - {"", "1"}
            label = ", ".join(["margin", *(units if len(units) < 2 else ["SI units"])])
            yield _chart(rule.name, label, plan.times, before, after, now)


def _ticks(values: Array) -> Array:
    """About four round numbers that span zero and the finite values, with room below for minus infinity."""
    finite = np.append(values[np.isfinite(values)], 0.0)
    low, high = finite.min(), max(finite.max(), finite.min() + 0.1)
    if np.isneginf(values).any():
        low -= (high - low) / 4
    rough = (high - low) / 4
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * digit for digit in (1, 2, 5, 10) if power * digit >= rough)
    return step * np.arange(math.floor(low / step + 0.02), math.ceil(high / step - 0.02) + 1.0)


def _chart(title: str, unit: str, times: Array, before: Array, after: Array, now: int) -> Element:
    ticks = _ticks(np.concatenate([before, after]))
    xs = np.interp(times, times[[0, -1]], [_LEFT, _RIGHT])

    def height(values: Array) -> Array:
        return np.interp(values, ticks[[0, -1]], [_BOTTOM, _TOP])

    def curve(values: Array, colour: str) -> Element:
        judged = values < np.inf
        pens = np.where(np.insert(judged[:-1], 0, False), "L", "M")
        path = "".join(
            f"{p}{x:.1f} {y:.1f}h0" for p, x, y in zip(pens[judged], xs[judged], height(values)[judged], strict=True)
        )
        return tag("path", d=path, stroke=colour)

    zero = height(np.zeros(1))[0]
    seconds = np.arange(0, times[-1] + 1e-6, math.ceil(times[-1] / 6))
    cursor = tag("line", y1=_TOP, y2=_BOTTOM, stroke=INK, stroke_dasharray="2 3", opacity=0.6)
    return svg(
        _WIDTH,
        _HEIGHT,
        f"{title} over time",
        tag(
            "text", tag("tspan", title, fill=INK, font_weight=600), f"  {unit}", x=_LEFT, y=17, font_size=12, fill=FAINT
        ),
        tag("rect", x=_LEFT, y=zero, width=_RIGHT - _LEFT, height=_BOTTOM - zero, fill=BROKEN, opacity=0.07),
        tag("path", d="".join(f"M{_LEFT} {y:.1f}H{_RIGHT}" for y in height(ticks)), stroke="#e4e8ee"),
        tag("path", d=f"M{_LEFT} {zero:.1f}H{_RIGHT}", stroke=FAINT),
        tag(
            "g",
            *(
                tag("text", f"{v + 0:g}", x=_LEFT - 6, y=y + 4, text_anchor="end")
                for v, y in zip(ticks, height(ticks), strict=True)
            ),
            *(
                tag("text", f"{s:g} s", x=np.interp(s, times, xs), y=_BOTTOM + 16, text_anchor="middle")
                for s in seconds
            ),
            font_size=11,
            fill=FAINT,
        ),
        animated(cursor, "transform", [f"translate({x:.1f})" for x in xs], now),
        tag(
            "g",
            curve(before, UNGUIDED),
            curve(after, GUIDED),
            fill="none",
            stroke_width=2.2,
            stroke_linecap="round",
            stroke_linejoin="round",
        ),
    )
