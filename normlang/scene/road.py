"""The drivable area, and where lines cross the route: shapely, in the scene's frame."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from normlang.motion.polyline import Array, Polyline
from normlang.scene.route import Route
from normlang.scene.scene import Points, Scene

SLIVER = 0.5
"""Gaps between lanes narrower than this, in metres, are flaws of the map and count as road."""
BEYOND = 1000.0
"""How far, in metres, lanes go on past the map's border."""
_BORDER = 5.0
"""A lane ends at the map's border if it would leave the lanes' convex hull within this many metres."""
_CROSSWISE = 0.5
"""The sine of the least angle at which a lane meets another, and does not merge with it."""
_DETAIL = 0.005
"""The outline may move this many metres to lose a vertex."""


def polygon(points: Points) -> BaseGeometry:
    """The area inside an outline, even one that crosses itself."""
    return shapely.make_valid(shapely.Polygon(points)).buffer(0)


def drivable_area(scene: Scene) -> BaseGeometry:
    """The union of the scene's `road`, or else of its lanes.

    Maps are crops, so a lane that stops at the map's border goes on straight. One that stops inside the map ends there,
    and so does one that runs into the side of another, as at a T-junction.
    """
    outlines = list(scene.road) or lane_outlines(scene)
    grown = shapely.buffer(shapely.make_valid([shapely.Polygon(o) for o in outlines]), SLIVER / 2, join_style="mitre")
    return shapely.union_all(grown).buffer(-SLIVER / 2, join_style="mitre").simplify(_DETAIL)


def edges_of(area: BaseGeometry) -> list[Polyline]:
    """The area's closed outlines, each with the area on its left."""
    parts = [shapely.geometry.polygon.orient(part) for part in shapely.get_parts(area) if not part.is_empty]
    return [Polyline(shapely.get_coordinates(ring)) for ring in shapely.get_rings(parts)]


def crossing(route: Polyline, shape: BaseGeometry, station: float) -> float:
    """The station at which a route next meets a line or an area after `station`, else last met it, else infinity."""
    ends = route.at([-BEYOND, route.length + BEYOND])[:, :2]
    extended = shapely.LineString(np.concatenate([ends[:1], route.points, ends[1:]]))
    pieces = [piece for piece in shapely.get_parts(extended.intersection(shape)) if not piece.is_empty]
    spans = sorted((s.min(), s.max()) for s in (route.project(shapely.get_coordinates(p))[0] for p in pieces))
    entry, leaving = np.inf, -np.inf
    for start, end in spans:
        if start > leaving + SLIVER:
            if leaving >= station:
                break
            entry = start
        leaving = end
    return float(entry)


def lane_outlines(scene: Scene) -> list[Array]:
    """One polygon for each lane, and after them one for each continuation past the map's border."""
    strips = {lane.id: Route.through([lane]) for lane in scene.lanes}
    outlines = [strip.line.outline(strip.widths) for strip in strips.values()]
    hull = shapely.LineString(np.concatenate(outlines)).convex_hull
    areas = shapely.STRtree([shapely.Polygon(outline) for outline in outlines])
    entered = {name for lane in scene.lanes for name in lane.next}
    for lane in scene.lanes:
        line, widths = strips[lane.id].line, strips[lane.id].widths
        loose = {0: lane.id not in entered, -1: not strips.keys() & lane.next}
        for end in (end for end in loose if loose[end]):
            outward = line.directions[end] * (1 if end else -1)
            if shapely.contains_xy(hull, *(line.points[end] + _BORDER * outward)):
                continue
            past = line.points[end] + SLIVER * outward
            met = areas.query(shapely.Point(past), "within")
            if not any(_crosses(strips[scene.lanes[index].id], past, outward) for index in met):
                onward = Polyline(line.points[end] + np.outer([0, BEYOND], outward))
                outlines.append(onward.outline(np.full(2, widths[end])))
    return outlines


def _crosses(strip: Route, point: Array, direction: Array) -> bool:
    """Whether a lane runs across a direction at a point on it."""
    heading = strip.line.at(strip.line.project(point)[0])[2]
    return bool(abs(np.sin(heading - np.arctan2(direction[1], direction[0]))) > _CROSSWISE)
