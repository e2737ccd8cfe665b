import math

import numpy as np
import pytest
import shapely
import torch
from scipy.signal import savgol_filter

from normlang.scene.scene import Crosswalk, Ego, Light, Scene, StopSign
from tests.energy.rig import arc, car, circle, drive, lane, push, road, signal, tracked, verdict

CRASH = "avoid_collisions(0 m)"
BRAKING = "forall a in agents: braking_clearance(a) >= 0"


@pytest.mark.parametrize("heading", [0, 1, 3.1, -2])
def test_a_circle_has_lateral_acceleration_only_however_the_scene_is_turned(heading):
    scene, plan = Scene(Ego(heading=heading, speed=10)), circle(rows=200)
    plan[:, 2] = (plan[:, 2] + math.pi) % math.tau - math.pi
    assert signal("ego.accel", scene, plan) == pytest.approx(0)
    assert signal("ego.lat_accel", scene, plan) == pytest.approx(2)
    assert signal("savgol(ego.heading, 0.5 s, 2, deriv=1)", scene, plan)[1:] == pytest.approx(0.2)


@pytest.mark.parametrize("dt", [0.1, 0.5])
def test_acceleration_does_not_depend_on_the_time_step(dt):
    assert signal("ego.accel", road(), drive(accel=2, dt=dt), dt) == pytest.approx(2)


def test_the_first_jerk_starts_from_what_is_known_of_the_ego():
    braking = np.array([[-1.0, -15.5, 0, 0, 16]])
    egos = Ego(speed=15), Ego(speed=15, accel=0.5), Ego(speed=15, history=braking)
    assert [signal("ego.jerk", Scene(ego), drive(accel=2))[1] for ego in egos] == pytest.approx([0, 15, 30], abs=1e-9)


def test_an_agent_has_no_jolt_when_it_appears():
    scene = road(tracked("a", [[1.0, 50, 0, 0, 5], [3.0, 64, 0, 0, 9]]))
    assert signal('agent("a").jerk', scene, drive())[10:31] == pytest.approx(0, abs=1e-9)


def test_headings_compare_the_short_way():
    scene = Scene(Ego(heading=3.13), paths={"target": np.array([[0, 0, 0, -3.13, 0.0]])})
    energy = verdict("brake_to(target) weight xy=0 heading=1", scene, drive(0)).energy
    assert energy**0.5 == pytest.approx(0.023, abs=5e-4)


@pytest.mark.parametrize(("step", "jerk"), [(20, 4.02), (36, 9.89)])
def test_filtered_jerk_is_nuplans(step, jerk):
    accel = np.where(np.arange(40) >= step, 4.0, 0.0)
    plan = drive()
    plan[:, 3] += torch.tensor(accel.cumsum() * 0.1)
    found = signal("savgol(savgol(ego.accel, 0.8 s, 2), 1.5 s, 2, deriv=1)", road(), plan)[1:]
    assert found == pytest.approx(savgol_filter(savgol_filter(accel, 8, 2), 15, 2, deriv=1, delta=0.1), abs=1e-8)
    assert np.abs(found).max() == pytest.approx(jerk, abs=0.01)


def test_filtered_comfort_survives_a_centimetre_of_noise():
    """Speed comes from the noisy positions here, as it does in a recording that has none."""
    x = 1.5 * np.arange(-5, 46) + np.random.default_rng(0).normal(0, 0.01, 51)
    speed, plan = np.gradient(x, 0.1), drive()
    plan[:, 0], plan[:, 3] = torch.tensor(x[6:46]), torch.tensor(speed[6:46])
    assert verdict("comfortable()", road(speed=speed[5]), plan).holds
    assert not verdict("always abs(ego.jerk) <= 8.37 m/s^3", road(speed=speed[5]), plan).holds


def test_gap_and_distance_run_along_the_route():
    def on_arc(station, radius=50.0):
        return radius * math.sin(station / 50), 50 - radius * math.cos(station / 50)

    sign = StopSign("sign", np.array([on_arc(60, 48), on_arc(60, 52)]))
    scene = Scene(Ego(speed=10), agents=(car("a", *on_arc(70), 1.4),), lanes=(lane(points=arc()),), stop_signs=(sign,))
    assert signal('gap(agent("a"))', scene, circle()) == pytest.approx(65.5 - np.arange(41), abs=0.01)
    assert verdict("always forall l in stop_signs: distance_to(l) >= 0", scene, circle()).margin == pytest.approx(
        17.75, abs=0.01
    )


def test_without_lanes_the_route_is_straight_ahead():
    light = Light("light", np.array([[-2.0, 30], [2, 30]]), ((0, 1),))
    scene = Scene(Ego(heading=math.pi / 2), agents=(car("a", 0, 7, math.pi / 2), car("b", 5, 3)), lights=(light,))
    assert verdict("always forall a in agents: ahead(a) implies gap(a) >= 0", scene, drive(0)).margin == pytest.approx(
        2.5
    )
    found = verdict("always forall l in lights: red(l) implies distance_to(l) >= 0", scene, drive(10))
    assert (found.margin, found.time, found.against) == (pytest.approx(17.75), 1.0, "light")


def test_rss_distance():
    scene = road(car("lead", 104.5, speed=20), speed=20)
    assert 100 - verdict("keep_rss_distance()", scene, drive(20)).margin == pytest.approx(65.78, abs=0.005)


