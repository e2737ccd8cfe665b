"""The maps of a batch of scenes as tensors, each in its ego's frame. Every part is built when it is first needed."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np
import shapely
from torch import Tensor

from normlang.motion.curves import Curves, tabulate
from normlang.motion.polyline import Array, seen_from
from normlang.scene.road import crossing, drivable_area, edges_of, polygon
from normlang.scene.route import Route, neighbour_of, route_of
from normlang.scene.scene import Scene
from normlang.scene.traffic import padded

T = TypeVar("T")


class Atlas:
    def __init__(self, scenes: Sequence[Scene], like: Tensor) -> None:
        self._scenes, self._like = scenes, like
        self._crossings: dict[str, Tensor] = {}

    @cached_property
    def route(self) -> Curves:
        """Its stations count from the ego's centre at t = 0."""
        return Curves(self._each(lambda scene: _table(scene, self._routes[scene], self._starts[scene])), self._like)

    @cached_property
    def left_lane(self) -> Curves:
        return self._neighbours("left")

    @cached_property
    def right_lane(self) -> Curves:
        return self._neighbours("right")

    @cached_property
    def lane(self) -> Curves:
        """Every lane."""

        def table(scene: Scene) -> Array:
            return np.concatenate([_table(scene, Route.through([lane])) for lane in scene.lanes], 1)

        return Curves(self._each(table), self._like, overlapping=True)

    @cached_property
    def edges(self) -> Curves:
        """The outlines of the drivable area, which lies to their left."""

        def table(scene: Scene) -> Array:
            return np.concatenate([tabulate(edge, _origin(scene)) for edge in edges_of(drivable_area(scene))], 1)

        return Curves(self._each(table), self._like)

    @cached_property
    def crosswalks(self) -> Tensor:
        """(S, K, V, 2) outlines, padded by repeating their last vertex."""
        size = max(len(walk.polygon) for scene in self._scenes for walk in scene.crosswalks)

        def outlines(scene: Scene) -> list[Array]:
            local = (seen_from(walk.polygon, _origin(scene)) for walk in scene.crosswalks)
            return [np.pad(points, ((0, size - len(points)), (0, 0)), mode="edge") for points in local]

        return padded(self._each(outlines), (size, 2), 0).to(self._like)

    def crossings(self, collection: str) -> Tensor:
        """(S, K) stations of the "lights", "stop_signs" or "crosswalks"; infinite for one that is off the route."""

        def stations(scene: Scene) -> list[float]:
            line, start = self._routes[scene].line, self._starts[scene]
            shapes = [
                polygon(item.polygon) if collection == "crosswalks" else shapely.LineString(item.stop_line)
                for item in getattr(scene, collection)
            ]
            return [crossing(line, shape, start) - start for shape in shapes]

        if collection not in self._crossings:
            self._crossings[collection] = padded(self._each(stations), (), np.inf).to(self._like)
        return self._crossings[collection]

    @cached_property
    def _routes(self) -> dict[Scene, Route]:
        return {scene: route_of(scene) for scene in set(self._scenes)}

    @cached_property
    def _starts(self) -> dict[Scene, float]:
        return {s: float(route.line.project([s.ego.x, s.ego.y])[0]) for s, route in self._routes.items()}

    def _neighbours(self, side: Literal["left", "right"]) -> Curves:
        """Where a scene has no such lane its route stands in: programs refuse such a scene before they get here."""
        return Curves(self._each(lambda s: _table(s, neighbour_of(s, side) or self._routes[s])), self._like)

    def _each(self, work: Callable[[Scene], T]) -> list[T]:
        """A result for every scene, worked out once for a scene that repeats."""
        results = {scene: work(scene) for scene in set(self._scenes)}
        return [results[scene] for scene in self._scenes]


def _origin(scene: Scene) -> Array:
    return np.array(scene.ego.state[:3], dtype=float)


def _table(scene: Scene, route: Route, start: float = 0.0) -> Array:
    return tabulate(route.line, _origin(scene), start=start, widths=route.widths, limits=route.speed_limits)
