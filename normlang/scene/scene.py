"""A driving scene: SI units, float64, the scene's own frame, box centres, and t = 0 for now."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from normlang.motion.limits import Limits

Points = NDArray[np.float64]
"""(K, 2) rows of x, y."""
Track = NDArray[np.float64]
"""(K, 5) rows of t, x, y, heading, speed, with t rising."""
Kind = Literal["car", "truck", "bus", "motorcycle", "cyclist", "pedestrian", "static"]

SIZES: dict[Kind, tuple[float, float]] = {
    "car": (4.5, 2.0),
    "truck": (8.0, 2.5),
    "bus": (12.0, 2.5),
    "motorcycle": (2.2, 0.8),
    "cyclist": (1.8, 0.6),
    "pedestrian": (0.6, 0.6),
    "static": (0.5, 0.5),
}
"""The length and width of a box whose source gives none."""
MAX_AGENTS = 5_000


@dataclass(frozen=True, eq=False)
class Ego:
    x: float = 0.0
    y: float = 0.0
    heading: float = 0.0
    speed: float = 0.0
    accel: float | None = None
    length: float = SIZES["car"][0]
    width: float = SIZES["car"][1]
    kind: Kind = "car"
    history: Track = field(default_factory=lambda: np.empty((0, 5)))
    """Rows with t < 0."""
    limits: Limits = field(default_factory=Limits)

    @property
    def state(self) -> NDArray[np.float64]:
        """(4,) x, y, heading and speed at t = 0."""
        return np.array([self.x, self.y, self.heading, self.speed], dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Agent:
    id: str
    kind: Kind
    length: float
    width: float
    track: Track
    """The agent is absent outside the track's span, unless it is `steady`."""
    steady: bool = False
    """The track is one row, and the agent keeps that velocity at all times."""


@dataclass(frozen=True, eq=False)
class Lane:
    id: str
    centerline: Points
    width: NDArray[np.float64]
    """(K,) at each point of the centreline."""
    speed_limit: float | None = None
    next: tuple[str, ...] = ()
    left: str | None = None
    """The neighbour that runs the same way, if any; so is `right`."""
    right: str | None = None


@dataclass(frozen=True, eq=False)
class Light:
    id: str
    stop_line: Points
    red: tuple[tuple[float, float], ...]
    """Spans of time, both ends included."""


@dataclass(frozen=True, eq=False)
class StopSign:
    id: str
    stop_line: Points


@dataclass(frozen=True, eq=False)
class Crosswalk:
    id: str
    polygon: Points


@dataclass(frozen=True)
class Brake:
    """The path that brakes to a stop at a constant, positive rate, along the route from the ego's state."""

    rate: float


@dataclass(frozen=True, eq=False)
class Scene:
    ego: Ego
    name: str = "scene"
    agents: tuple[Agent, ...] = ()
    lanes: tuple[Lane, ...] = ()
    route: tuple[str, ...] = ()
    """Lane ids in driving order. If empty, the route is the ego's lane and the straightest way on from it."""
    road: tuple[Points, ...] = ()
    """Polygons whose union is the drivable area. If empty, the lanes are the drivable area."""
    lights: tuple[Light, ...] = ()
    stop_signs: tuple[StopSign, ...] = ()
    crosswalks: tuple[Crosswalk, ...] = ()
    paths: dict[str, Track | Brake] = field(default_factory=dict)
    recorded: Track | None = None
    """What the ego really did, t > 0. Only `check` and benchmarks read it."""
    frames: tuple[tuple[float, Path], ...] = ()
    """Front-camera images up to now, as (t, file), where the recording has them."""

    @classmethod
    def load(cls, source: str | Path, *, at: float | None = None, ego: str | int | None = None) -> "Scene":
        """Read a YAML file, a built-in scene by name, or a recording (Argoverse 2, CommonRoad or nuScenes).

        In a recording, `at` picks the present moment in seconds from its start, and `ego` the vehicle.
        """
        from normlang.scene.sources import load

        return load(source, at=at, ego=ego)

    @classmethod
    def from_dict(cls, mapping: Mapping[str, Any], name: str = "scene") -> "Scene":
        """Build a scene from what a YAML scene file holds. Arrays may stand for lists."""
        from normlang.scene.readers.written import scene_from

        return scene_from(mapping, name)
