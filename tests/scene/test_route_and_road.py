import numpy as np
import pytest
import shapely

from normlang.scene.road import crossing, drivable_area
from normlang.scene.route import neighbour_of, path_of, route_of
from normlang.scene.scene import Brake, Ego, Scene
from normlang.scene.tracks import states_at
from tests.energy.rig import arc, car, circle, drive, lane, signal, tracked

JUNCTION = (
    lane("oncoming", [(50, 0.5), (-50, 0.5)]),
    lane("in", [(-50, -1), (50, -1)], next=("turn", "straight", "absent"), left="fast"),
    lane("turn", [(50, -1), (55, -1), (60, -10)]),
    lane("straight", [(50, -1), (70, -1)], next=("in",)),
    lane("fast", [(-50, 2.5), (50, 2.5)]),
)


def test_the_route_is_the_best_aligned_lane_and_its_straightest_successors():
    scene = Scene(Ego(), lanes=JUNCTION)
    assert [part.id for part in route_of(scene).lanes] == ["in", "straight"]
    assert [part.id for part in neighbour_of(scene, "left").lanes] == ["fast"]
    assert neighbour_of(scene, "right") is None


def test_a_scenes_own_route_wins():
    assert route_of(Scene(Ego(), lanes=JUNCTION, route=("in", "turn"))).line.points[-1].tolist() == [60, -10]


def test_a_braking_path_follows_the_bend_or_else_the_heading():
    bend = Scene(Ego(speed=10), lanes=(lane(points=arc(50, points=231)),), paths={"stop": Brake(2)})
    assert path_of(bend, "stop", [9])[0] == pytest.approx([50 * np.sin(0.5), 50 * (1 - np.cos(0.5)), 0.5, 0], abs=0.01)
    bare = Scene(Ego(3, 4, np.pi / 2, 10), paths={"stop": Brake(2)})
    assert path_of(bare, "stop", [1])[0] == pytest.approx([3, 13, np.pi / 2, 8])


def test_tracks_turn_the_short_way_and_are_absent_outside_their_span():
    states, present = states_at(tracked("a", [[0.3, 0, 0, 3.1, 1], [1.3, -1, 0, -3.1, 1]]), [0.2, 0.1 * 3, 0.8, 1.4])
    assert present.tolist() == [False, True, True, False]
    assert states[2] == pytest.approx([-0.5, 0, np.pi, 1])
    assert states_at(car("b", 5, speed=2), [-1, 3])[0][:, 0].tolist() == [3, 11]


def test_slivers_are_road_and_only_lanes_at_the_maps_border_go_on():
    lanes = lane("a", [(0, 0), (100, 0)]), lane("b", [(0, 3.7), (100, 3.7)]), lane("ends", [(0, -3.5), (50, -3.5)])
    area = drivable_area(Scene(Ego(), lanes=lanes))
    assert shapely.contains_xy(area, [(50, 1.85), (150, 0), (-20, -3.5), (60, -3.5)]).tolist() == [1, 1, 1, 0]


def test_a_route_meets_lines_and_areas_where_it_next_enters_them():
    route = route_of(Scene(Ego(), lanes=(lane(points=[(0, 0), (30, 0), (30, 20), (0, 20)]),))).line
    assert crossing(route, shapely.LineString([(10, -2), (10, 2)]), 25) == pytest.approx(10)
    assert crossing(route, shapely.LineString([(-5, 18), (-5, 22)]), 0) == pytest.approx(85)
    assert crossing(route, shapely.LineString([(10, 2), (10, 6)]), 0) == np.inf
    twice = shapely.box(10, -5, 14, 25)
    assert [crossing(route, twice, station) for station in (0, 12, 20)] == pytest.approx([10, 10, 66])


@pytest.mark.parametrize("stem_ends", [28.25, 30])
def test_the_stem_of_a_t_junction_does_not_go_on(stem_ends):
    lanes = lane("stem", [(-50, 0), (stem_ends, 0)]), lane("bar", [(30, -50), (30, 50)])
    area = drivable_area(Scene(Ego(), lanes=lanes))
    assert shapely.contains_xy(area, [(-80, 0), (30, 80), (31, 0), (33, 0)]).tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize("start", [0, 0.2, -0.2, 3])
def test_gaps_on_a_ring_road_do_not_depend_on_where_its_lane_starts(start):
    radius, turns = 30, start + np.linspace(0, 2 * np.pi, 361)
    ring = lane("ring", np.stack([radius * np.sin(turns), radius * (1 - np.cos(turns))], -1), next=("ring",))
    others = [
        car(name, radius * np.sin(s / radius), radius * (1 - np.cos(s / radius)), s / radius)
        for name, s in (("lead", 20), ("follower", -20))
    ]
    scene = Scene(Ego(), agents=tuple(others), lanes=(ring,))
    assert signal('gap(agent("lead"))', scene, drive(0)) == pytest.approx(15.5, abs=0.01)
    assert signal('gap(ego, of=agent("follower"))', scene, drive(0)) == pytest.approx(15.5, abs=0.01)
    assert signal("progress()", scene, circle(radius, 10))[-1] == pytest.approx(40, abs=0.01)
