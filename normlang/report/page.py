"""The HTML reports. Each is one file that asks nothing of the network."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from normlang.report import tables
from normlang.report.birdseye import birdseye, key_moment
from normlang.report.charts import charts
from normlang.report.markup import tag
from normlang.report.outcome import Comparison, Outcome

_MAX_DRAWN = 16
"""Samples past this many appear in the tables and as thin lines, but get no tab of their own."""


@dataclass(frozen=True)
class Videos:
    """The first sample's finished mp4 files, and the time in the scene that each frame shows."""

    unguided: Path
    guided: Path
    times: Sequence[float]


def sampled(outcome: Outcome, settings: Mapping[str, object], videos: Videos | None) -> str:
    plans = outcome.plans
    return _page(
        plans[0].scene.name,
        " · ".join([Path(outcome.rules.source).name, *(f"{name} {value}" for name, value in settings.items())]),
        outcome,
        *_tabs(plans[:_MAX_DRAWN]),
        *(_article(plan, plans, None if i else videos) for i, plan in enumerate(plans[:_MAX_DRAWN])),
        *([_table(tables.samples(outcome))] if len(plans) > 1 else []),
        _table(tables.reigns(outcome)),
    )


def rehearsed(outcome: Outcome) -> str:
    return _page(
        f"Dry run of {Path(outcome.rules.source).name}",
        "Synthetic trajectories, judged and then steered, with no model",
        outcome,
        *map(_table, tables.rehearsed(outcome)),
        *_tabs(outcome.plans),
        *(_article(plan, [], None) for plan in outcome.plans),
    )


def _page(title: str, subtitle: str, outcome: Outcome, *content: Element) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{title} · normlang"),
        tag("style", _asset("page.css")),
    )
    source = [f"priority {' > '.join(outcome.rules.levels)}", *(rule.text for rule in outcome.rules.rules)]
    source += [f"# --set {name}={value}" for name, value in outcome.rules.overrides.items()]
    body = tag(
        "body",
        tag("header", tag("h1", title), tag("p", subtitle)),
        tag("p", outcome.summary, class_="summary bad" if outcome.top_level_broken else "summary good"),
        *(tag("p", note, class_="note") for note in outcome.notes),
        *content,
        _section("The rules", tag("pre", "\n".join(source))),
        tag("script", _asset("page.js")),
    )
    return "<!doctype html>\n" + tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html")


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _tabs(plans: Sequence[Comparison]) -> list[Element]:
    return [tag("nav", *(tag("button", plan.label) for plan in plans))] if len(plans) > 1 else []


def _article(plan: Comparison, others: Sequence[Comparison], videos: Videos | None) -> Element:
    now = key_moment(plan)
    slider = tag(
        "input", type="range", max=len(plan.times) - 1, value=now, data_dt=str(plan.times[1]), aria_label="time"
    )
    legend = tag("span", "unguided", class_="unguided"), " against ", tag("span", "guided", class_="guided")
    return tag(
        "article",
        tag("div", tag("button", "Play"), slider, tag("output", class_="now"), class_="clock"),
        birdseye(plan, others),
        *([_section("What the model imagines", tag("div", *_videos(videos), class_="videos"))] if videos else []),
        _table(tables.compared(f"Verdicts (the plan's origin: {plan.origin})", plan)),
        tag("h2", "Speed and margins over time: ", *legend),
        tag("div", *charts(plan, now), class_="charts"),
        _table(tables.steps(plan)),
    )


def _videos(videos: Videos) -> Iterator[Element]:
    span = f"{videos.times[0]:.2g} to {videos.times[-1]:.2g} s"
    for side, path in (("unguided", videos.unguided), ("guided", videos.guided)):
        source = "data:video/mp4;base64," + base64.b64encode(path.read_bytes()).decode()
        video = tag("video", src=source, data_times=json.dumps(videos.times))
        yield tag("figure", tag("figcaption", f"{side.capitalize()}, {span}", class_=side), video)


def _section(title: str, content: Element) -> Element:
    return tag("section", tag("h2", title), content)


def _table(table: tables.Table) -> Element:
    if not table.rows:
        return _section(table.title, tag("p", "none", class_="quiet"))
    align = ["numeric" if cell.numeric else "text" for cell in table.rows[0]]
    header = tag("tr", *(tag("th", text, class_=kind) for text, kind in zip(table.header, align, strict=True)))
    rows = [
        tag("tr", *(tag("td", cell.text, class_=f"{cell.tone} {kind}") for cell, kind in zip(row, align, strict=True)))
        for row in table.rows
    ]
    grid = tag("table", header, *rows, class_="matrix" if table.keys else "list")
    return _section(table.title, tag("div", grid, class_="scroll"))
