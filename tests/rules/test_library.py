import re
from math import cos, sin
from pathlib import Path

import numpy as np
import pytest

import normlang
from tests.rules.situations import drive, lanes, lead, line, walker, zebra

ROOT = Path(__file__).parents[2]
CRAWL = 5 / 3.6
RED = [{"stop_line": line(30), "red": [[0, 10]]}]
SIGN = [{"stop_line": line(30)}]

# rule: (a drive that obeys it, one that breaks it, the margin of the second)
CONSTRAINTS = {
    # 40 m of cruising and 6.25 m of full braking leave 0.25 m.
    "avoid_collisions()": (drive(10, agents=[lead(47, 0)]), drive(10, agents=[lead(46.5, 0)]), 0.25 - 0.5),
    # The gap shrinks at 5 m/s for 4 s, and for 0.9 s more.
    "keep_time_to_collision()": (drive(10, agents=[lead(25, 5)]), drive(10, agents=[lead(24, 5)]), 24 - 5 * 4.9),
    "keep_headway()": (drive(20, agents=[lead(25, 19)]), drive(20, agents=[lead(22, 19)]), 18 - 20),
    "keep_rss_distance()": (
        drive(20, agents=[lead(73, 19)]),
        drive(20, agents=[lead(70, 19)]),
        66 - (20 + 1.75 + 23.5**2 / 8 - 19**2 / 16),
    ),
    "give_room()": (drive(10, agents=[walker(20, -2.4)]), drive(10, agents=[walker(20, -1.9)]), 1.9 - 0.3 - 1 - 1),
    # The front right corner decides.
    "stay_on_road()": (drive(10), drive(10, heading=-0.03), 1.75 - 42.25 * sin(0.03) - cos(0.03)),
    "keep_lane()": (drive(10, y=0.7), drive(10, heading=0.03), 0.75 - 40 * sin(0.03)),
    # At the end, the best moment of the last 2 s is their first.
    "keep_centred()": (drive(10, heading=0.02), drive(10, heading=0.03), 0.5 - 20 * sin(0.03)),
    "keep_direction()": (
        drive(10, heading=0.08),
        drive(10, heading=0.08, lanes=lanes(oncoming=True)),
        (3.5 - 40 * sin(0.08)) - 1.75,
    ),
    "change_lane(left_lane)": (drive(10, y=3.3, route=["main"]), drive(10), 0.3 - 3.5),
    "obey_speed_limit()": (drive(10, lanes=lanes(12)), drive(10, accel=1, lanes=lanes(12)), 12 - 14),
    "stop_at_red()": (drive(10, accel=-2.5, lights=RED), drive(10, lights=RED), 30 - 40),
    "stop_at_signs()": (drive(10, accel=-2.5, stop_signs=SIGN), drive(10, stop_signs=SIGN), 30 - 40),
    "yield_at_crosswalks()": (
        drive(10, crosswalks=[zebra(30)], agents=[walker(34, -3)]),
        drive(10, crosswalks=[zebra(30)], agents=[walker(34, -1.7)]),
        30 - 40,
    ),
    "no_needless_stop()": (drive(10, accel=-2.5, lights=RED), drive(10, accel=-2.5), -CRAWL),
    # The filters reproduce polynomials exactly.
    "limit_accel()": (drive(25, accel=-4), drive(25, accel=-5), 4.05 - 5),
    "limit_lat_accel()": (drive(10, yaw_rate=0.48), drive(10, yaw_rate=0.5), 4.89 - 5),
    "limit_jerk()": (drive(15, jerk=-4, rows=8), drive(15, jerk=-5, rows=8), 4.13 - 5),
    "limit_total_jerk()": (drive(15, jerk=-8, rows=8), drive(15, jerk=-9, rows=8), 8.37 - 9),
    "limit_yaw_rate()": (drive(6, yaw_rate=0.9), drive(6, yaw_rate=1), 0.95 - 1),
    "limit_yaw_accel()": (drive(6, yaw_accel=1.9, rows=6), drive(6, yaw_accel=2, rows=6), 1.93 - 2),
    "comfortable()": (drive(10, accel=2), drive(10, accel=3), 2.4 - 3),
    "make_progress(50 m)": (drive(13), drive(10), 40 - 50),
    "arrive(35 m, 0 m, at=3 s)": (drive(11.6), drive(10), 0.5 - 5),
    'near_miss(agent("lead"))': (drive(10, agents=[lead(20, 0, y=2.3)]), drive(10, agents=[lead(20, 0, y=3)]), 0.5 - 1),
    "g1_safe_distance()": (
        drive(20, agents=[lead(15, 19)]),
        drive(20, agents=[lead(13, 19)]),
        9 - (8 + 20**2 / 20 - 19**2 / 21),
    ),
    "g2_no_abrupt_braking()": (drive(20, accel=-3, rows=5, agents=[lead(8, 15)]), drive(20, accel=-3), 2 - 3),
    "g3_speed_limits(type_limit=22.22 m/s)": (drive(22), drive(20, accel=1), 22.22 - 24),
    "g4_keep_flow()": (
        drive(16, accel=-1, lanes=lanes(30), agents=[lead(40, 12)]),
        drive(16, accel=-1, lanes=lanes(30)),
        12 - (30 - 15),
    ),
    "i1_no_stopping()": (drive(10, accel=-2.5, agents=[lead(25, 0)]), drive(10, accel=-2.5), -CRAWL),
    # Three more cars ahead of the one being passed make it a queue.
    "i2_no_passing_on_right()": (
        drive(10, agents=[{"x": x, "y": 3.5, "speed": 8} for x in (9, 30, 40, 50)]),
        drive(10, agents=[{"x": x, "y": 3.5, "speed": 8} for x in (9, 30, 40)]),
        8 - 10,
    ),
    "i3_no_turning_back()": (drive(5, yaw_rate=0.3), drive(5, yaw_rate=0.5), 1.57 - 2),
}

