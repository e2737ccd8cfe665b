"""One vehicle's poses and front-camera frames, and reading them from a plain folder."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from normlang.errors import InputError
from normlang.motion.frames import wrap
from normlang.scene.readers.table import read_table
from normlang.scene.recording import Recording
from normlang.scene.scene import SIZES, Agent, Scene, Track
from normlang_runtime.settings import require

_UNITS = {"t": "s", "x": "m", "y": "m", "lat": "deg", "lon": "deg", "heading": "rad", "speed": "m/s"}
_IMAGES = {".png", ".jpg", ".jpeg", ".webp", ".bmp"}
_EQUATOR, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999e-3  # WGS 84


@dataclass(frozen=True, eq=False)
class Drive:
    name: str
    track: Track
    frames: Sequence[tuple[float, Path]]
    """(t, file), in order and on the track's clock."""

    def scene(self, at: float) -> Scene:
        """The scene at `at` seconds, with the frames so far and nothing but the ego in it."""
        ego = Agent("ego", "car", *SIZES["car"], self.track)
        return Recording(self.name, 0.1, (ego,), ego, at, frames=tuple(self.frames)).scene(at)


def find_drives(root: Path) -> list[Drive]:
    """The drive in `root`, or one for each folder in it."""
    require(root.is_dir(), f"{root}: no such folder")
    folders = [root] if _tables(root) else [folder for folder in _visible(root, "*") if folder.is_dir()]
    return [read_drive(folder) for folder in folders or [root]]


def read_drive(folder: str | Path) -> Drive:
    """A folder with one CSV, `frame,t,x,y,heading,speed`, and the images that it names. Time starts at 0."""
    folder = Path(folder)
    tables = _tables(folder)
    require(len(tables) == 1, f"{folder}: expected one CSV file of poses, found {len(tables)}")
    columns, names = read_table(tables[0], _UNITS, optional=("x", "y", "lat", "lon"), label="frame", largest=1e19)
    try:
        if names is None:
            raise InputError("no column is named frame")
        require(len(names) > 1, "needs at least two rows")
        track = np.column_stack([columns["t"], *_positions(columns), columns["heading"], columns["speed"]])
        order = track[:, 0].argsort()
        track, files = track[order], _files(folder, [names[index] for index in order])
        track[:, 0] -= track[0, 0]
        _check_motion(track)
    except InputError as error:
        raise InputError(f"{tables[0]}: {error}") from None
    return Drive(folder.name, track, list(zip(track[:, 0].tolist(), files, strict=True)))


def _visible(folder: Path, pattern: str) -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))


def _tables(folder: Path) -> list[Path]:
    return [path for path in _visible(folder, "*") if path.suffix.lower() == ".csv"]


def _positions(columns: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """x and y as given, or else metres east and north of the first row."""
    if "x" in columns and "y" in columns:
        return columns["x"], columns["y"]
    require("lat" in columns and "lon" in columns, "needs the columns x and y, or lat and lon")
    lat, lon = np.radians(columns["lat"]), np.unwrap(np.radians(columns["lon"]))
    squeeze = 1 - _ECCENTRICITY_SQUARED * np.sin(lat) ** 2
    east = _EQUATOR / squeeze**0.5 * np.cos(lat) * np.diff(lon, prepend=lon[0])
    north = _EQUATOR * (1 - _ECCENTRICITY_SQUARED) / squeeze**1.5 * np.diff(lat, prepend=lat[0])
    return east.cumsum(), north.cumsum()


def _files(folder: Path, names: Sequence[str]) -> list[Path]:
    """A frame goes by its path in the folder, its file's name with or without the suffix, or that name's number."""
    images = defaultdict(list)
    for file in _visible(folder, "**/*"):
        if file.suffix.lower() in _IMAGES:
            for key in {file.relative_to(folder).as_posix(), file.name, file.stem}:
                images[_key(key)].append(file)
    found = [images[_key(name)] for name in names]
    for name, files in zip(names, found, strict=True):
        require(files, f"no image in the folder is named {name!r}")
        require(
            len(files) == 1,
            f"{len(files)} images are named {name!r}; give the frame's path, such as {files[0].relative_to(folder)}",
        )
    return [files[0] for files in found]


def _key(name: str) -> str:
    number = name.removesuffix(".0")
    return number.lstrip("0") if number.isdigit() else PureWindowsPath(name).as_posix()


def _check_motion(track: Track) -> None:
    """Positions, times, headings and speeds must tell one story. They do not when a column has another unit."""
    require((np.diff(track[:, 0]) > 0).all(), "two rows have the same t")
    rows = np.unique(np.searchsorted(track[:, 0], track[:, 0] // 0.5 * 0.5))  # far enough apart to outweigh noise
    (dt, dx, dy), (heading, speed) = np.diff(track[rows, :3], axis=0).T, track[(rows[1:] + rows[:-1]) // 2, 3:].T
    implied = np.hypot(dx, dy) / dt
    if not (moving := np.maximum(implied, speed) > 2).any():
        return
    typical, stated = np.median(implied[moving]), np.median(speed[moving])
    require(
        0.8 * typical < stated < 1.25 * typical,
        f"speed is typically {stated:.3g} m/s, but positions and times give {typical:.3g} m/s; "
        "name other units in the header, as in 'speed (km/h)' or 't (ms)'",
    )
    require(
        np.median(np.abs(wrap(heading - np.arctan2(dy, dx)))[moving]) < 0.2,
        "heading does not point where the vehicle goes; it runs counter-clockwise from +x (east), "
        "in radians unless the header says 'heading (deg)'",
    )
