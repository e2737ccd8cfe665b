"""nuScenes, from its JSON tables. Times are seconds from a scene's first keyframe."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from normlang.errors import InputError
from normlang.files import read_text
from normlang.motion.polyline import Array
from normlang.scene.readers.entry import suggestion
from normlang.scene.recording import Recording, malformed
from normlang.scene.scene import Agent, Kind, Track

Row = dict[str, Any]

MAX_TABLE_BYTES = 4_000_000_000
EGO_LENGTH, EGO_WIDTH = 4.084, 1.73
"""A Renault Zoe."""
AXLE_TO_CENTRE = 3.412 - EGO_LENGTH / 2
"""Poses are of the rear axle. The front radar, which is in the bumper, is calibrated 3.412 m ahead of it."""
_VERSIONS = ("v1.0-trainval", "v1.0-mini", "v1.0-test")
_NOW = 2.0
"""The default present, in seconds."""
_SPEED_SPAN = 0.2
"""Seconds over which a speed is read from poses."""
_KINDS: dict[str, Kind] = {
    "human": "pedestrian",
    "animal": "pedestrian",
    "vehicle.bicycle": "cyclist",
    "vehicle.motorcycle": "motorcycle",
    "vehicle.bus": "bus",
    "vehicle.car": "car",
    "vehicle.emergency": "car",
    "vehicle": "truck",
}
"""By the start of a category's name; the first match wins, and the rest are static."""


def tables_in(folder: Path) -> Path | None:
    """The folder of tables, given either it or the data root above it."""
    candidates = (folder, *(folder / version for version in _VERSIONS))
    return next((one for one in candidates if (one / "scene.json").is_file() and (one / "sample.json").is_file()), None)


