"""HTML and SVG are built as element trees, never by pasting strings, so users' names always stay text."""

import json
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from normlang.syntax.diagnostics import printable

INK, FAINT, GUIDED, UNGUIDED, BROKEN = "#1c2430", "#6b7585", "#1668dc", "#e8830c", "#d92d3f"
FONT = "Inter, system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"


def tag(name: str, /, *children: Element | str, **attributes: str | float) -> Element:
    """An element. `stroke_width=2` is `stroke-width="2"`, and `class_` is `class`."""
    element = Element(name)
    for key, value in attributes.items():
        text = _clean(value) if isinstance(value, str) else f"{round(value, 2):g}"
        element.set(key.rstrip("_").replace("_", "-"), text)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + _clean(child)
        else:
            element.text = (element.text or "") + _clean(child)
    return element


def _clean(text: str) -> str:
    """XML refuses control characters, even escaped."""
    return text if text.isprintable() else "\n".join(map(printable, text.split("\n")))


def animated(element: Element, attribute: str, values: Sequence[str], now: int) -> Element:
    """Give an attribute one value for each moment, for the page's time slider, and start it at moment `now`."""
    element.set(attribute, values[now])
    if len(set(values)) > 1:
        element.attrib |= {"data-attribute": attribute, "data-values": json.dumps(values, separators=(",", ":"))}
    return element


def svg(width: float, height: float, label: str, *children: Element) -> Element:
    return tag(
        "svg",
        *children,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width:.0f} {height:.0f}",
        role="img",
        aria_label=label,
        font_family=FONT,
    )
