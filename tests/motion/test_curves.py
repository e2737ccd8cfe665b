import numpy as np
import pytest
import shapely
import torch

from normlang.motion.curves import Curves, tabulate
from normlang.motion.frames import to_local, to_world
from normlang.motion.polyline import Polyline

LIKE = torch.zeros((), dtype=torch.float64)


def lane_through(points):
    return Curves([tabulate(Polyline(points), np.zeros(3), widths=np.full(len(points), 3.5))], LIKE)


def locate(curves, points, scene=0):
    return curves.locate(torch.tensor(scene), *torch.tensor(points).T)


def test_signed_distances_to_jagged_outlines_equal_shapelys_near_and_far():
    rng, rings = np.random.default_rng(0), []
    for count in (3, 40, 300):
        vertices = rng.uniform(5, 60, count) * np.exp(2j * np.pi * np.arange(count) / count)
        rings.append(np.stack([vertices.real, vertices.imag], -1)[[*range(count), 0]])
    curves = Curves([tabulate(Polyline(ring), np.zeros(3)) for ring in rings], LIKE)
    for scene, spread in [(0, 70), (1, 70), (2, 70), (2, 5000), (1, 20)]:
        points, area = rng.uniform(-spread, spread, (1500, 2)), shapely.Polygon(rings[scene])
        expected = shapely.distance(area.boundary, shapely.points(points)) * (2 * shapely.contains_xy(area, points) - 1)
        assert locate(curves, points, scene).offset.numpy() == pytest.approx(expected, abs=1e-9, rel=1e-8)


@pytest.mark.parametrize("radius", [28.5, 30.0, 31.5])
def test_stations_and_headings_do_not_jump_at_vertices(radius):
    def arc(radius, angles):
        return np.stack([radius * np.sin(angles), 30 - radius * np.cos(angles)], -1)

    angles = np.linspace(0.2, 1.8, 8001)
    place = locate(lane_through(arc(30, np.linspace(0, 2, 21))), arc(radius, angles))
    assert place.station.numpy() == pytest.approx(30 * angles, abs=0.04)
    assert place.station.diff().abs().max() < 2.5 * 30 * 1.6 / 8000
    assert place.heading.numpy() == pytest.approx(angles, abs=0.004)


def test_a_lane_goes_on_straight_beyond_its_ends():
    place = locate(lane_through(np.array([[0.0, 0], [10, 0], [20, 10]])), np.array([[-30.0, 2], [50, 40]]))
    assert place.station.tolist() == pytest.approx([-30, 10 + 40 * 2**0.5])
    assert place.offset.tolist() == pytest.approx([2, 0])


def test_frames_round_trip_exactly_at_utm_coordinates():
    origin = torch.tensor([500_000.0, 4_000_000.0, np.pi / 2], dtype=torch.float64)
    local = torch.tensor([10.0, 1.0, 0.25, 5.0])
    assert to_world(local, origin).tolist() == pytest.approx([499_999, 4_000_010, np.pi / 2 + 0.25, 5], abs=1e-8)
    assert to_local(to_world(local, origin), origin).tolist() == pytest.approx(local.tolist(), abs=1e-8)