class NuScenes:
    """A data root, or one version's folder in it. Each table is read once, when it is first needed."""

    def __init__(self, folder: str | Path) -> None:
        tables = tables_in(Path(folder))
        if tables is None:
            raise InputError(f"{folder}: holds no nuScenes tables, such as {_VERSIONS[0]}/scene.json")
        self.tables = tables
        self.root = tables.absolute().parent
        with malformed(tables, "nuScenes"):
            self._scenes = {scene["name"]: scene for scene in self._table("scene")}

    @property
    def names(self) -> list[str]:
        return sorted(self._scenes)

    def ego_track(self, name: str) -> Track:
        """The ego's box centre: at 50 Hz from the CAN bus expansion if it is there, else at each lidar sweep."""
        with malformed(self.tables, "nuScenes"):
            start = self._start(name)
            bus = self.root / "can_bus" / f"{name}_pose.json"
            if bus.is_file():
                poses = json.loads(read_text(bus, MAX_TABLE_BYTES))
                track = _track((one["utime"] - start, one["pos"], one["orientation"]) for one in poses)
                track[:, 4] = [one["vel"][0] for one in poses]
            else:
                poses = [self._poses[sweep["ego_pose_token"]] for sweep in self._data[name, "LIDAR_TOP"]]
                track = _track((one["timestamp"] - start, one["translation"], one["rotation"]) for one in poses)
                track[:, 4] = _speed_so_far(track)
            track[:, 1:3] += AXLE_TO_CENTRE * np.column_stack([np.cos(track[:, 3]), np.sin(track[:, 3])])
            return track

    def frames(self, name: str) -> list[tuple[float, Path]]:
        """The time and file of each front-camera image that is on disk, in order."""
        with malformed(self.tables, "nuScenes"):
            start = self._start(name)
            shots = [
                ((one["timestamp"] - start) / 1e6, self.root / one["filename"]) for one in self._data[name, "CAM_FRONT"]
            ]
            return [(t, file) for t, file in shots if file.is_file()]

    def recording(self, name: str) -> Recording:
        with malformed(self.tables, "nuScenes"):
            ego = Agent("ego", "car", EGO_LENGTH, EGO_WIDTH, self.ego_track(name))
            agents = [self._agent(boxes, self._start(name)) for boxes in self._boxes[name].values()]
            return Recording(name, 0.1, (ego, *agents), ego, _NOW, frames=tuple(self.frames(name)))

    def _agent(self, boxes: list[Row], start: int) -> Agent:
        timed = sorted((self._samples[box["sample_token"]]["timestamp"] - start, i) for i, box in enumerate(boxes))
        track = _track((t, boxes[i]["translation"], boxes[i]["rotation"]) for t, i in timed)
        if len(track) > 1:
            vx, vy = np.gradient(track[:, 1:3], track[:, 0], axis=0).T
            track[:, 4] = vx * np.cos(track[:, 3]) + vy * np.sin(track[:, 3])
        id, (width, length, _) = boxes[0]["instance_token"], boxes[0]["size"]
        return Agent(id, self._kinds[id], length, width, track)

    def _start(self, name: str) -> int:
        if name not in self._scenes:
            raise InputError(f"{self.tables}: no scene is named {name!r}; {suggestion(name, self._scenes)}")
        return int(self._samples[self._scenes[name]["first_sample_token"]]["timestamp"])

    def _table(self, name: str) -> list[Row]:
        file = self.tables / f"{name}.json"
        with malformed(file, "a nuScenes table"):
            return list(json.loads(read_text(file, MAX_TABLE_BYTES)))

    def _column(self, table: str, key: str) -> dict[str, Any]:
        return {row["token"]: row[key] for row in self._table(table)}

    @cached_property
    def _samples(self) -> dict[str, Row]:
        """Each with the name of its scene."""
        names = {scene["token"]: name for name, scene in self._scenes.items()}
        return {row["token"]: row | {"scene": names[row["scene_token"]]} for row in self._table("sample")}

    @cached_property
    def _data(self) -> dict[tuple[str, str], list[Row]]:
        """The rows of the two sensors that are used, by scene and channel, in order of time."""
        sensors, channels = self._column("calibrated_sensor", "sensor_token"), self._column("sensor", "channel")
        data = defaultdict(list)
        for row in sorted(self._table("sample_data"), key=lambda row: row["timestamp"]):
            if (channel := channels[sensors[row["calibrated_sensor_token"]]]) in ("LIDAR_TOP", "CAM_FRONT"):
                data[self._samples[row["sample_token"]]["scene"], channel].append(row)
        return data

    @cached_property
    def _poses(self) -> dict[str, Row]:
        used = {row["ego_pose_token"] for rows in self._data.values() for row in rows}
        return {row["token"]: row for row in self._table("ego_pose") if row["token"] in used}

    @cached_property
    def _boxes(self) -> dict[str, dict[str, list[Row]]]:
        """Annotations, by scene and instance."""
        boxes: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for row in self._table("sample_annotation"):
            boxes[self._samples[row["sample_token"]]["scene"]][row["instance_token"]].append(row)
        return boxes

    @cached_property
    def _kinds(self) -> dict[str, Kind]:
        kinds: dict[str, Kind] = {
            token: next((kind for prefix, kind in _KINDS.items() if name.startswith(prefix)), "static")
            for token, name in self._column("category", "name").items()
        }
        return {id: kinds[category] for id, category in self._column("instance", "category_token").items()}


def _track(poses: Iterable[tuple[int, list[float], list[float]]]) -> Track:
    """From microseconds, translations and (w, x, y, z) quaternions. Speeds are left at 0."""
    micros, places, rotations = map(np.array, zip(*poses, strict=True))
    w, x, y, z = rotations.T
    heading = np.unwrap(np.arctan2(2 * (w * z + x * y), w**2 + x**2 - y**2 - z**2))
    return np.column_stack([micros / 1e6, places[:, :2], heading, np.zeros(len(micros))])


def _speed_so_far(track: Track) -> Array:
    """Speed from each pose and those just before it, so that none but the first tells of the future."""
    t, x, y = track[:, :3].T
    since = np.maximum(t[1:] - _SPEED_SPAN, t[0])
    speed = np.hypot(x[1:] - np.interp(since, t, x), y[1:] - np.interp(since, t, y)) / (t[1:] - since)
    return np.concatenate([speed[:1], speed])
