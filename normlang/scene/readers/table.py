"""Columns of numbers from a CSV file, as people and spreadsheets save one."""

import csv
import math
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normlang.errors import InputError
from normlang.files import read_text
from normlang.scene.readers.entry import LARGEST
from normlang.units import quantity

MAX_BYTES = 200_000_000
_HEADER_WITHIN = 50
_SYNONYMS = {"time": "t", "timestamp": "t", "yaw": "heading", "v": "speed", "latitude": "lat", "longitude": "lon"}
_TITLE = re.compile(r"[# ]*([^(\[]*)(?:[(\[](.*)[)\]])?")
"""A column's name, then perhaps its unit in brackets."""


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]
    units: list[str | None]


def read_table(
    path: Path, units: Mapping[str, str], *, optional: Collection[str] = (), label: str, largest: float = LARGEST
) -> tuple[dict[str, NDArray[np.float64]], list[str] | None]:
    """The columns named in `units`, in those units, and the text of the column `label` if there is one.

    A header such as `speed (km/h)` gives its own unit. Columns in `optional` may be absent, and others are ignored.
    """
    lines = read_text(path, MAX_BYTES).split("\n")
    try:
        header = _header(lines, [name for name in units if name not in optional])
        if twice := [name for name in (label, *units) if header.names.count(name) > 1]:
            raise InputError(f"two columns are named {twice[0]}")
        rows = _rows(lines, header)
        places = {name: header.names.index(name) for name in units if name in header.names}
        points = any("." in cells[place] for cells in rows.values() for place in places.values())
        columns = {}
        for name, place in places.items():
            numbers = [_number(cells[place], line, name, points, largest) for line, cells in rows.items()]
            scale = quantity(f"1 {header.units[place] or units[name]}", units[name])
            columns[name] = np.array(numbers) * (scale / quantity(f"1 {units[name]}", units[name]))
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    if label not in header.names:
        return columns, None
    return columns, [cells[header.names.index(label)].strip() for cells in rows.values()]


def _header(lines: list[str], required: list[str]) -> _Header:
    """The first line that names every required column under some separator. Titles may come before it."""
    fewest = required
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in ",;\t| ":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            titles = [match for cell in cells if (match := _TITLE.match(" ".join(cell.split())))]
            names = [_SYNONYMS.get(name := title[1].strip().lower(), name) for title in titles]
            if not (missing := [name for name in required if name not in names]):
                return _Header(index + 1, separator, names, [title[2] for title in titles])
            fewest = min(fewest, missing, key=len)
    raise InputError(f"expected a header with {', '.join(required)}, but no column is named {' or '.join(fewest)}")


def _rows(lines: list[str], header: _Header) -> dict[int, list[str]]:
    """Each row's cells, by line number, padded to the header's width."""
    rows, width = {}, len(header.names)
    reader = csv.reader(lines[header.line :], delimiter=header.separator, skipinitialspace=True)
    for cells in reader:
        line = header.line + reader.line_num
        if not "".join(cells).strip() or cells[0].startswith("# "):
            continue
        if "".join(cells[width:]).strip():
            raise InputError(f"line {line} has {len(cells)} values, but the header has {width} columns")
        rows[line] = cells + [""] * (width - len(cells))
    return rows


def _number(cell: str, line: int, column: str, points: bool, largest: float) -> float:
    """A comma is a decimal comma, unless the file also has `points`: then either could separate thousands."""
    if points and "," in cell:
        raise InputError(
            f"line {line}: {column} is {cell[:40]!r}, but the file also has points; "
            "use one decimal mark and no thousands separator"
        )
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) <= largest:
        raise InputError(f"line {line}: {column} is {cell[:40]!r}; expected a plain number, up to {largest:g}")
    return value
