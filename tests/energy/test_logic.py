import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from normlang.errors import InputError
from normlang.scene.scene import Ego, Light, Scene
from tests.energy.rig import FIRST, car, drive, lane, program, push, road, signal, tracked, verdict

LATE = tracked("late", [[2.0, 60, 0, 0, 0], [4.0, 60, 0, 0, 0]])
GONE = tracked("gone", [[-1.0, 10, 0, 0, 0], [0.3, 10, 0, 0, 0]])


def speeds(*values):
    plan = drive(rows=len(values))
    plan[:, 3] = torch.tensor(values, dtype=torch.float64)
    return plan


def test_energy_is_the_mean_squared_violation():
    found = verdict("always ego.speed <= 50 km/h", road(), drive())
    assert (found.holds, found.unit, found.time) == (False, "m/s", 0.1)
    assert (found.margin, found.energy) == pytest.approx((-1.111, 1.2346), abs=1e-3)
    assert verdict("always ego.speed <= 50 km/h weight 2", road(), drive()).energy == pytest.approx(2 * found.energy)


def test_smoothing_never_flips_a_verdict():
    holds, broken = (verdict("always ego.speed <= 10 m/s", road(), speeds(*[9.9] * 39, last)) for last in (9.9, 10.1))
    assert (holds.holds, holds.energy, holds.margin) == (True, 0, pytest.approx(0.1))
    assert (broken.holds, broken.time, broken.margin) == (False, 4.0, pytest.approx(-0.1))


@pytest.mark.parametrize(
    ("over", "within", "holds"), [(0.009, "", 1), (0.011, "", 0), (0.4, "within 0.5 m/s", 1), (0.001, "within 0", 0)]
)
def test_tolerance(over, within, holds):
    assert verdict(f"always ego.speed <= 10 m/s {within}", road(), speeds(10 + over)).holds == holds


def test_until_needs_p_only_before_q():
    assert verdict("ego.speed >= 2 m/s until ego.speed <= 2 m/s", road(), speeds(3, 3, 1)).margin == 1


@pytest.mark.parametrize(("dt", "end", "last"), [(0.1, 1, 1), (0.5, 1, 1), (0.1, 0.3, 0.3), (0.5, 1.4, 1), (0.5, 9, 4)])
def test_windows_are_in_seconds_inclusive_rounded_inwards_and_cut(dt, end, last):
    plan = drive(dt=dt, rows=round(4 / dt))
    assert verdict(f"always[0 s, {end} s] time <= 0", road(), plan, dt).margin == pytest.approx(-last)


@pytest.mark.parametrize(
    "window", ["always[5 s, 6 s]", "eventually[0.12 s, 0.18 s]", "always[0 s, 0.05 s]", "once[1 s, 2 s]"]
)
def test_an_outermost_window_with_no_sample_is_an_error(window):
    with pytest.raises(InputError, match=r"rule 'it'.*holds no sample"):
        program(f"{window} ego.speed > 0", road())


@pytest.mark.parametrize(
    ("formula", "holds"),
    [("ego.speed >= 15 m/s", True), ("ego.speed > 15 m/s", False), ("not ego.speed > 15 m/s", True)],
)
def test_given_respects_strictness_at_a_tie(formula, holds):
    assert verdict(f"always given({formula})", road(), drive()).holds == holds


def test_a_step_broken_only_by_a_flag_adds_one_and_no_gradient():
    energy, gradient = push("always given(ego.speed <= 10 m/s)", road(), speeds(9, 11, 12, 9))
    assert (energy, gradient.abs().max()) == (0.5, 0)


def test_guidance_cannot_push_on_a_given_condition():
    gradient = push("always given(ego.x >= 30 m) implies ego.speed <= 0", road(), drive())[1]
    assert not gradient[:, 0].any()
    assert gradient[:, 3].count_nonzero() == 21


def test_every_broken_step_agent_and_conjunct_pushes():
    scene = road(car("a", 0, 3, speed=15), car("b", 0, -3.5, speed=15))
    body = "always (ego.speed <= 14 m/s and (forall a in agents: clearance(a) >= 2 m))"
    assert push(body, scene, drive())[0] == pytest.approx(1 + 1 + 0.25)
    assert push("not eventually exists a in agents: clearance(a) < 2 m", scene, drive())[0] == pytest.approx(1.25)


