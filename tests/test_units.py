import itertools

import pint
import pytest

from normlang.errors import InputError
from normlang.units import SYMBOLS, parse_unit, quantity

IN_PINT = {"g": "standard_gravity", "°": "degree"}


def test_every_symbol_and_pair_of_symbols_agrees_with_pint():
    registry = pint.UnitRegistry()
    shapes = ["{}/{}", "{}*{}", "{}/{}^2", "{}^2/{}³"]
    for (first, second), shape in itertools.product(itertools.product(SYMBOLS, repeat=2), shapes):
        scale, unit = parse_unit(shape.format(first, second))
        theirs = registry(shape.format(IN_PINT.get(first, first), IN_PINT.get(second, second))).to_base_units()
        assert scale == pytest.approx(theirs.magnitude, rel=1e-12)
        assert (unit.length, unit.time) == (theirs.dimensionality["[length]"], theirs.dimensionality["[time]"])


@pytest.mark.parametrize(
    ("value", "unit", "expected"),
    [
        ("36 km/h", "m/s", 10),
        ("36kph", "m/s", 10),
        (" −3 m/s² ", "m/s^2", -3),
        ("1e-3", "m", 0.001),
        (7, "s", 7),
        (1e-7, "m", 1e-7),
    ],
)
def test_quantity(value, unit, expected):
    assert quantity(value, unit) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("5 s", "m/s is needed"),
        ("5 knots", "unknown unit"),
        ("1,5", "comma"),
        ("fast", "not a number"),
        (float("nan"), "not a number"),
        (True, "not a number"),
        ("1e999", "too large"),
    ],
)
def test_a_refusal_names_its_cause(value, cause):
    with pytest.raises(InputError, match=cause):
        quantity(value, "m/s")


@pytest.mark.parametrize("text", ["m", "m/s^2", "rad", "rad/s", "1/s", "m^2/s^6", "m^0.5", "1"])
def test_si_units_print_as_they_are_written(text):
    assert str(parse_unit(text)[1]) == text
