"""Plans as CSV: `sample,t,x,y,heading,speed`, in SI units and the scene's frame."""

import csv
import math
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from normlang.errors import InputError
from normlang.files import read_text, write_text
from normlang.scene.readers.entry import LARGEST
from normlang.scene.route import TIME_SLACK
from normlang.scene.scene import Scene, Track
from normlang.scene.tracks import resample, steps
from normlang.units import quantity

Plans = NDArray[np.float64]
"""(B, T, 4): x, y, heading and speed at t = dt, 2 dt, ..."""

MAX_BYTES = 200_000_000
MAX_STEPS = 10_000
_UNITS = {"t": "s", "x": "m", "y": "m", "heading": "rad", "speed": "m/s"}
_SYNONYMS = {"time": "t", "yaw": "heading", "v": "speed"}
_TITLE = re.compile(r"[#\s]*(.*?)\s*(?:[(\[](.*)[)\]])?\s*", re.DOTALL)
"""A column's name, then perhaps its unit in brackets."""
_HEADER_WITHIN = 50
_ROUNDING = 0.06
"""How far a time may be from its place on the grid, in steps. 30 Hz written to the millisecond is off by 0.01."""


def write_plans(path: str | Path, plans: ArrayLike, dt: float) -> None:
    """Every digit is kept: jerk from rounded positions would not be the plan's."""
    lines = [",".join(["sample", *_UNITS])]
    for sample, plan in enumerate(np.asarray(plans, dtype=np.float64).tolist()):
        lines += (",".join(map(repr, [sample, round(step * dt, 9), *row])) for step, row in enumerate(plan, 1))
    write_text(Path(path), "\n".join(lines) + "\n")


def read_plans(path: str | Path) -> tuple[Plans, float]:
    """The plans in a CSV file, and their time step. Rows with t <= 0 are not part of a plan, and are left out."""
    lines = read_text(Path(path), MAX_BYTES).split("\n")
    try:
        return _on_one_grid(_tracks(lines))
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def recorded_plan(scene: Scene) -> tuple[Plans, float]:
    """What the ego really did, as one plan, and its time step."""
    if scene.recorded is None:
        raise InputError(
            f"{scene.name}: has no record of what the ego did next; give --plan, or choose a recorded vehicle and "
            "moment with --ego and --at"
        )
    end = scene.recorded[-1, 0]
    dt = round(max(float(np.median(np.diff(scene.recorded[:, 0], prepend=0))), end / MAX_STEPS, TIME_SLACK), 9)
    track = np.vstack([[0.0, scene.ego.x, scene.ego.y, scene.ego.heading, scene.ego.speed], scene.recorded])
    return resample(track, steps(end, dt))[None, :, 1:], dt


def _header(lines: list[str]) -> tuple[int, str, list[tuple[str, str | None]]]:
    """The header's line, the separator that it uses, and each column's name and unit. Titles may come before it."""
    best: set[str] = set()
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in ",;\t| ":
            cells = csv.reader([line[:1000]], delimiter=separator, skipinitialspace=True)
            titles = [match.groups() for cell in next(cells, []) if (match := _TITLE.fullmatch(" ".join(cell.split())))]
            columns = [(_SYNONYMS.get(name.lower(), name.lower()), unit) for name, unit in titles]
            found = _UNITS.keys() & {name for name, _ in columns}
            if len(found) == len(_UNITS):
                return index, separator, columns
            best = max(best, found, key=len)
    missing = f"; no column is named {' or '.join(name for name in _UNITS if name not in best)}" if best else ""
    raise InputError(f"expected the header sample,{','.join(_UNITS)}{missing}")


def _tracks(lines: list[str]) -> dict[str, Track]:
    start, separator, columns = _header(lines)
    names = [name for name, _ in columns]
    if twice := [name for name in ("sample", *_UNITS) if names.count(name) > 1]:
        raise InputError(f"two columns are named {twice[0]}")
    places = [names.index(name) for name in _UNITS]
    rows: dict[int, list[str]] = {}
    samples: dict[str, list[int]] = defaultdict(list)
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    for cells in reader:
        line = start + 1 + reader.line_num
        if not "".join(cells).strip() or cells[0].startswith("#"):
            continue
        if len(cells) <= max(places) or "".join(cells[len(names) :]).strip():
            raise InputError(f"line {line} has {len(cells)} values, but the header has {len(names)} columns")
        samples["".join(cells[names.index("sample") :][:1]).strip() if "sample" in names else "0"].append(len(rows))
        rows[line] = [cells[place] for place in places]
    scales = [
        quantity(f"1 {columns[place][1] or unit}", unit) for place, unit in zip(places, _UNITS.values(), strict=True)
    ]
    table = _numbers(rows) * scales
    order = sorted(samples, key=lambda name: (len(name), name)) if "".join(samples).isdigit() else samples
    return {name: table[samples[name]] for name in order}


def _numbers(rows: dict[int, list[str]]) -> NDArray[np.float64]:
    """A comma is a decimal comma, unless the file also has points: then it could as well separate thousands."""
    points = any("." in cell for cells in rows.values() for cell in cells)

    def number(cell: str, line: int, column: str) -> float:
        if points and "," in cell:
            raise InputError(
                f"line {line}: {column} is {cell!r}, but the file also has points; "
                "use one decimal mark and no thousands separator"
            )
        try:
            value = float(cell.replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not abs(value) <= LARGEST:
            raise InputError(f"line {line}: {column} is {cell[:40]!r}, which is not a number below {LARGEST:g}")
        return value

    table = [
        [number(cell, line, name) for cell, name in zip(cells, _UNITS, strict=True)] for line, cells in rows.items()
    ]
    return np.array(table).reshape(-1, len(_UNITS))


def _on_one_grid(tracks: dict[str, Track]) -> tuple[Plans, float]:
    tracks = {name: track[track[:, 0] > TIME_SLACK] for name, track in tracks.items()}
    count = max(map(len, tracks.values()), default=0)
    if not 0 < count <= MAX_STEPS:
        raise InputError(f"a plan needs from 1 to {MAX_STEPS:,} rows with t > 0, and this has {count:,}")
    for name, track in tracks.items():
        if len(track) < count:
            raise InputError(f"sample {name!r} has {len(track)} rows with t > 0, and another has {count}")
    table = np.stack([track[track[:, 0].argsort()] for track in tracks.values()])
    times = table[..., 0]
    dt = round(float(times[0, -1]) / count, 9)
    if (np.abs(times / dt - np.arange(1, count + 1)) > _ROUNDING).any():
        raise InputError(_uneven(times))
    return table[..., 1:], dt


def _uneven(times: NDArray[np.float64]) -> str:
    gaps = np.diff(times, prepend=0)
    if (gaps == 0).any():
        return f"two rows of a plan have t = {times[gaps == 0][0]:g}; tell plans apart with a sample column"
    usual = np.median(gaps)
    worst = np.abs(gaps - usual).argmax()
    t, gap = times.flat[worst], gaps.flat[worst]
    return (
        f"t must rise from 0, which is now, in equal steps; most are {usual:g} s, but it goes from {t - gap:g} to {t:g}"
    )
