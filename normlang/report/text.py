"""Wording that the terminal, the pictures and the pages share."""

import math
from collections.abc import Iterable


def signed(value: float, unit: str = "") -> str:
    """A margin. An infinite one comes from a flag or an empty collection, and has no unit."""
    if math.isinf(value):
        return f"{value:+}"
    number = f"{value + 0.0:+.2f}" if abs(value) < 1e4 else f"{value:+.1e}"
    return number if unit in ("", "1") else f"{number} {unit}"


def listed(names: Iterable[str], most: int | None = None) -> str:
    names = list(names)
    shown = names[:most]
    return (", ".join(shown) or "none") + (f" and {len(names) - len(shown)} more" if shown != names else "")
