"""A random straight or curved street with the ego on it, and the means to put other road users there."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.precedence.area import drivable_area
from benchmarks.precedence.case import Case
from benchmarks.precedence.geometry import Array, Line, as_complex, as_points
from normlang.scene.scene import Agent, Ego, Kind, Lane, Light, Scene

TIMES = np.arange(-20, 101) / 10
"""When other road users are known: long enough for the past frames, and for a full stop after the plan."""
EGO = Ego()
SIZES: dict[Kind, tuple[float, float]] = {
    "car": (4.5, 1.9),
    "truck": (9.0, 2.5),
    "cyclist": (1.8, 0.7),
    "pedestrian": (0.6, 0.6),
    "static": (40.0, 20.0),
}
_BEHIND = 70.0
_SPACING = 2.0


@dataclass
class Street:
    """Places are `s` metres ahead of the ego's centre along its lane, and `offset` to the left of its middle."""

    rng: np.random.Generator
    speed: float
    lanes: int = 1
    curved: bool = False
    agents: list[Agent] = field(default_factory=list)
    lights: list[Light] = field(default_factory=list)

    def __post_init__(self) -> None:
        rng = self.rng
        self.width = rng.uniform(3.3, 3.8)
        self.own_lane = int(rng.integers(self.lanes))
        self.offsets = (np.arange(self.lanes) - self.own_lane) * self.width
        self._s = np.arange(-_BEHIND, 90 + 4 * self.speed + (self.speed + 10) ** 2 / 16, _SPACING)
        curvature = self.curved * rng.choice([-1, 1]) * min(rng.uniform(0.8, 2.5) / max(self.speed, 1) ** 2, 1 / 45)
        turned = (curvature * (self._s - rng.uniform(-30, 15)).clip(0)).clip(-1.8, 1.8)
        chords = _SPACING * np.exp(1j * (rng.uniform(-np.pi, np.pi) + turned))
        self.line = Line(as_points(complex(*rng.uniform(-3000, 3000, 2)) + chords.cumsum()))

    def pose(self, s: ArrayLike, offset: ArrayLike = 0.0) -> Array:
        return self.line.pose(np.asarray(s) + _BEHIND, offset)

    def beside(self) -> float:
        """The offset of a lane next to the ego's."""
        return float(self.rng.choice([offset for offset in self.offsets if 0 < abs(offset) < 1.5 * self.width]))

    def ahead(self, gap: float, kind: Kind) -> float:
        """The `s` that leaves `gap` between the ego's front bumper and the rear of a `kind`."""
        return gap + (EGO.length + SIZES[kind][0]) / 2

    def add(self, kind: Kind, s: ArrayLike, offset: ArrayLike = 0.0, facing: float = 0.0) -> None:
        """Add an agent that is at `s` and `offset` at `TIMES`. While it stands, it is turned `facing` from the lane."""
        poses = self.pose(np.broadcast_to(s, TIMES.shape), offset)
        velocity = np.gradient(as_complex(poses), TIMES)
        heading = np.where(abs(velocity) > 0.05, np.angle(velocity), poses[:, 2] + facing)
        track = np.c_[TIMES, poses[:, :2], np.unwrap(heading), abs(velocity)]
        self.agents.append(Agent(f"{kind}_{len(self.agents)}", kind, *SIZES[kind], track))

    def add_light(self, gap: float, red_until: float) -> None:
        line = self.pose(gap + EGO.length / 2, self.offsets[[0, -1]] + [-self.width / 2, self.width / 2])
        self.lights.append(Light("junction", line[:, :2], ((TIMES[0], red_until),)))

    def case(self, family: str, speed_limit: float | None = None, **known: Any) -> Case:
        past = TIMES[TIMES <= 0]
        history = np.c_[past, self.pose(self.speed * past, self.rng.uniform(-0.2, 0.2)), np.full_like(past, self.speed)]
        x, y, heading = history[-1, 1:4].tolist()
        ego = Ego(x, y, heading, self.speed, history=history[:-1])
        lanes = tuple(self._lane(index, speed_limit) for index in range(self.lanes))
        route = (lanes[self.own_lane].id,)
        scene = Scene(ego, family, tuple(self.agents), lanes, route, lights=tuple(self.lights))
        return Case(family, scene, self.line, drivable_area((), lanes), speed_limit=speed_limit, **known)

    def _lane(self, index: int, speed_limit: float | None) -> Lane:
        return Lane(
            f"lane_{index}",
            self.pose(self._s, self.offsets[index])[:, :2],
            np.full(len(self._s), self.width),
            speed_limit,
            left=f"lane_{index + 1}" if index + 1 < self.lanes else None,
            right=f"lane_{index - 1}" if index else None,
        )