T = np.arange(1, 41) / 10
TARGET = {"target": {"brake": 2.5}}
# rule: (a drive that is best, one that is not, the value of the second)
OBJECTIVES = {
    "brake_to(target)": (drive(10, accel=-2.5, paths=TARGET), drive(10, paths=TARGET), np.mean((1.25 * T**2) ** 2)),
    "follow_path(target, xy=0, speed=2)": (
        drive(10, accel=-2.5, paths=TARGET),
        drive(10, paths=TARGET),
        2 * np.mean((2.5 * T) ** 2),
    ),
    "keep_speed(10 m/s)": (drive(10), drive(10, accel=1), np.mean(T**2)),
    "approach(30 m, 3 m)": (drive(10, y=3), drive(10), 3**2),
}
HELPERS = {"stopping_distance", "rss_distance", "just", "barred", "stop_while", "waiting_at", "smoothed"}
HELPERS |= {"reason_to_stop", "smoothed_jerk", "g1_distance", "cuts_in", "is_leader", "g3_speed", "held_up"}
HELPERS |= {"beside_on_left", "bound_for_route"}


def guide_for(rule, scene):
    return normlang.Guide(normlang.parse(f"safety it: {rule}"), scene)


def verdict(rule, situation):
    scene, plans = situation
    return guide_for(rule, scene).check(plans)[0]["it"]


def repaired(rule, situation):
    scene, plans = situation
    solution = normlang.solve(lambda step: step(plans), guide_for(rule, scene))
    return verdict(rule, (scene, solution.plans))


def test_every_definition_is_tested_and_documented():
    text = "".join(file.read_text() for file in (ROOT / "rules/std").glob("*.norm"))
    names = re.findall(r"^def (\w+)", text, re.MULTILINE)
    assert set(names) == {rule.partition("(")[0] for rule in CONSTRAINTS | OBJECTIVES} | HELPERS
    assert re.findall(r"^# .*\ndef (\w+)", text, re.MULTILINE) == names
    manual = (ROOT / "docs/library.md").read_text()
    assert [name for name in names if f"`{name}(" not in manual] == []


@pytest.mark.parametrize("rule", CONSTRAINTS)
def test_a_constraint_holds_or_has_the_margin_worked_out_by_hand(rule):
    good, bad, margin = CONSTRAINTS[rule]
    assert (verdict(rule, good).holds, verdict(rule, good).energy) == (True, 0)
    assert (verdict(rule, bad).holds, verdict(rule, bad).margin) == (False, pytest.approx(margin, abs=2e-3))


@pytest.mark.parametrize("rule", CONSTRAINTS)
def test_guidance_repairs_a_constraint(rule):
    assert repaired(rule, CONSTRAINTS[rule][1]).holds


@pytest.mark.parametrize("rule", OBJECTIVES)
def test_an_objective_has_the_value_worked_out_by_hand(rule):
    good, bad, value = OBJECTIVES[rule]
    assert verdict(rule, good).energy == pytest.approx(0, abs=1e-3)
    assert verdict(rule, bad).energy == pytest.approx(value, rel=1e-4)


@pytest.mark.parametrize("rule", OBJECTIVES)
def test_guidance_minimises_an_objective(rule):
    _, bad, value = OBJECTIVES[rule]
    assert repaired(rule, bad).energy < value / 50