def test_every_step_after_the_best_moment_pushes():
    gradient = push("eventually[0 s, 3 s] always ego.y >= 1 m", road(), drive())[1]
    assert gradient[:, 1].nonzero()[:, 0].tolist() == list(range(29, 40))


def test_the_unit_time_and_agent_are_those_of_the_deciding_comparison():
    scene, either = road(car("near", 100, 5), car("far", 200)), "always ego.speed <= {} m/s or ego.y >= 2 m"
    assert [verdict(either.format(limit), scene, drive()).unit for limit in (14, 10)] == ["m/s", "m"]
    found = verdict("eventually[0 s, 3 s] exists a in agents: ego.speed > 0 and gap(a) <= 0", scene, drive())
    assert (found.margin, found.unit, found.time, found.against) == (pytest.approx(-50.5), "m", 3.0, "near")


@pytest.mark.parametrize(
    ("body", "margin"),
    [
        ("always forall a in agents: gap(a) >= 0", -4.5),
        ("forall a in agents: always gap(a) >= 0", -4.5),
        ("always[0 s, 1 s] forall a in agents: gap(a) >= 0", 1.0),
        ("always[1 s, 1.5 s] forall a in agents: ego.speed <= 0", math.inf),
        ("eventually[1 s, 1.5 s] exists a in agents: true", -math.inf),
        ('always[0 s, 1 s] ego.speed <= 14 m/s and gap(agent("late")) <= 0', -1.0),
        ('always[0 s, 1 s] ego.speed <= 14 m/s or gap(agent("late")) <= 0', math.inf),
        ('eventually[0 s, 1 s] not gap(agent("late")) <= 0', -math.inf),
        ('always mean(gap(agent("late"))) <= 0', -10.5),
        ("always[3 s, 4 s] forall a in agents: once gap(a) >= 30 m", -4.5),
        ("always (count a in agents: true) <= 0", -1.0),
    ],
)
def test_an_agent_counts_only_while_it_is_present(body, margin):
    assert verdict(body, road(LATE, GONE), drive()).margin == pytest.approx(margin)


def test_past_operators_see_the_present_and_recorded_history():
    history = np.array([[-2.0, -20, 0, 0, 3], [-1.0, -12, 0, 0, 20]])
    scene = road(ego=Ego(speed=15, history=history))
    assert verdict("historically ego.speed >= 0", scene, drive()).margin == 3
    assert verdict("historically[0 s, 1 s] ego.speed >= 0", scene, drive()).margin == 15
    assert verdict("always historically ego.speed >= 0", road(GONE, speed=2), drive()).margin == 2


def test_nothing_to_judge_is_vacuous_but_a_true_flag_is_not():
    light = Light("light", np.array([[40.0, -2], [40, 2]]), ())
    unlimited = road(lanes=(lane(),), lights=(light,))
    for body in ("always ego.speed <= lane.speed_limit", "always forall a in agents: gap(a) >= 0"):
        found = verdict(body, unlimited, drive())
        assert (found.holds, found.vacuous, found.margin, found.time) == (True, True, math.inf, None)
    assert not verdict("always forall l in lights: not red(l)", unlimited, drive()).vacuous


@pytest.mark.parametrize(
    "number",
    [
        "ego.speed * lane.speed_limit / 1 m/s",
        "(ego.speed - lane.speed_limit)^2 / 1 m/s",
        "lane.speed_limit - (lane.speed_limit + ego.speed)",
        "hypot(ego.speed, lane.speed_limit)",
        "sqrt(ego.speed * lane.speed_limit)",
        "1 s * rate(lane.speed_limit + ego.speed)",
        "savgol(lane.speed_limit + ego.speed, 0.5 s, 2)",
        "sin(lane.speed_limit / ego.speed) * 1 m/s",
        "1 m^2/s^2 / ego.speed",
        "(ego.speed * 1 m/s)^0.5",
    ],
)
def test_infinite_values_never_make_nan(number):
    energy, gradient = push(f"always min({number}, ego.speed) >= 20 m/s", road(lanes=(lane(),)), drive(5, -2))
    assert math.isfinite(energy)
    assert gradient.isfinite().all()


@pytest.mark.parametrize("body", ["always ego.speed / ego.speed >= 0", "always given(ego.speed / ego.speed >= 0)"])
def test_a_nan_is_an_error_that_names_the_rule_and_the_step(body):
    with pytest.raises(InputError, match=r"rule 'it'.* step 3 "):
        push(body, road(), speeds(2, 1, 0, 0))


