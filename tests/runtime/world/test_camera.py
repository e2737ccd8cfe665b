from dataclasses import replace

import numpy as np
import pytest
import torch

from normlang.scene.scene import Agent, Ego, Lane, Scene
from normlang.scene.sources import find
from normlang_runtime.model.clip import ClipLayout
from normlang_runtime.model.rays import Camera
from normlang_runtime.world.camera import past_poses, render_along, render_past, steadied

LAYOUT = ClipLayout(64, 120, (-0.6, -0.3, 0.0), (0.3, 1.2))
FOCAL, HORIZON, HEIGHT = 84, 16, 3


def car(x, y=0.0, heading=0.0):
    return Agent("car", "car", 4.0, 2.0, np.array([[0, x, y, heading, 0.0]]), steady=True)


def street(x=0.0, y=0.0, heading=0.0):
    """A lane with a car 14 m along it and 3 m to the left, wherever the ego is."""
    ahead, left = np.array([np.cos(heading), np.sin(heading)]), np.array([-np.sin(heading), np.cos(heading)])
    lane = Lane("main", np.outer([-50, 200], ahead) + np.array([x, y]), np.full(2, 3.5))
    return Scene(Ego(x, y, heading, 10.0), lanes=(lane,), agents=(car(*((x, y) + 14 * ahead + 3 * left), heading),))


def changed(scene, agent):
    """The rows and columns of the present frame that `agent` covers."""
    with_it, without = (render_past(replace(scene, agents=a), LAYOUT)[-1].int() for a in ((agent,), ()))
    return np.nonzero((with_it - without).abs().amax(-1).numpy() > 25)


@pytest.mark.parametrize(("x", "y"), [(12, 0), (22, 0), (16, 3), (16, -3)])
def test_a_car_appears_where_a_pinhole_camera_puts_it(x, y):
    rows, columns = changed(Scene(Ego()), car(x, y))
    corners = [60 - FOCAL * (y + side) / (x + end) for side in (-1, 1) for end in (-2, 2)]
    assert (columns.min(), columns.max() + 1) == pytest.approx((min(corners), max(corners)), abs=1)
    expected = HORIZON + FOCAL * (HEIGHT - 1.6) / (x + 2), HORIZON + FOCAL * HEIGHT / (x - 2)
    assert (rows.min(), rows.max() + 1) == pytest.approx(expected, abs=1)


def test_lane_lines_lie_at_the_lanes_edges():
    row = render_past(replace(street(), agents=()), LAYOUT)[-1, 55].min(-1).values.numpy()
    edge = (55.5 - HORIZON) / HEIGHT * 1.95
    assert (row[:60].argmax(), 60 + row[60:].argmax()) == pytest.approx(
        (60 - edge, 60 + edge), abs=3
    )  # the map has 0.4 m cells


@pytest.mark.parametrize("pose", [(0, 0, 0), (9, 3.5, 0), (20, -2, 0.3)])
def test_a_cells_ray_meets_the_road_where_the_picture_shows_road(pose):
    plan = np.tile([*pose, 10.0], (40, 1))
    red, green, _ = render_along(replace(street(), agents=()), plan, LAYOUT)[-1].int().flatten(0, 1).T
    rays = Camera(LAYOUT, 64, 120)(torch.tensor(plan[None, :1]).float(), torch.arange(64 * 120)[None])
    aside, near = 4 * rays.smooth[0, 0, :, 3].abs(), torch.arange(64 * 120) >= 28 * 120
    grass = green > 1.3 * red
    assert grass[near & (aside > 2.6)].unique().tolist() == [True]
    assert grass[near & (aside < 1.7)].unique().tolist() == [False]


def test_a_nearer_car_hides_a_farther_one_whatever_their_order():
    near, far = replace(car(10), kind="truck"), car(13)
    one, other = (render_past(Scene(Ego(), agents=agents), LAYOUT) for agents in ((near, far), (far, near)))
    alone = render_past(Scene(Ego(), agents=(near,)), LAYOUT)
    assert one.equal(other)
    assert one[-1, 26:44, 54:66].equal(alone[-1, 26:44, 54:66])


def test_the_picture_does_not_depend_on_the_scenes_frame():
    here, there = (render_past(scene, LAYOUT).float() for scene in (street(), street(690_000.0, 5_330_000.0, 2.5)))
    assert (here - there).abs().mean() < 0.5


def test_the_past_shows_nothing_of_the_future():
    late = Agent("late", "car", 4.0, 2.0, np.array([[0.1, 15, 0, 0, 0], [4, 15, 0, 0, 0.0]]))
    bare = Scene(Ego())
    told = replace(bare, agents=(late,), recorded=np.array([[0.1, 5, 5, 1, 9.0]]))
    assert render_past(told, LAYOUT).equal(render_past(bare, LAYOUT))
    assert not render_along(told, np.zeros((40, 4)), LAYOUT).equal(render_along(bare, np.zeros((40, 4)), LAYOUT))


@pytest.mark.parametrize(
    ("ego", "behind"),
    [
        (Ego(speed=10), 10),
        (Ego(speed=10, accel=-2), 11),
        (Ego(speed=1, accel=2), 0.25),
        (Ego(speed=10, accel=3, history=np.array([[-0.5, -4, 0, 0, 8.0]])), 8),
    ],
)
def test_the_pose_one_second_ago(ego, behind):
    assert past_poses(ego, np.array([-1.0, 0.0])) == pytest.approx(np.array([[-behind, 0, 0], [0, 0, 0]]))


@pytest.mark.parametrize(("yaw_rate", "jitter", "kept"), [(0, 0.01, False), (0.02, 0, True), (0.5, 0.005, True)])
def test_jitter_is_steadied_and_turns_are_kept(yaw_rate, jitter, kept):
    t = np.arange(-20, 0) / 10
    heading = yaw_rate * t + np.random.default_rng(0).normal(0, jitter, 20)
    history = steadied(Ego(speed=10, history=np.column_stack([t, 10 * t, 0 * t, heading, 10 + 0 * t]))).history
    assert history[:, 3] == pytest.approx(heading if kept else 0)
    assert history[:, 1] == pytest.approx(10 * t)


def test_a_recorded_map_puts_road_under_the_ego(shared):
    for source in find(shared / "data" / "av2_forecasting"):
        _, green, blue = render_past(replace(Scene.load(source), agents=()), LAYOUT)[-1, -1, 60].tolist()
        assert blue >= 0.9 * green
