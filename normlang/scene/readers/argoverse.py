"""Argoverse 2 motion-forecasting scenarios: a parquet file of tracks, with a JSON map beside it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from normlang.errors import InputError
from normlang.files import read_text
from normlang.motion.polyline import Array
from normlang.scene.recording import Recording, malformed
from normlang.scene.scene import SIZES, Agent, Crosswalk, Kind, Lane, Points, Track

MAX_ROWS = 1_000_000
MAX_MAP_BYTES = 100_000_000
_DT = 0.1
_STATE = ("timestep", "position_x", "position_y", "heading", "velocity_x", "velocity_y")
_KINDS: dict[str, Kind] = {
    "vehicle": "car",
    "bus": "bus",
    "motorcyclist": "motorcycle",
    "cyclist": "cyclist",
    "pedestrian": "pedestrian",
}
"""Every other type of object is static."""
_SOUND = (10, 99)
"""The first and last steps at which the recording car's position is not distorted."""
_CREEP, _WANDER = 0.5, 1.5
"""A parked track's usual speed is below the first, in m/s, and its velocity adds up to less than the second, in m."""


def scenario_in(folder: Path) -> Path | None:
    """The parquet file of a folder that holds one scenario."""
    files = list(folder.glob("scenario_*.parquet"))
    return files[0] if len(files) == 1 else None


def read_argoverse(file: Path, name: str) -> Recording:
    try:
        from pyarrow import parquet
    except ImportError:
        raise InputError('reading Argoverse 2 needs the av2 extra: pip install ".[av2]"') from None
    map_file = file.with_name(f"log_map_archive_{file.stem.removeprefix('scenario_')}.json")
    with malformed(file, "an Argoverse 2 scenario"), parquet.ParquetFile(file) as table:
        if table.metadata.num_rows > MAX_ROWS:
            raise ValueError(f"more than the limit of {MAX_ROWS:,} rows")
        rows = table.read(["track_id", "object_type", "observed", *_STATE], use_threads=False)
        ids, types, observed = (rows[key].to_numpy() for key in ("track_id", "object_type", "observed"))
        states = np.column_stack([rows[key].to_numpy() for key in _STATE])
        agents = _agents(ids.astype(str), types, states)
        if not map_file.exists():
            raise InputError(f"{file}: its map, {map_file.name}, must be in the same folder")
        with malformed(map_file, "an Argoverse 2 map"):
            lanes, road, crosswalks = _map(json.loads(read_text(map_file, MAX_MAP_BYTES)))
        ego = next((agent for agent in agents if agent.id == "AV"), None)
        now = float(states[observed, 0].max(initial=0)) * _DT
        return Recording(name, _DT, agents, ego, now, lanes=lanes, road=road, crosswalks=crosswalks)


def _agents(ids: NDArray[np.str_], types: NDArray[Any], states: Array) -> tuple[Agent, ...]:
    order = np.lexsort((states[:, 0], ids))
    _, starts = np.unique(ids[order], return_index=True)
    agents = []
    for rows in np.split(order, starts[1:]):
        id, kind = str(ids[rows[0]]), _KINDS.get(types[rows[0]], "static")
        agents.append(Agent(id, kind, *SIZES[kind], (_own_track if id == "AV" else _seen_track)(states[rows])))
    return tuple(agents)


def _own_track(states: Array) -> Track:
    """Positions in the first and last second come from the velocity, which is sound except at the very last step."""
    step, place, velocity = states[:, 0], states[:, 1:3], states[:, 4:]
    if step[-1] > _SOUND[1]:
        velocity[-1] = velocity[-2]
    travelled = np.cumsum((velocity + np.vstack([velocity[:1], velocity[:-1]])) / 2 * _DT, axis=0)
    anchor = np.searchsorted(step, step.clip(*_SOUND)).clip(max=len(step) - 1)
    return _track(step, place[anchor] + (travelled - travelled[anchor]), states[:, 3], velocity)


def _seen_track(states: Array) -> Track:
    """The tracker's boxes flip by half a turn, and wander by metres while their velocity says that they are parked."""
    velocity = states[:, 4:]
    track = _track(states[:, 0], states[:, 1:3], np.unwrap(states[:, 3], period=np.pi), velocity)
    if np.median(np.hypot(*velocity.T)) < _CREEP and np.hypot(*velocity.sum(axis=0)) * _DT < _WANDER:
        track[:, 1:] = [*np.median(track[:, 1:4], axis=0), 0.0]
    elif track[:, 4].mean() < -_CREEP:
        track[:, 3:] = np.column_stack([track[:, 3] + np.pi, -track[:, 4]])
    return track


def _track(step: Array, place: Points, heading: Array, velocity: Points) -> Track:
    speed = velocity[:, 0] * np.cos(heading) + velocity[:, 1] * np.sin(heading)
    return np.column_stack([step * _DT, place, heading, speed])


def _map(archive: dict[str, Any]) -> tuple[tuple[Lane, ...], tuple[Points, ...], tuple[Crosswalk, ...]]:
    segments = {one["id"]: one for one in archive["lane_segments"].values() if one["lane_type"] != "BIKE"}
    centerlines = {id: _points(segment["centerline"]) for id, segment in segments.items()}
    lanes = tuple(_lane(segment, centerlines) for segment in segments.values())
    road = tuple(_points(area["area_boundary"]) for area in archive["drivable_areas"].values())
    crosswalks = tuple(
        Crosswalk(str(crossing["id"]), _points(crossing["edge1"] + crossing["edge2"][::-1]))
        for crossing in archive["pedestrian_crossings"].values()
    )
    return lanes, road, crosswalks


def _lane(segment: dict[str, Any], centerlines: dict[int, Points]) -> Lane:
    """Maps are crops, so the lanes that a segment names may be absent; and a neighbour may run the other way."""
    centerline = centerlines[segment["id"]]
    edges = [shapely.LineString(_points(segment[f"{side}_lane_boundary"])) for side in ("left", "right")]
    width = shapely.distance(shapely.points(centerline[:, None]), edges).sum(axis=1)

    def alongside(id: int | None) -> str | None:
        if id not in centerlines:
            return None
        return str(id) if (centerlines[id][-1] - centerlines[id][0]) @ (centerline[-1] - centerline[0]) > 0 else None

    successors = tuple(str(id) for id in segment["successors"] if id in centerlines)
    left, right = alongside(segment["left_neighbor_id"]), alongside(segment["right_neighbor_id"])
    return Lane(str(segment["id"]), centerline, width, None, successors, left, right)


def _points(points: list[dict[str, float]]) -> Points:
    return np.array([(point["x"], point["y"]) for point in points], dtype=np.float64)
