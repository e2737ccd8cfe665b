import numpy as np
import pytest
import shapely
import torch

from normlang.motion.boxes import Box, clearance, swept_clearance


def random_boxes(rng, count, spread=6.0):
    """A third are parallel or at right angles to the axes, where ties lurk."""
    heading = np.where(rng.random(count) < 1 / 3, rng.integers(-2, 3, count) * np.pi / 2, rng.uniform(-7, 7, count))
    return np.stack([*rng.uniform(-spread, spread, (2, count)), heading, *rng.uniform(0.2, 3, (2, count))])


def corners(boxes):
    x, y, heading, length, width = (part[..., None] for part in boxes)
    local = length * np.array([1, -1, -1, 1]) + 1j * width * np.array([1, 1, -1, -1])
    points = x + 1j * y + local * np.exp(1j * heading)
    return np.stack([points.real, points.imag], -1)


def pair(a, b):
    a, b = (torch.as_tensor(box, dtype=torch.float64) for box in (a, b))
    return torch.cat([a[:3], b[:3]]), torch.cat([a[3:], b[3:]])


def test_clearance_equals_shapelys_distance_and_depth():
    rng = np.random.default_rng(0)
    a, b = random_boxes(rng, 5000), random_boxes(rng, 5000)
    distance = shapely.distance(shapely.polygons(corners(a)), shapely.polygons(corners(b)))
    differences = shapely.convex_hull(
        shapely.multipoints((corners(a)[:, None] - corners(b)[:, :, None]).reshape(-1, 16, 2))
    )
    depth = shapely.distance(shapely.boundary(differences), shapely.Point(0, 0))
    assert (distance == 0).sum() > 500
    assert clearance(*pair(a, b)).numpy() == pytest.approx(np.where(distance > 0, distance, -depth), abs=1e-9)


@pytest.mark.parametrize(
    ("size", "offset", "expected"), [((4.5, 2), (0, 3), 1.0), ((4, 2), (7, 6), 5.0), ((4, 2), (24, 2.1), 20.00025)]
)
def test_known_clearances(size, offset, expected):
    half = np.divide(size, 2)
    assert clearance(*pair([0, 0, 0, *half], [*offset, 0, *half])).item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("offset", [(0, 0), (4, 0), (4, 2), (0, 2)])
def test_gradients_are_finite_and_useful_at_contact_and_with_one_centre(offset):
    a = torch.tensor([0, 0, 0, 2, 1.0], dtype=torch.float64, requires_grad=True)
    clearance(*pair(a, [*offset, 0, 2, 1])).backward()
    assert a.grad.isfinite().all()
    assert a.grad[:2].norm() > 0.5


@pytest.mark.parametrize(("turn", "error"), [(0.0, 1e-9), (0.1, 0.06)])
def test_swept_clearance_equals_shapelys_least_distance_along_the_way(turn, error):
    rng = np.random.default_rng(1)
    a0, b0 = random_boxes(rng, 400, 8), random_boxes(rng, 400, 8)
    a1, b1 = (start + np.array([[6], [6], [turn], [0], [0]]) * rng.uniform(-1, 1, start.shape) for start in (a0, b0))
    shares = np.linspace(0, 1, 201)[:, None, None]
    a, b = (shapely.polygons(corners((s + shares * (e - s)).transpose(1, 0, 2))) for s, e in ((a0, a1), (b0, b1)))
    distances = shapely.distance(a, b)
    (start, sizes), (end, _) = pair(a0[..., None], b0[..., None]), pair(a1[..., None], b1[..., None])
    least, swept = (
        distances.min(0),
        swept_clearance(start, end, sizes, torch.zeros(400, dtype=torch.bool))[:, 0].numpy().clip(0),
    )
    assert ((least == 0) & (distances[[0, -1]] > 0).all(0)).sum() > 10, "some pass right through each other"
    assert (swept <= least + error).all()
    assert np.quantile(swept - least, 0.98) < 0.005
    assert (swept >= least - 0.04).all(), "the oracle's own samples are up to 8 cm apart"


def test_touching_a_polygon_agrees_with_shapely():
    outline = np.array([[-9, -9], [9, -9], [9, 9], [0, -1], [-9, 9], [-9, 9]], dtype=float)
    boxes = random_boxes(np.random.default_rng(2), 3000, 14)
    expected = shapely.intersects(shapely.polygons(corners(boxes)), shapely.Polygon(outline))
    assert (Box(*torch.tensor(boxes)).touches(torch.tensor(outline)).numpy() == expected).all()
