"""The bird's-eye view: the same scene twice, with the unguided plan above the guided one."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, tostring

import numpy as np

from normlang.motion.frames import wrap
from normlang.motion.polyline import Array
from normlang.report.markup import BROKEN, FAINT, GUIDED, INK, UNGUIDED, animated, svg, tag
from normlang.report.outcome import Comparison, Judged
from normlang.report.text import listed, signed
from normlang.scene.road import lane_outlines
from normlang.scene.route import Route, path_of
from normlang.scene.scene import Scene
from normlang.scene.tracks import states_at

_WIDTH, _CAPTION, _FOOT = 960, 34, 26
_GROUND, _ASPHALT, _AGENT, _PERSON, _GREEN = "#f0f4ee", "#d0d6de", "#667285", "#8a4fd3", "#1fa971"


@dataclass(frozen=True)
class _View:
    """From the scene's frame to a panel's pixels. The view is turned so that travel runs from left to right."""

    centre: Array
    angle: float
    scale: float
    height: float

    @classmethod
    def around(cls, plans: Array) -> "_View":
        """Fit (N, 1 + T, 4) plans that share their first row."""
        start, chord = plans[0, 0], plans[:, -1, :2].mean(0) - plans[0, 0, :2]
        turn = float(wrap(np.arctan2(chord[1], chord[0]) - start[2]))
        angle = start[2] + (turn if np.hypot(*chord) > 5 and abs(turn) > 0.15 else 0)  # a straight road stays level
        turned = (plans[..., :2].reshape(-1, 2) - start[:2]) @ _rotation(angle)
        low, high = turned.min(0) - (7, 6), turned.max(0) + np.array([11, 6])
        scale = min(_WIDTH / max(high[0] - low[0], 70), 380 / (high[1] - low[1]))
        height = max(150, scale * (high[1] - low[1]))
        return cls(start[:2] + _rotation(angle) @ (low + high) / 2, angle, scale, round(height))

    def pixels(self, points: Array) -> Array:
        turned = (points[..., :2] - self.centre) @ _rotation(self.angle)
        return np.asarray(turned * (self.scale, -self.scale) + (_WIDTH / 2, self.height / 2))

    def sees(self, points: Array) -> bool:
        pixels, edge = self.pixels(points), 10 * self.scale
        return bool(
            len(points) and (pixels.max(0) > -edge).all() and (pixels.min(0) - edge < (_WIDTH, self.height)).all()
        )

    def path(self, lines: Iterable[Array], **style: str | float) -> Element:
        """Polylines, or polygons if they have a fill. Those out of sight are left out."""
        drawn = ("M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in self.pixels(line)) for line in lines if self.sees(line))
        return tag("path", d="".join(drawn), **({"fill": "none"} | style))

    def place(self, state: Array) -> str:
        """The transform that puts a box at a state, or hides it where the state is NaN."""
        x, y = self.pixels(state)
        return (
            "scale(0)"
            if np.isnan(x)
            else f"translate({x:.1f} {y:.1f})rotate({math.degrees(self.angle - state[2]):.1f})"
        )

    def box(self, length: float, width: float, *children: Element, **style: str | float) -> Element:
        length, width = max(length * self.scale, 6), max(width * self.scale, 6)
        body = tag("rect", x=-length / 2, y=-width / 2, width=length, height=width, rx=min(length, width) / 4)
        nose = f"M{length * 0.2:.1f} {-width * 0.25:.1f}L{length * 0.34:.1f} 0L{length * 0.2:.1f} {width * 0.25:.1f}"
        return tag("g", *children, body, tag("path", d=nose, fill="none", stroke="#fff", stroke_width=1.5), **style)


def key_moment(plan: Comparison) -> int:
    """The row at which the unguided plan is first halfway to its worst by the highest broken rule, or else the last."""
    for verdict in plan.unguided.broken:
        if len(rows := np.flatnonzero(plan.unguided.margins[verdict.name] <= (verdict.margin or 0) / 2)):
            return int(rows[0]) + 1
    return len(plan.times) - 1


def birdseye(plan: Comparison, others: Sequence[Comparison] = ()) -> Element:
    """Cars are solid at the key moment, and the ego is outlined at each second. `others` are drawn as thin lines."""
    view = _View.around(np.stack([side.states for p in (plan, *others) for side in (p.unguided, p.guided)]))
    now, pitch = key_moment(plan), _CAPTION + view.height
    ground = [*_map(view, plan.scene), *_marks(view, plan, now)]
    panels = []
    sides = (
        ("Unguided", UNGUIDED, plan.unguided, [other.unguided.states for other in others]),
        ("Guided", GUIDED, plan.guided, [other.guided.states for other in others]),
    )
    for row, (title, colour, side, samples) in enumerate(sides):
        thin = view.path(samples, stroke=colour, opacity=0.35)
        layers = (
            *ground,
            thin,
            *_ego(view, plan, side, colour, now),
            *_agents(view, plan, side, now),
            *_labels(view, plan, side),
        )
        panels.append(_caption(title, colour, side, row * pitch + _CAPTION - 10))
        panels.append(tag("svg", *layers, y=row * pitch + _CAPTION, width=_WIDTH, height=view.height))
    height = 2 * pitch + _FOOT
    paper = tag("rect", width=_WIDTH, height=height, fill="#fff")
    label = f"{plan.scene.name} from above, unguided and guided"
    return svg(_WIDTH, height, label, paper, *panels, _footer(view, plan.times[now], height - 8))


def standalone(plan: Comparison, others: Sequence[Comparison] = ()) -> str:
    """The view as the text of an SVG file."""
    picture = birdseye(plan, others)
    for element in picture.iter():
        element.attrib = {key: value for key, value in element.items() if not key.startswith("data-")}
    return tostring(picture, encoding="unicode") + "\n"


def _rotation(angle: float) -> Array:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def _map(view: _View, scene: Scene) -> Iterator[Element]:
    strips = [Route.through([lane]) for lane in scene.lanes if view.sees(lane.centerline)]
    outlines = [strip.line.outline(strip.widths) for strip in strips]
    yield tag("rect", width=_WIDTH, height=view.height, fill=_GROUND)
    if scene.lanes and not scene.road:  # what `stay_on_road` takes for road beyond the map, fainter than the rest
        for polygon in filter(view.sees, lane_outlines(scene)[len(scene.lanes) :]):
            yield view.path([polygon], fill=_ASPHALT, opacity=0.45)
    for polygon in filter(view.sees, scene.road or outlines):
        yield view.path([polygon], fill=_ASPHALT, stroke=_ASPHALT)
    yield view.path(
        (edge for outline in outlines for edge in np.split(outline, 2)), stroke="#fff", stroke_width=1.3, opacity=0.85
    )
    for crosswalk in scene.crosswalks:
        yield view.path([crosswalk.polygon], fill="#fff", opacity=0.55)
    yield view.path(
        (sign.stop_line for sign in scene.stop_signs), stroke=BROKEN, stroke_width=4, stroke_dasharray="6 3"
    )


def _marks(view: _View, plan: Comparison, now: int) -> Iterator[Element]:
    """Lights, and the paths that the rules name."""
    for light in plan.scene.lights:
        colours = [BROKEN if any(start <= t <= end for start, end in light.red) else _GREEN for t in plan.times]
        yield animated(view.path([light.stop_line], stroke_width=4), "stroke", colours, now)
    for name in sorted({str(n.value) for rule in plan.rules.rules for n in rule.body.walk() if n.op == "path"}):
        path = path_of(plan.scene, name, plan.times)
        x, y = view.pixels(path[-1])
        yield view.path([path], stroke=INK, stroke_dasharray="2 4", opacity=0.6)
        yield tag("path", d=f"M{x:.1f} {y:.1f}v{2 * view.scale:.1f}", stroke=INK)
        yield tag("text", name, x=x, y=y + 2 * view.scale + 13, fill=INK, font_size=12, text_anchor="middle")


def _agents(view: _View, plan: Comparison, side: Judged, now: int) -> Iterator[Element]:
    offended = {verdict.against for verdict in side.broken}
    for agent in plan.scene.agents:
        states, present = states_at(agent, plan.times)
        if not view.sees(states[present]):
            continue
        colour = _PERSON if agent.kind in ("pedestrian", "cyclist") else _AGENT
        box = view.box(agent.length, agent.width, tag("title", f"{agent.kind} {agent.id}"), fill=colour, stroke="#fff")
        if agent.id in offended:
            radius = (agent.length / 2 + 1.2) * view.scale
            box.insert(1, tag("circle", r=radius, fill=BROKEN, fill_opacity=0.2, stroke=BROKEN))
        yield view.path([states[present]], stroke=colour, stroke_width=1.5, opacity=0.5)
        yield animated(box, "transform", [view.place(s) for s in np.where(present[:, None], states, np.nan)], now)


def _ego(view: _View, plan: Comparison, side: Judged, colour: str, now: int) -> Iterator[Element]:
    size = plan.scene.ego.length, plan.scene.ego.width
    yield view.path([side.states], stroke=colour, stroke_width=3, stroke_linecap="round", stroke_linejoin="round")
    for state in side.states[_seconds(plan)]:
        yield view.box(*size, transform=view.place(state), fill=colour, fill_opacity=0.14, stroke=colour)
    car = view.box(*size, tag("title", "ego"), fill=colour, fill_opacity=0.9, stroke="#fff")
    yield animated(car, "transform", [view.place(state) for state in side.states], now)


def _seconds(plan: Comparison) -> list[int]:
    """The rows that fall on whole seconds."""
    return [row for row, time in enumerate(plan.times) if math.isclose(time, round(time))]


def _labels(view: _View, plan: Comparison, side: Judged) -> Iterator[Element]:
    """The time above each outline. Where they would crowd, the later one stays."""
    last, lift = np.full(2, np.inf), plan.scene.ego.width * view.scale / 2 + 6
    for row in reversed(_seconds(plan)):
        if np.hypot(*(view.pixels(side.states[row]) - last)) > 28:
            x, y = last = view.pixels(side.states[row])
            yield tag("text", f"{plan.times[row]:.0f} s", x=x, y=y - lift, fill=INK, font_size=12, text_anchor="middle")


def _caption(title: str, colour: str, side: Judged, y: float) -> Element:
    broken = [f"{v.name} ({signed(v.margin or 0.0, v.unit)})" for v in side.broken]
    verdict = f"breaks {listed(broken, 2)}" if broken else "breaks no rule"
    costs = [f"{v.name} = {v.energy:.4g}" for v in side.verdicts.values() if v.holds is None]
    verdict += f"; {listed(costs, 2)}" if costs and not broken else ""
    return tag(
        "text",
        tag("tspan", title, fill=colour, font_weight=700, font_size=17),
        tag("tspan", verdict, dx=12, fill=BROKEN if broken else FAINT),
        x=8,
        y=y,
        font_size=14,
    )


def _footer(view: _View, time: float, y: float) -> Element:
    end, start = _WIDTH - 8, _WIDTH - 8 - 10 * view.scale
    return tag(
        "g",
        tag("text", "solid: ", tag("tspan", f"t = {time:.1f} s", class_="now"), " · outlines: each second", x=8, y=y),
        tag("path", d=f"M{start:.1f} {y - 7}v5H{end}v-5", fill="none", stroke=FAINT),
        tag("text", "10 m", x=start - 6, y=y, text_anchor="end"),
        fill=FAINT,
        font_size=12,
    )
