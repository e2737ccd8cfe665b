"""The route, its neighbours, and the paths that follow it: numpy, in the scene's frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from normlang.errors import InputError
from normlang.motion.frames import wrap
from normlang.motion.polyline import Array, Polyline, distinct
from normlang.scene.scene import Brake, Ego, Lane, Scene
from normlang.scene.tracks import track_at

_JOINT = 0.1
"""A lane that starts within this many metres of the last one's end starts at that end."""
_METRES_PER_RADIAN = 4.0
"""How a lane's misalignment with the ego weighs against its distance."""


@dataclass(frozen=True, eq=False)
class Route:
    """Lanes in driving order, joined into one line."""

    lanes: tuple[Lane, ...]
    """Empty where the scene has none: the line then runs straight along the ego's heading."""
    line: Polyline
    widths: Array
    """(K,) at the line's points."""
    lane_index: NDArray[np.intp]
    """(K - 1,) which of `lanes` each segment belongs to."""

    @classmethod
    def through(cls, lanes: Sequence[Lane]) -> "Route":
        points = np.concatenate([lane.centerline for lane in lanes])
        index = np.repeat(np.arange(len(lanes)), [len(lane.centerline) for lane in lanes])
        keep = distinct(points) & (distinct(points, _JOINT) | (np.diff(index, prepend=0) == 0))
        widths = np.concatenate([lane.width for lane in lanes])
        return cls(tuple(lanes), Polyline(points[keep]), widths[keep], index[keep][1:])

    def cut_behind(self, ego: Ego) -> "Route":
        """A closed loop starts a quarter of a lap behind the ego, so that stations do not jump near it."""
        line = self.line
        if len(line.points) < 4 or np.hypot(*(line.points[-1] - line.points[0])) > _JOINT:
            return self
        start = (line.project([ego.x, ego.y])[0] - line.length / 4) % line.length
        order = (np.abs(line.stations - start).argmin() + np.arange(len(line.points))) % len(self.lane_index)
        return Route(self.lanes, Polyline(line.points[order]), self.widths[order], self.lane_index[order[:-1]])

    @cached_property
    def speed_limits(self) -> Array:
        """(K - 1,) on each segment; infinite where there is none."""
        limits = [np.inf if lane.speed_limit is None else lane.speed_limit for lane in self.lanes]
        return np.array(limits or [np.inf], dtype=float)[self.lane_index]


def route_of(scene: Scene) -> Route:
    """The route that the scene gives. Without one, the lane that fits the ego best, and then straight on."""
    ego = scene.ego
    if not scene.lanes:
        points = np.array([ego.x, ego.y]) + np.outer([0, 100], [np.cos(ego.heading), np.sin(ego.heading)])
        return Route((), Polyline(points), np.full(2, ego.width), np.zeros(1, dtype=np.intp))
    lanes = {lane.id: lane for lane in scene.lanes}
    chain = [lanes[name] for name in scene.route] or _onward(_best_aligned(scene.lanes, ego), lanes)
    return Route.through(chain).cut_behind(ego)


def neighbour_of(scene: Scene, side: Literal["left", "right"]) -> Route | None:
    """The lane beside the ego's part of the route, and those that follow it; None if there is none."""
    route = route_of(scene).lanes
    lanes = {lane.id: lane for lane in scene.lanes}
    if not route or (first := lanes.get(getattr(_best_aligned(route, scene.ego), side))) is None:
        return None
    return Route.through(_onward(first, lanes, preferred={getattr(lane, side) for lane in route})).cut_behind(scene.ego)


def path_of(scene: Scene, name: str, times: ArrayLike) -> Array:
    """(T, 4) states of one of the scene's paths. Outside a track's span it keeps the velocity of the nearer end."""
    if name not in scene.paths:
        raise InputError(f"scene {scene.name!r} has no path {name!r}")
    path, times = scene.paths[name], np.asarray(times, dtype=float)
    if not isinstance(path, Brake):
        return track_at(path, times)
    ego, line = scene.ego, route_of(scene).line
    braking = np.clip(times, 0, ego.speed / path.rate)
    distance = ego.speed * (braking + np.minimum(times, 0)) - path.rate * braking**2 / 2
    station, offset = line.project([ego.x, ego.y])
    return np.column_stack([line.at(station + distance, offset), ego.speed - path.rate * braking])


def _best_aligned(lanes: Sequence[Lane], ego: Ego) -> Lane:
    points = np.concatenate([lane.centerline for lane in lanes]) - [ego.x, ego.y]
    index = np.repeat(np.arange(len(lanes)), [len(lane.centerline) for lane in lanes])
    real = (np.diff(index) == 0) & distinct(points)[1:]
    start, step = points[:-1][real], np.diff(points, axis=0)[real]
    share = np.clip(-(start * step).sum(-1) / (step**2).sum(-1), 0, 1)
    distance = np.hypot(*(start + share[:, None] * step).T)
    turn = np.abs(wrap(np.arctan2(step[:, 1], step[:, 0]) - ego.heading))
    return lanes[int(index[1:][real][np.argmin(distance + _METRES_PER_RADIAN * turn)])]


def _onward(first: Lane, lanes: dict[str, Lane], preferred: set[str] | None = None) -> list[Lane]:
    """`first` and its straightest successors, until the map ends or a lane would repeat."""
    chain, seen = [first], {first.id}
    while options := [lanes[name] for name in chain[-1].next if name in lanes and name not in seen]:
        heading = _final_heading(chain[-1])
        options = [lane for lane in options if lane.id in (preferred or ())] or options
        chain.append(options[int(np.argmin([abs(wrap(_final_heading(lane) - heading)) for lane in options]))])
        seen.add(chain[-1].id)
    return chain


def _final_heading(lane: Lane) -> float:
    before, last = lane.centerline[distinct(lane.centerline)][-2:]
    return float(np.arctan2(last[1] - before[1], last[0] - before[0]))
