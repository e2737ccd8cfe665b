"""Quantities such as `50 km/h`, for rules, scene files and `--set` alike."""

import math
import re
from dataclasses import dataclass, field
from functools import lru_cache

from normlang.errors import InputError


@dataclass(frozen=True)
class Unit:
    """An SI unit, as exponents. Angles are dimensionless: `angle` only decides whether "rad" is printed."""

    length: float = 0
    time: float = 0
    angle: float = field(default=0, compare=False)

    def __mul__(self, other: "Unit") -> "Unit":
        return Unit(self.length + other.length, self.time + other.time, self.angle + other.angle)

    def __truediv__(self, other: "Unit") -> "Unit":
        return Unit(self.length - other.length, self.time - other.time, self.angle - other.angle)

    def __pow__(self, exponent: float) -> "Unit":
        return Unit(self.length * exponent, self.time * exponent, self.angle * exponent)

    def __str__(self) -> str:
        powers = {"m": self.length, "rad": 0 if self.length else self.angle, "s": self.time}
        above = [_power(symbol, power) for symbol, power in powers.items() if power > 0]
        below = [_power(symbol, -power) for symbol, power in powers.items() if power < 0]
        return "/".join(["*".join(above) or "1", *below])


def _power(symbol: str, exponent: float) -> str:
    return symbol if exponent == 1 else f"{symbol}^{exponent:g}"


ONE = Unit()
METRE = Unit(length=1)
SECOND = Unit(time=1)
RADIAN = Unit(angle=1)

SYMBOLS: dict[str, tuple[float, Unit]] = {
    "m": (1.0, METRE),
    "mm": (0.001, METRE),
    "cm": (0.01, METRE),
    "km": (1000.0, METRE),
    "ft": (0.3048, METRE),
    "mi": (1609.344, METRE),
    "s": (1.0, SECOND),
    "ms": (0.001, SECOND),
    "min": (60.0, SECOND),
    "h": (3600.0, SECOND),
    "Hz": (1.0, ONE / SECOND),
    "kph": (1000 / 3600, METRE / SECOND),
    "mph": (0.44704, METRE / SECOND),
    "g": (9.80665, METRE / SECOND**2),
    "rad": (1.0, RADIAN),
    "deg": (math.pi / 180, RADIAN),
    "°": (math.pi / 180, RADIAN),
}
"""Each symbol's size in SI, and its SI unit."""

_SYMBOL = "|".join(sorted(SYMBOLS, key=len, reverse=True))
_FACTOR = rf"(?:{_SYMBOL})(?:\^-?[0-9](?:\.[0-9]+)?(?![0-9])|[²³])?"
UNIT_PATTERN = rf"{_FACTOR}(?:[*/]{_FACTOR}){{0,5}}"
NUMBER_PATTERN = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"

_SUPERSCRIPTS = str.maketrans({"²": "^2", "³": "^3"})


@lru_cache(maxsize=1024)
def parse_unit(text: str) -> tuple[float, Unit]:
    """The size in SI and the SI unit of "km/h", "m/s²", "1/s"... Both "1" and "" mean no unit."""
    if not re.fullmatch(rf"1?|(?:1/)?{UNIT_PATTERN}", text):
        raise InputError(f"unknown unit {text!r}; units are built from {', '.join(SYMBOLS)}, as in m/s^2")
    scale, unit = 1.0, ONE
    for operator, symbol, exponent in re.findall(rf"(/?)({_SYMBOL})\^?([-0-9.]*)", text.translate(_SUPERSCRIPTS)):
        power = float(exponent or 1) * (-1 if operator else 1)
        size, base = SYMBOLS[symbol]
        scale, unit = scale * size**power, unit * base**power
    return scale, unit


def parse_quantity(text: str) -> tuple[float, Unit | None]:
    """The SI value and unit of "50 km/h". A bare number has the unit None."""
    match = re.fullmatch(rf"([-+]?{NUMBER_PATTERN})\s*(.*)", text.strip().replace("−", "-"))
    if match is None:
        raise InputError(f"{text!r} is not a number, or a number with a unit such as '50 km/h'")
    if re.match(",[0-9]", match[2]):
        raise InputError(f"{text!r} has a comma; write decimals with a point")
    scale, unit = parse_unit(match[2])
    return float(match[1]) * scale, unit if match[2] else None


def quantity(value: str | float, unit: str) -> float:
    """`value` in SI units, which must be finite and measure the same thing as `unit`. A bare number is SI already."""
    number, found = parse_quantity(str(value))
    if found is not None and found != parse_unit(unit)[1]:
        raise InputError(f"{value!r} is in {found}, but {unit} is needed")
    if not math.isfinite(number):
        raise InputError(f"{value!r} is too large")
    return number
