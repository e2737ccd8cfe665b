"""Typed access to what a person wrote, with errors that say where in the document the fault is."""

import difflib
import math
import reprlib
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from normlang.errors import InputError
from normlang.units import quantity

LARGEST = 1e8
"""The bound on every number: ten times UTM's greatest northing."""


def suggestion(name: str, known: Collection[str]) -> str:
    """What to say after "unknown `name`"."""
    if close := difflib.get_close_matches(name.lower(), known, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(list(known)[:12])}{', ...' * (len(known) > 12)}" if known else "there are none"


@dataclass(frozen=True)
class Entry:
    """A value, which is None if it was left out, and its place, such as `agents[2].track`."""

    value: Any
    source: str
    place: str = ""

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Entry":
        return Entry(self._mapping().get(key), self.source, f"{self.place}.{key}".removeprefix("."))

    def error(self, problem: str) -> InputError:
        return InputError(self._say(problem))

    def warn(self, doubt: str) -> None:
        warnings.warn(self._say(doubt), stacklevel=2)

    def names(self) -> list[str]:
        return [str(key) for key in self._mapping()]

    def allow(self, *keys: str) -> None:
        """Refuse any other key."""
        for key in self.names():
            if key not in keys:
                raise self.error(f"unknown key {key!r}; {suggestion(key, keys)}")

    def is_list(self) -> bool:
        return isinstance(self.value, list | tuple) or (isinstance(self.value, np.ndarray) and self.value.ndim > 0)

    def items(self) -> list["Entry"]:
        if self and not self.is_list():
            raise self._expected("a list")
        return [Entry(item, self.source, f"{self.place}[{i}]") for i, item in enumerate(self.value if self else ())]

    def text(self, default: str | None = None) -> str:
        if not self and default is not None:
            return default
        if not isinstance(self.value, str | int | np.integer):
            raise self._expected("a name")
        return str(self.value)

    def number(self, unit: str, default: float | None = None) -> float:
        """In SI units. `unit` is the kind of quantity that is expected."""
        if not self and default is not None:
            return default
        if not isinstance(self.value, str | Real) or isinstance(self.value, bool):
            raise self._expected(f"a number in {unit}")
        try:
            number = quantity(self.value if isinstance(self.value, str) else float(self.value), unit)
        except InputError as error:
            raise self.error(str(error)) from None
        if not math.isfinite(number) or abs(number) > LARGEST:
            raise self._expected(f"a number no larger than {LARGEST:g}")
        return number

    def positive(self, unit: str, default: float | None = None) -> float:
        if (number := self.number(unit, default)) <= 0:
            raise self._expected("a positive number")
        return number

    def table(self, columns: Mapping[str, str], least: int, endless: bool = False) -> NDArray[np.float64]:
        """(K, len(columns)) with K >= `least`, in SI units. `columns` maps names to units; `endless` allows `inf`."""
        shape = f"[{', '.join(columns)}]"
        if not self.is_list() or len(self.value) < least:
            raise self._expected(f"a list of {least} or more rows of {shape}")
        try:  # Long tables are bare numbers, which numpy reads in one call.
            table = np.array(self.value, dtype=np.float64)
            if table.shape[1:] == (len(columns),) and (np.abs(table) <= LARGEST).all():
                return table
        except (TypeError, ValueError):
            pass
        rows, read = [], Entry._bound if endless else Entry.number
        for row in self.items():
            if not row.is_list() or len(row.value) != len(columns):
                raise row._expected(f"a row of {shape}")
            rows.append([read(cell, unit) for cell, unit in zip(row.items(), columns.values(), strict=True)])
        return np.array(rows, dtype=np.float64).reshape(-1, len(columns))

    def _bound(self, unit: str) -> float:
        """A number, or infinity as YAML or Python spells it."""
        word = str(self.value).lower().replace(".", "")
        return float(word) if word in ("inf", "-inf") else self.number(unit)

    def _mapping(self) -> Mapping[Any, Any]:
        if self and not isinstance(self.value, Mapping):
            raise self._expected("keys with values, such as {key: value}")
        return self.value or {}

    def _expected(self, what: str) -> InputError:
        return self.error(f"expected {what}, found {reprlib.repr(self.value) if self else 'nothing'}")

    def _say(self, message: str) -> str:
        return ": ".join(filter(None, (self.source, self.place, message)))