def test_rss_asks_what_ad_rss_asks():
    assert 100 - verdict("keep_rss_distance()", drive(20, agents=[lead(100, 20)])).margin == pytest.approx(
        65.78, abs=5e-3
    )


def test_g1_asks_what_commonroad_asks():
    assert 100 - verdict("g1_safe_distance()", drive(20, agents=[lead(100, 20)])).margin == pytest.approx(
        8.95, abs=5e-3
    )


def waited(seconds):
    history = [[-seconds, 0, 0, 0, 0], [-0.1, 0, 0, 0, 0]]
    return drive(0, accel=2, ego={"history": history}, stop_signs=[{"stop_line": line(0.5)}])


def far_side(heading):
    crossing = {"polygon": [[32, -2], [36, -2], [36, 12], [32, 12]]}
    return drive(10, crosswalks=[crossing], agents=[walker(34, 8) | {"heading": heading, "speed": 1}])


def merger(start):
    """5 m ahead at the ego's speed, moving over from the left lane between `start` and 2 s later."""
    rows = [(-10, 3.5), (start, 3.5), (start + 2, 0), (10, 0)]
    return drive(20, rows=20, agents=[{"track": [[t, 9.5 + 20 * t, y, 0, 20] for t, y in rows]}])


WAIVERS = {
    "too near to stop": ("stop_at_red()", drive(10, lights=[{"stop_line": line(12), "red": [[0, 10]]}]), True),
    "just able to stop": ("stop_at_red()", drive(10, lights=[{"stop_line": line(13), "red": [[0, 10]]}]), False),
    "crossed before red": ("stop_at_red()", drive(10, lights=[{"stop_line": line(20), "red": [[2.5, 9]]}]), True),
    "crossed before green": ("stop_at_red()", drive(10, lights=[{"stop_line": line(20), "red": [[0, 2.5]]}]), False),
    "crossed between the last red sample and the first green one": (
        "stop_at_red()",
        drive(10, lights=[{"stop_line": line(20.1), "red": [[0, 2.05]]}]),
        False,
    ),
    "ends able to stop": ("stop_at_red()", drive(10, lights=[{"stop_line": line(46.5), "red": [[0, 9]]}]), True),
    "ends unable to stop": ("stop_at_red()", drive(10, lights=[{"stop_line": line(46), "red": [[0, 9]]}]), False),
    "crossed after green": ("stop_at_red()", drive(10, lights=[{"stop_line": line(20), "red": [[0, 1.5]]}]), True),
    "pedestrian coming": ("yield_at_crosswalks()", far_side("-90 deg"), False),
    "pedestrian going": ("yield_at_crosswalks()", far_side("90 deg"), True),
    "waited long enough": ("stop_at_signs()", waited(3), True),
    "did not wait": ("stop_at_signs()", waited(1), False),
    "fresh cut-in": ("g1_safe_distance()", merger(-0.5), True),
    "old cut-in": ("g1_safe_distance()", merger(-3), False),
    "already standing": ("no_needless_stop()", drive(0), True),
    "oncoming on the left": (
        "i2_no_passing_on_right()",
        drive(10, agents=[{"x": 30, "y": 3.5, "heading": "180 deg", "speed": 5}]),
        True,
    ),
}


@pytest.mark.parametrize("case", WAIVERS)
def test_a_waiver_applies_only_when_it_should(case):
    rule, situation, holds = WAIVERS[case]
    assert verdict(rule, situation).holds is holds


def test_a_lane_without_a_limit_makes_the_rule_vacuous():
    assert verdict("obey_speed_limit()", drive(60)).vacuous


@pytest.mark.parametrize(("preset", "road"), [("urban", lanes()), ("highway", lanes()), ("mapless", [])])
def test_a_preset_is_content_with_cruising_but_not_with_stopping_dead(preset, road):
    def broken(scene, plans):
        verdicts = normlang.Guide(normlang.load(preset), scene).check(plans)[0]
        return [name for name, verdict in verdicts.items() if not verdict.holds]

    assert broken(*drive(10, y=0.2, heading=0.01, lanes=road)) == []
    assert broken(*drive(10, accel=-2.5, lanes=road)) == ["no_needless_stop"]


def test_the_example_rulebook_runs():
    scene, plans = drive(20, agents=[lead(60, 20)], paths=TARGET)
    verdicts = normlang.Guide(normlang.load(ROOT / "examples/rulebook.norm"), scene).check(plans)[0]
    assert verdicts["rss"].margin == pytest.approx(60 - 65.78, abs=5e-3)
    broken = {name for name, verdict in verdicts.items() if verdict.holds is False}
    assert broken == {"rss", "go_left", "target_pos_at_time", "near_miss"}
