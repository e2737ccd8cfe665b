"""The drivable area, as the judge sees it."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from benchmarks.precedence.geometry import Array, as_complex, as_points
from normlang.scene.scene import Lane

_SEAM = 0.25
_BORDER = 5.0
_ONWARD = 200.0


def drivable_area(road: Sequence[Array], lanes: Sequence[Lane]) -> shapely.Geometry:
    """The road, or else the lanes, with narrow gaps between the pieces closed."""
    parts = [shapely.Polygon(outline) for outline in road] or _strips(lanes)
    grown = shapely.buffer(shapely.make_valid(parts), _SEAM, join_style="mitre")
    return shapely.buffer(shapely.union_all(grown), -_SEAM, join_style="mitre")


def _strips(lanes: Sequence[Lane]) -> list[shapely.Polygon]:
    """Maps are crops, so a lane that ends at the map's border goes on straight."""
    strips = [_strip(as_complex(lane.centerline), lane.width) for lane in lanes]
    hull, names = shapely.GeometryCollection(strips).convex_hull, {lane.id for lane in lanes}
    for lane in lanes:
        before, end = as_complex(lane.centerline[-2:])
        onward = end + np.sign(end - before) * np.array([0, _BORDER, _ONWARD])
        if names.isdisjoint(lane.next) and not shapely.contains_xy(hull, onward[1].real, onward[1].imag):
            strips.append(_strip(onward, lane.width[-1]))
    return strips


def _strip(centre: NDArray[np.complex128], width: Array) -> shapely.Polygon:
    left = 1j * np.sign(np.gradient(centre)) * width / 2
    return shapely.Polygon(as_points(np.r_[centre + left, (centre - left)[::-1]]))
