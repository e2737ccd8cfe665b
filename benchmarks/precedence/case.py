"""One problem of the benchmark: a scene, its rules, and what is known about its solutions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from benchmarks.precedence.geometry import Array, Line
from normlang.scene.scene import Lane, Scene

DT = 0.1
STEPS = 40
HORIZON = STEPS * DT
LEVELS = ("safety", "road", "traffic", "progress", "comfort")
MARGIN = 0.5
MOVE_OFF = 8.0
_SEAM = 0.05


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
                lines.append(f"{level}: {body}" + (f" weight {weights[level]:g}" if level in (weights or {}) else ""))
        return "\n".join(lines) + "\n"


@dataclass(eq=False)
class Case:
    family: str
    scene: Scene
    route: Line
    norms: Norms = Norms()  # it is frozen
    speed_limit: float | None = None
    stop_within: float | None = None
    """How far the ego may travel before something that stands in its lane, margin included."""
    witness: Array | None = None
    """(STEPS, 4): a drivable plan that meets every constraint above comfort. None where there is no such plan."""
    gentle_stop: float | None = None
    """When a comfortable stop in the lane ends, in seconds, if one meets every rule."""

    @cached_property
    def road(self) -> shapely.Geometry:
        """The drivable area, with hairline seams between neighbouring lanes closed."""
        parts = [shapely.Polygon(outline) for outline in self.scene.road or map(_outline, self.scene.lanes)]
        grown = shapely.buffer(shapely.make_valid(parts), _SEAM, join_style="mitre")
        return shapely.buffer(shapely.union_all(grown), -_SEAM, join_style="mitre")


def _outline(lane: Lane) -> Array:
    along = np.gradient(lane.centerline, axis=0)
    left = along[:, ::-1] * [-1, 1] / np.linalg.norm(along, axis=1, keepdims=True) * lane.width[:, None] / 2
    return np.concatenate([lane.centerline + left, (lane.centerline - left)[::-1]])


def by_norms(cases: Iterable[Case]) -> dict[Norms, list[Case]]:
    """The cases that share a rule file, and so can share a guide."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.norms].append(case)
    return dict(groups)
