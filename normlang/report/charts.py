"""Small charts of speed and margins over time, guided against unguided."""

import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from normlang.motion.polyline import Array
from normlang.report.markup import BROKEN, FAINT, GUIDED, INK, UNGUIDED, animated, svg, tag
from normlang.report.outcome import Comparison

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
    heading = tag("text", tag("tspan", title, fill=INK, font_weight=600), f" {unit}", x=_LEFT, y=17, font_size=12)
    cursor = tag("line", y1=_TOP, y2=_BOTTOM, stroke=INK, stroke_dasharray="2 3", opacity=0.6)
    curves = _curve(xs, before, ticks, UNGUIDED), _curve(xs, after, ticks, GUIDED)
    return svg(
        _WIDTH,
        _HEIGHT,
        f"{title} over time",
        tag("g", heading, *_axes(times, xs, ticks), font_size=11, fill=FAINT),
        animated(cursor, "transform", [f"translate({x:.1f})" for x in xs], now),
        tag("g", *curves, fill="none", stroke_width=2.2, stroke_linecap="round", stroke_linejoin="round"),
    )


def _heights(values: Array, ticks: Array) -> Array:
    return np.interp(values, ticks[[0, -1]], [_BOTTOM, _TOP])


def _axes(times: Array, xs: Array, ticks: Array) -> Iterator[Element]:
    """A grid with its numbers, and a tint below zero."""
    zero = _heights(np.zeros(1), ticks)[0]
    yield tag("rect", x=_LEFT, y=zero, width=_RIGHT - _LEFT, height=_BOTTOM - zero, fill=BROKEN, opacity=0.07)
    for tick, y in zip(ticks, _heights(ticks, ticks), strict=True):
        yield tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, stroke="#e4e8ee" if tick else FAINT)
        yield tag("text", f"{tick:g}", x=_LEFT - 6, y=y + 4, text_anchor="end")
    for second in range(0, math.floor(times[-1] + 1e-6) + 1, math.ceil(times[-1] / 6)):
        yield tag("text", f"{second} s", x=np.interp(second, times, xs), y=_BOTTOM + 16, text_anchor="middle")


def _curve(xs: Array, values: Array, ticks: Array, colour: str) -> Element:
    """The pen lifts where nothing is judged; `h0` leaves a dot where a moment is judged alone."""
    judged, ys = values < np.inf, _heights(values, ticks)
    moves = (f"{'L' if i and judged[i - 1] else 'M'}{xs[i]:.1f} {ys[i]:.1f}h0" for i in np.flatnonzero(judged))
    return tag("path", d="".join(moves), stroke=colour)