def test_a_nan_in_the_plan_is_an_error_but_an_excused_one_is_not():
    with pytest.raises(InputError, match=r"rule 'it'.* step 2 "):
        verdict("always ego.speed >= 0", road(), speeds(1, math.nan, 1))
    energy, gradient = push("always given(ego.speed > 0) implies ego.speed / ego.speed >= 2", road(), speeds(1, 0))
    assert (energy, gradient.isfinite().all()) == (0.5, True)


@pytest.mark.parametrize(
    "body",
    ["brake_to(target)", "keep_lane()", "stay_on_road()", "obey_speed_limit()", 'always gap(agent("lead")) >= 0'],
)
def test_what_a_scene_lacks_is_an_error_that_names_the_rule_and_the_scene(body):
    with pytest.raises(InputError, match=r"rule 'it' needs .* scene 'bare'"):
        program(body, Scene(Ego(), name="bare"))


def test_a_missing_neighbour_is_an_error():
    with pytest.raises(InputError, match="a lane to the left"):
        program("always offset(left_lane) >= 0", road())


def test_a_trace_shows_each_part_for_the_deciding_agent():
    scene = replace(road(car("aside", 20, 5), LATE))
    trace = program("always forall a in agents: ahead(a) implies gap(a) >= 10 m", scene).trace("it", drive())
    gap = next(row for row in trace.rows if row.text == "gap(a)")
    assert (trace.times[0], trace.times[-1], trace.rows[0].depth) == (0, 4, 0)
    assert (gap.against, gap.unit, gap.values[19], gap.values[20]) == ("late", "m", None, pytest.approx(25.5))
    assert next(row for row in trace.rows if row.text == "ahead(a)").kind == "flag"


def test_the_timeline_has_the_least_term_of_each_row():
    subject = program("always[1 s, 2 s] forall a in agents: clearance(a) >= 0", road(car("a", 100), car("b", 300)))
    timeline = subject.timeline(drive()[None, None], FIRST)[0, 0, 0]
    assert timeline[9:20].tolist() == pytest.approx((95.5 - drive()[9:20, 0]).tolist())
    assert timeline[:9].isinf().all() and timeline[20:].isinf().all()


def test_an_objective_is_always_finite():
    unlimited = road(lanes=(lane(),))
    found = verdict("keep_speed(lane.speed_limit)", unlimited, drive())
    assert (found.energy, found.vacuous) == (0, True)
    assert 1e9 < verdict("minimize mean(1 m / ego.speed)", unlimited, speeds(1, 0)).energy < math.inf


def test_a_mean_leaves_out_rows_with_no_speed_limit():
    lanes = lane(points=[(-50, 0), (30, 0)], speed_limit=12, next=("free",)), lane("free", [(30, 0), (300, 0)])
    energy, gradient = push("keep_speed(lane.speed_limit)", road(lanes=lanes), drive())
    assert (energy, gradient[:, 3].sum()) == pytest.approx((9, 6))


def test_a_quantifier_within_a_quantifier_finds_the_leader():
    scene = road(car("third", 150), car("behind", -20), car("leader", 90), car("aside", 70, 4), car("second", 120))
    leads = "ahead(a) and not (exists b in agents: ahead(b) and given(gap(b) < gap(a)))"
    found = verdict(f"always exists a in agents: {leads} and gap(a) >= 30 m", scene, drive())
    assert (found.margin, found.against, found.time) == (pytest.approx(-4.5), "leader", 4.0)
    assert signal(f"(count a in agents: {leads})", scene, drive()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("body", "terms"),
    [
        ("always[0 s, 0.2 s] abs(ego.speed - 3 m/s) <= 1 m/s", [-1, 0, 2, 3]),
        ("ego.speed >= 3 m/s until ego.speed >= 9 m/s", [-2, -1, -1]),
        ("eventually (ego.speed >= 9 m/s and time >= 1 s)", [-1, -0.7]),
    ],
)
def test_guidance_sees_both_sides_of_a_band_and_all_that_a_goal_needs(body, terms):
    margins = program(body, road(), rows=4).measure(speeds(1, 2, 8, 0)[None, None], FIRST).margins
    assert sorted(margins[margins.isfinite()].tolist()) == pytest.approx(terms)