def test_the_present_lane_is_the_one_that_holds_the_ego_and_then_the_one_that_runs_its_way():
    lanes = lane(speed_limit=10), lane("oncoming", [(300, 3.5), (-50, 3.5)], speed_limit=20)
    scene = road(lanes=(*lanes, lane("across", [(30, -50), (30, 50)], speed_limit=5)))
    assert signal("lane.speed_limit", scene, drive(y=1))[1:] == pytest.approx(10)
    assert signal("lane.speed_limit", scene, drive(y=2.5))[1:15] == pytest.approx(20)
    assert signal("cos(lane.heading)", scene, drive(y=2.5))[1:15] == pytest.approx(-1)


def test_overlaps():
    walk = Crosswalk("walk", np.array([[20.0, -5], [24, -5], [24, 5], [20, 5]]))
    scene = road(car("a", 22, -6, math.pi / 2, 1, "pedestrian", (0.5, 0.5)), crosswalks=(walk,))
    assert verdict("always forall c in crosswalks: not overlaps(ego, c)", scene, drive()).time == 1.2
    assert verdict('always forall c in crosswalks: not overlaps(agent("a"), c)', scene, drive()).time == 0.8
    assert verdict('always not overlaps(agent("a"), route)', scene, drive(rows=50)).time in (4.0, 4.1)


def test_road_margin_is_shapelys_for_the_worst_corner():
    outline = np.array([[-10, -3], [20, -6], [45, 5], [30, 25], [15, 6], [-10, 4]], dtype=float)
    area, plan = shapely.Polygon(outline), circle(30, 15).numpy()
    corners = (plan[:, :1] + 1j * plan[:, 1:2]) + np.exp(1j * plan[:, 2:3]) * [
        2.25 + 1j,
        2.25 - 1j,
        -2.25 + 1j,
        -2.25 - 1j,
    ]
    points = shapely.points(corners.real, corners.imag)
    expected = (shapely.distance(area.boundary, points) * (2 * shapely.contains(area, points) - 1)).min(1)
    assert signal("road_margin", Scene(Ego(), road=(outline,)), circle(30, 15))[1:] == pytest.approx(expected)


def test_a_car_far_off_the_road_is_worse_than_one_half_off_and_is_led_back():
    (half, _), (far, gradient) = (push("stay_on_road()", road(), drive(y=y)) for y in (1.75, 12.75))
    assert far > half > 0
    assert (gradient[:, 1] > 0).all()


@pytest.mark.parametrize("speed", [15, 0.4])
def test_an_overlap_with_the_lead_brakes(speed):
    energy, gradient = push("avoid_collisions()", road(car("lead", 4, speed=speed), speed=speed), drive(speed))
    assert energy > 0
    assert (gradient[:, 0] >= 0).all() and gradient[:, 0].sum() > 1
    assert not gradient[:, 1].any()


@pytest.mark.parametrize("dt", [0.1, 0.5])
def test_a_crash_between_samples_is_caught(dt):
    walker = car("walker", 31.5 if dt == 0.1 else 37, kind="pedestrian", size=(0.4, 0.4))
    scene, plan = road(walker, ego=Ego(speed=30, length=2)), drive(30, dt=dt, rows=round(4 / dt))
    assert verdict("always forall a in agents: clearance(a) >= 0", scene, plan, dt).holds
    found = verdict(CRASH, scene, plan, dt)
    assert (found.margin, found.against, found.time) == (pytest.approx(-1.2), "walker", pytest.approx(1 + dt))


def test_a_plan_may_not_end_just_short_of_a_crash():
    found = verdict(CRASH, road(car("wall", 78)), drive())
    assert (found.margin, found.time) == (pytest.approx(78 - 4.5 - 60 - 15**2 / 16), 4.0)


def test_braking_follows_the_bend():
    outside, onward = circle(rows=40)[-1], circle(rows=52)[-1]
    tangent = outside[:2] + 28 * torch.stack([outside[2].cos(), outside[2].sin()])
    plan, bend = circle(speed=20, rows=20), {"lanes": (lane(points=arc()),), "speed": 20}
    assert verdict(BRAKING, road(car("beside", *tangent.tolist(), 0.8), **bend), plan).margin > 2
    assert not verdict(BRAKING, road(car("on it", *onward[:3].tolist()), **bend), plan).holds


def test_a_plan_cannot_dodge_the_braking_by_ending_at_a_slight_angle():
    scene, plan = road(car("wall", 78)), drive()
    plan[-1, 2] = 0.3
    assert not verdict(BRAKING, scene, plan).holds
    plan[-1, 2] = 1.2
    assert verdict(BRAKING, scene, plan).holds


def test_braking_lets_tracks_carry_on_and_does_not_blame_the_ego_for_a_follower():
    slow = tracked("slow", [[0, 62, 0, 0, 3], [4, 74, 0, 0, 3]])
    assert verdict(BRAKING, road(slow), drive()).margin == pytest.approx(9.5 - 12**2 / 16, abs=0.07)
    assert verdict(CRASH, road(car("follower", -7, speed=15)), drive()).margin == pytest.approx(2.5)
    assert verdict(BRAKING, road(tracked("gone", [[0, 70, 0, 0, 0], [2, 70, 0, 0, 0]])), drive()).vacuous


def test_positions_stay_exact_at_utm_coordinates():
    scene = Scene(Ego(500_000.25, 4_000_000.125, math.pi / 2, 15))
    assert signal("ego.y", scene, drive()) - 4_000_000.125 == pytest.approx(1.5 * np.arange(41), abs=1e-8)
