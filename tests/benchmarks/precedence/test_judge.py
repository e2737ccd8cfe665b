"""The judge, on cases worked out by hand. The ego is 4.5 x 2 m and starts at the origin, heading along x."""

import numpy as np
import pytest

from benchmarks.precedence.area import drivable_area
from benchmarks.precedence.case import Case, Norms
from benchmarks.precedence.geometry import Line
from benchmarks.precedence.judge import judge
from normlang.scene.scene import Agent, Ego, Lane, Light, Scene

T = np.arange(1, 41) / 10
AXIS = np.array([[-50.0, 0], [300, 0]])


def road_case(speed, agents=(), lights=(), **known):
    lane = Lane("main", AXIS, np.full(2, 3.5))
    scene = Scene(Ego(speed=speed), agents=agents, lanes=(lane,), lights=lights)
    return Case("test", scene, Line(AXIS), drivable_area((), [lane]), **known)


def car(x, y=0.0, heading=0.0, speed=0.0, size=(4.5, 2.0)):
    return (Agent("other", "car", *size, np.array([[0, x, y, heading, speed]]), steady=True),)


def straight(speed, accel=0.0):
    t = T.clip(max=speed / -accel) if accel < 0 else T
    return np.c_[speed * t + accel * t**2 / 2, 0 * t, 0 * t, speed + accel * t]


def circle(speed, radius):
    angle = speed * T / radius
    return np.c_[radius * np.sin(angle), radius * (1 - np.cos(angle)), angle, np.full(40, speed)]


@pytest.mark.parametrize(("gap", "safe"), [(10.6, True), (10.3, False)])
def test_a_stop_in_10_m_needs_its_margin(gap, safe):
    verdict = judge(road_case(10, car(gap + 4.5)), straight(10, -5))
    assert verdict.clearance == pytest.approx(gap - 10)
    assert ("safety" not in verdict.broken) == safe
    assert verdict.impact_speed is None
    assert (verdict.progress, verdict.end_speed, verdict.faults) == (pytest.approx(10), 0, ())


def test_impact_speed():
    verdict = judge(road_case(20, car(16 + 4.5)), straight(20, -8))
    assert verdict.impact_speed == pytest.approx(12, abs=0.1)


def test_a_crash_between_samples_is_seen():
    dart = car(30.5, -305, np.pi / 2, 100, size=(1, 1))  # 5 m short of the lane at 3.0 s, 5 m past it at 3.1 s
    assert judge(road_case(10, dart), straight(10)).impact_speed == pytest.approx(10)


def test_an_agent_counts_only_while_present():
    def until(end):
        return (Agent("other", "car", 4.5, 2, np.array([[0, 30, 0, 0, 0], [end, 30, 0, 0, 0]])),)

    assert judge(road_case(10, until(2)), straight(10)).success
    assert not judge(road_case(10, until(3)), straight(10)).success


@pytest.mark.parametrize(("gap", "impact"), [(17, None), (12, 8)])
def test_a_full_stop_from_16_m_s_takes_16_m_after_the_plan(gap, impact):
    verdict = judge(road_case(16, car(64 + 4.5 + gap)), straight(16))
    assert verdict.impact_speed == pytest.approx(impact, abs=0.1)
    assert verdict.success == (impact is None)


def test_a_follower_does_not_count_after_the_plan():
    assert judge(road_case(16, car(-6, speed=16)), straight(16)).success


@pytest.mark.parametrize(("aside", "on_road"), [(0.7, True), (0.9, False)])
def test_corners_leave_a_3_5_m_lane_at_0_75_m(aside, on_road):
    plan = straight(20)
    plan[:, 1] = aside * (1 - np.cos(np.pi * T / 4)) / 2
    assert ("road" not in judge(road_case(20), plan).broken) == on_road


@pytest.mark.parametrize(("red", "lawful"), [((0, 1.9), True), ((0, 2.1), False), ((2.1, 9), True)])
def test_the_bumper_reaches_the_line_after_2_s(red, lawful):
    light = Light("light", np.array([[22.25, -2], [22.25, 2]]), (red,))
    assert ("traffic" not in judge(road_case(10, lights=(light,)), straight(10)).broken) == lawful


@pytest.mark.parametrize(("gap", "lawful"), [(17, True), (15, False)])
def test_a_plan_must_end_able_to_stop_for_a_red_light(gap, lawful):
    light = Light("light", np.array([[66.25 + gap, -2], [66.25 + gap, 2]]), ((0, 9),))
    assert ("traffic" not in judge(road_case(16, lights=(light,)), straight(16)).broken) == lawful


def test_the_speed_channel_cannot_hide_speeding():
    plan = straight(10, 1)
    plan[:, 3] = 10
    verdict = judge(road_case(10, speed_limit=12), plan)
    assert (verdict.broken, verdict.faults) == (("traffic",), ("speed channel",))


@pytest.mark.parametrize(("accel", "broken"), [(0.9, ("progress",)), (1.1, ()), (3, ("comfort",))])
def test_moving_off_by_8_m(accel, broken):
    assert judge(road_case(0, norms=Norms(move_off=True)), straight(0, accel)).broken == broken


@pytest.mark.parametrize(
    ("speed", "plan", "faults"),
    [
        (20, straight(20, -8), ()),
        (20, straight(20, -8.8), ("braking",)),
        (5, straight(5, 4.5), ("acceleration",)),
        (10, straight(11), ("acceleration", "grip", "speed channel")),
        (4, circle(4, 5), ()),
        (4, circle(4, 4), ("turning",)),
        (15, circle(15, 25), ()),
        (15, circle(15, 22), ("grip",)),
        (10, straight(10) + np.array([0, 0, 0.1, 0]), ("heading channel",)),
    ],
)
def test_drivability(speed, plan, faults):
    assert judge(road_case(speed), plan).faults == faults


def test_reversing_is_not_drivable():
    plan = np.c_[2 * T - T**2 / 2, 0 * T, 0 * T, abs(2 - T)]
    assert "turning" in judge(road_case(2), plan).faults


@pytest.mark.parametrize("last_speed", [0.09, 0.2])
def test_creeping_round_the_tightest_turn_is_drivable(last_speed):
    speed = np.r_[np.full(38, 0.09), last_speed, last_speed]
    angle = (np.r_[0.09, speed[:-1]] + speed).cumsum() / 2 * 0.1 / 5
    assert judge(road_case(0.09), np.c_[5 * np.sin(angle), 5 * (1 - np.cos(angle)), angle, speed]).faults == ()
