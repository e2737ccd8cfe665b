"""Plans as CSV: `sample,t,x,y,heading,speed`, in SI units and the scene's frame."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from normlang.errors import InputError
from normlang.files import write_text
from normlang.scene.readers.table import read_table
from normlang.scene.scene import Scene, Track
from normlang.scene.tracks import TIME_SLACK, resample, steps

Plans = NDArray[np.float64]
"""(B, T, 4): x, y, heading and speed at t = dt, 2 dt, ..."""

MAX_STEPS = 2_000
"""Rows in one plan."""
_UNITS = {"t": "s", "x": "m", "y": "m", "heading": "rad", "speed": "m/s"}
_ROUNDING = 0.06
"""How far a time may be from its place on the grid, in steps. 30 Hz written to the millisecond is off by 0.01."""
_ASTRAY = 20.0
"""A first row this many metres out of the ego's reach is in another frame."""


def write_plans(path: str | Path, plans: ArrayLike, dt: float) -> None:
    """Every digit is kept: jerk from rounded positions would not be the plan's."""
    lines = [",".join(["sample", *_UNITS])]
    for sample, plan in enumerate(np.asarray(plans, dtype=np.float64).tolist()):
        lines += (",".join(map(repr, [sample, round(step * dt, 9), *row])) for step, row in enumerate(plan, 1))
    write_text(Path(path), "\n".join(lines) + "\n")


def read_plans(path: str | Path) -> tuple[Plans, float]:
    """The plans in a CSV file, and their time step. Rows with t <= 0 are not part of a plan, and are left out."""
    return read_samples(path)[1:]


def read_samples(path: str | Path) -> tuple[list[str], Plans, float]:
    """Like `read_plans`, led by what the file's `sample` column calls each plan."""
    columns, samples = read_table(Path(path), _UNITS, label="sample")
    table = np.column_stack(list(columns.values()))
    rows = defaultdict(list)
    for row in np.flatnonzero(table[:, 0] > TIME_SLACK):
        rows[samples[row] if samples else "0"].append(row)
    order = sorted(rows, key=lambda name: (len(name), name)) if "".join(rows).isdigit() else rows
    try:
        return list(order), *_on_one_grid({name: table[rows[name]] for name in order})
    except InputError as error:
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
    track = np.vstack([[0.0, *scene.ego.state], scene.recorded])
    return resample(track, steps(end, dt))[None, :, 1:], dt


def doubt(plans: Plans, dt: float, scene: Scene) -> str | None:
    """Why the plans are probably in another frame or other units than the scene's, if they are."""
    ego = scene.ego
    away = np.hypot(plans[:, 0, 0] - ego.x, plans[:, 0, 1] - ego.y).min()
    if away > (ego.speed + ego.limits.acceleration * dt) * dt + _ASTRAY:
        return f"the plan starts {away:,.0f} m from the ego; is it in the scene's frame?"
    moves = np.diff(plans[..., :2], axis=1)
    lengths, means = np.hypot(moves[..., 0], moves[..., 1]), (plans[:, 1:, 3] + plans[:, :-1, 3]) / 2
    moved, claimed = lengths.sum() / len(plans), np.abs(means).sum() * dt / len(plans)
    if max(moved, claimed) > 2 * min(moved, claimed) + 1:
        return f"the plan's positions cover {moved:,.1f} m, but its speeds {claimed:,.1f} m; are they in s, m and m/s?"
    if np.abs(plans[..., 2]).max() > 4 * np.pi:
        return "the plan's headings pass two full turns; for degrees, name the column `heading (deg)`"
    return None


def _on_one_grid(tracks: dict[str, Track]) -> tuple[Plans, float]:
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
