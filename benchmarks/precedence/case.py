"""One problem of the benchmark: a scene, its rules, and what is known about its solutions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from benchmarks.precedence.geometry import Array, Line
from normlang.scene.scene import Scene

DT = 0.1
STEPS = 40
HORIZON = STEPS * DT
LEVELS = ("safety", "road", "traffic", "progress", "comfort")
MARGIN = 0.5
MOVE_OFF = 8.0
_WAIVER = 4.0
"""A red light is waived if stopping for it needs more braking than this."""


@dataclass(frozen=True)
class Norms:
    """Which rules apply. Collisions are always to be avoided, and comfort is always asked for."""

    road: bool = True
    traffic: bool = True
    move_off: bool = False
    hurry: bool = False

    def rules(self) -> list[tuple[str, str]]:
        """Each rule's level and body, highest level first."""
        table = [
            (True, "safety", "avoid_collisions()"),
            (self.road, "road", "stay_on_road()"),
            (self.traffic, "traffic", "stop_at_red()"),
            (self.traffic, "traffic", "obey_speed_limit()"),
            (self.move_off, "progress", f"eventually progress() >= {MOVE_OFF:g} m"),
            (self.hurry, "progress", "keep_speed(130 km/h)"),
            (True, "comfort", "comfortable()"),
        ]
        return [(level, body) for applies, level, body in table if applies]

    def text(self, weights: Mapping[str, float] | None = None, depth: int = len(LEVELS)) -> str:
        """The rule file, cut after the first `depth` of `LEVELS`, with `weights` by level."""
        lines = [f"priority {' > '.join(LEVELS)}"]
        for level, body in self.rules():
            if level in LEVELS[:depth]:
                lines.append(f"{level}: {body} weight {(weights or {}).get(level, 1):g}")
        return "\n".join(lines) + "\n"


@dataclass(eq=False)
class Case:
    family: str
    scene: Scene
    route: Line
    road: shapely.Geometry
    norms: Norms = Norms()  # it is frozen
    speed_limit: float | None = None
    stop_within: float | None = None
    """How far the ego may travel before something that stands in its lane, margin included."""
    witness: Array | None = None
    """(STEPS, 4): a drivable plan that meets every constraint above comfort. None where there is no such plan."""
    gentle_stop: float | None = None
    """When a comfortable stop in the lane ends, in seconds, if one meets every rule."""

    @cached_property
    def stop_lines(self) -> list[tuple[float, tuple[tuple[float, float], ...]]]:
        """Each light across the route that the ego can stop for: where its centre must stay short of, and when."""
        ego, lines = self.scene.ego, []
        for light in self.scene.lights:
            s, offsets = self.route.locate(light.stop_line)
            stop = float(s.mean()) - ego.length / 2
            if offsets.min() < 0 < offsets.max() and stop - self.start[0] >= ego.speed**2 / (2 * _WAIVER):
                lines.append((stop, light.red))
        return lines

    @cached_property
    def start(self) -> tuple[Array, Array]:
        """The ego's place along and beside the route."""
        return self.route.locate(np.array([self.scene.ego.x, self.scene.ego.y]))


def by_norms(cases: Iterable[Case]) -> dict[Norms, list[Case]]:
    """The cases that share a rule file, and so can share a guide."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.norms].append(case)
    return dict(groups)
