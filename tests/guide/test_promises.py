"""The compositor's promises, on fixed scenes and on generated rule sets."""

import random
from itertools import combinations, product

import pytest
import torch

import normlang
from benchmarks.precedence import generated
from tests.guide.planners import TIMES, cruise, faults, holding, planner, road

RULES = "safety: avoid_collisions()\ntraffic: stay_on_road()\ncomfort: comfortable()"


def solved(text, *scenes, **options):
    return normlang.solve(planner(scenes, **options), normlang.Guide(normlang.parse(text), scenes))


def random_body(rng):
    start = rng.choice([0.5, 1, 2, 3])
    window = rng.choice(["always", f"always[{start} s, {start + 1} s]", f"eventually[{start} s, {start + 1} s]"])
    signal, unit, low, high = rng.choice(
        [
            ("ego.speed", "m/s", 4, 22),
            ("ego.accel", "m/s^2", -3, 2),
            ("ego.y", "m", -3, 3),
            ("ego.x", "m", 10, 50),
            ("ego.heading", "rad", -0.2, 0.2),
        ]
    )
    bound = f"{window} {signal} {rng.choice(['<=', '>='])} {rng.uniform(low, high):.2f} {unit}"
    return rng.choice([bound] * 5 + ["avoid_collisions()", "comfortable()", f"keep_speed({rng.randint(5, 20)} m/s)"])


def rule_file(bodies, weights):
    lines = [f"l{i} r{i}: {body} weight {weights[i]:g}" for i, body in enumerate(bodies)]
    return "\n".join([f"priority {' > '.join(f'l{i}' for i in range(10))}", *lines])


@pytest.mark.parametrize(
    ("seed", "depths"),
    [
        (0, (1, 2, 3)),
        (1, (1, 2, 3)),
        *(pytest.param(seed, (1, 2, 3, 4), marks=pytest.mark.slow) for seed in range(2, 8)),
        pytest.param(8, (1, 2, 3, 5, 10), marks=pytest.mark.slow),
    ],
)
def test_lower_levels_never_cost_a_higher_one(seed, depths):
    rng = random.Random(seed)
    bodies = [random_body(rng) for _ in range(max(depths))]
    weights = [10 ** rng.uniform(-6, 6) for _ in bodies]
    scenes = [road(rng.uniform(3, 20), gap=rng.uniform(30, 60)) for _ in range(3)]
    files = [solved(rule_file(bodies[:depth], weights), *scenes, steps=3) for depth in depths]
    compared = 0
    for (row, scene), (short, longer) in product(enumerate(scenes), combinations(files, 2)):
        assert faults(scene, longer.plans[row]) == []
        alone, now, last = short.verdicts[row], longer.verdicts[row], short.rules.rules[-1]
        if all(verdict.holds is not False for verdict in alone.values()):
            compared += 1
            assert holding(alone) <= holding(now)
            if last.objective:
                assert now[last.name].energy <= alone[last.name].energy * 1.01 + 0.010001 * last.weight
    assert compared


def test_what_only_the_shorter_files_run_finds_is_kept():
    """No gradient and no manoeuvre meets this flag. The sampler hits it by luck, unless a lower level disturbs it."""
    scene, top = road(15), "safety odd: given(always[3 s, 3 s] 1.2 m < ego.y < 1.21 m)"
    start = cruise(scene)
    lucky = normlang.Guide(normlang.parse("safety: minimize mean((ego.y - 1.205 m * (time / 3 s)^2)^2)"), scene).settle(
        start
    )

    def run(step):
        stepped = step(start)
        return lucky if stepped is not start and (stepped - start).abs().max() < 1e-3 else stepped

    for text in (top, f"{top}\ncomfort slow: always[3.5 s, 4 s] ego.speed <= 14 m/s"):
        guide = normlang.Guide(normlang.parse(text), scene)
        assert not guide.check(guide.settle(start))[0]["odd"].holds
        assert normlang.solve(run, guide).verdicts[0]["odd"].holds


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["step", "settle"])
def test_step_and_settle_break_no_level_for_a_lower_one(method, seed):
    rng = random.Random(100 + seed)
    bodies = ["always ego.speed <= 15.5 m/s", "always abs(ego.y) <= 0.5 m", "avoid_collisions()"]
    rng.shuffle(bodies)
    lower = ["keep_speed(30 m/s)", "eventually ego.y >= 3 m", "always[3 s, 4 s] ego.x >= 70 m", random_body(rng)]
    scene = road(15, gap=78)
    guide = normlang.Guide(normlang.parse(rule_file(bodies + rng.sample(lower, 2), [1e-6] * 3 + [1e6] * 2)), scene)
    plans = before = cruise(scene)
    for _ in range(3 if method == "step" else 1):
        plans = getattr(guide, method)(plans)
        assert holding(guide.check(plans)[0]) >= {"r0", "r1", "r2"}
    assert (plans - before).abs().max() > 0.01


@pytest.mark.parametrize(
    ("top", "next_"), [("ego.speed <= 10 m/s", "ego.speed >= 9.995 m/s"), ("ego.y <= 0 m", "ego.y >= 0 m")]
)
def test_settle_keeps_levels_that_only_just_hold(top, next_):
    text = f"""safety top: always {top} within 0
traffic next: always {next_} within 0
comfort slow: always[2 s, 4 s] ego.speed <= 5 m/s"""
    guide, plans = normlang.Guide(normlang.parse(text), road(10)), cruise(road(10))
    assert holding(guide.check(plans)[0]) == {"top", "next"}
    assert holding(guide.check(guide.settle(plans))[0]) >= {"top", "next"}


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_scale_of_a_level_changes_nothing(scale):
    text = "safety: avoid_collisions() weight {}\ncomfort: limit_accel() weight {}\ncomfort: limit_jerk() weight {}"
    scene = road(gap=22)
    plain = solved(text.format(1, 1, 3), scene, steps=4)
    assert torch.equal(solved(text.format(1 / scale, scale, 3 * scale), scene, steps=4).plans, plain.plans)


def test_a_close_obstacle_overrides_comfort_and_says_so():
    scene = road(15, gap=20)
    solution = solved(RULES, scene)
    plan, verdicts = solution.plans[0], solution.verdicts[0]
    assert faults(scene, plan) == []
    assert plan[:, 0].max() <= 19.51
    assert plan[:, 3].diff().min() * 10 <= -5.63
    assert holding(verdicts) == {"avoid_collisions", "stay_on_road"}
    assert verdicts["comfortable"].blocked_by == "avoid_collisions"
    assert any("avoid_collisions" in step.pushed[0] for step in solution.steps)


def test_the_record_says_who_overrode_whom():
    solution = solved("safety slow: always ego.speed <= 15.5 m/s\ncomfort fast: keep_speed(25 m/s)", road(15))
    assert {"fast": "slow"} in [step.overridden[0] for step in solution.steps]
    assert solution.steps[0].pushed == [()]  # pure noise is outside the window


def test_a_gentle_stop_is_comfortable_and_not_early():
    solution = solved(RULES, road(10, gap=19))
    assert holding(solution.verdicts[0]) == {"avoid_collisions", "stay_on_road", "comfortable"}
    assert 16.5 <= solution.plans[0, -1, 0] <= 18.51


def test_a_plan_that_obeys_is_left_alone():
    solution = solved(RULES, road(15, gap=150), samples=3)
    assert solution.origins == ["unguided"] * 3
    torch.testing.assert_close(solution.plans, solution.unguided, atol=0.01, rtol=0)


@pytest.mark.parametrize(("speed", "gap"), [(20, 15), (30, 5), (12, 6), (15, 1)])
def test_an_unavoidable_crash_is_reported_and_as_slow_as_it_can_be(speed, gap):
    wall = {"id": "wall", "kind": "static", "length": 1, "width": 60, "x": gap + 2.75, "y": 0, "heading": 0, "speed": 0}
    solution = solved(RULES, road(speed, agents=[wall]), steps=4)
    verdict, plan = solution.verdicts[0]["avoid_collisions"], solution.plans[0]
    assert (verdict.holds, verdict.blocked_by) == (False, "the vehicle's limits")
    before = TIMES * speed - 4 * TIMES**2 <= gap
    before &= before.cummin(0).values
    assert (plan[before, 3] <= speed - 8 * TIMES[before] + 0.02).all()
    assert plan[0, 3] == pytest.approx(speed - 0.8, abs=0.02)


@pytest.mark.parametrize(("seed", "index"), [(2027, 8), (2027, 67), (2028, 59), (2030, 27)])
def test_no_swerve_and_no_lower_level_eases_the_braking_for_a_crash(seed, index):
    crash = generated.case(seed, "unsolvable", index)
    plan = normlang.Guide(normlang.parse(crash.norms.text()), crash.scene).settle(cruise(crash.scene))[0]
    torch.testing.assert_close(plan[:, 3], (crash.scene.ego.speed - 8 * TIMES).clamp(min=0))


def test_a_speed_that_is_out_of_reach_is_approached_not_braked_for():
    solution = solved("safety: always[2 s, 4 s] ego.speed >= 40 m/s", road(10), steps=4)
    assert solution.plans[0, -1, 3] == pytest.approx(26, abs=0.1)


def test_a_car_that_will_be_hit_from_behind_runs_and_does_not_brake():
    chaser = {"id": "chaser", "kind": "truck", "length": 30, "width": 30, "x": -29, "y": 0, "heading": 0, "speed": 25}
    assert solved(RULES, road(10, agents=[chaser]), steps=4).plans[0, 4, 3] > 10.5


def test_rules_of_one_level_compromise_by_weight():
    text = """traffic fast: always[2 s, 4 s] ego.speed >= 18 m/s
traffic slow: always[2 s, 4 s] ego.speed <= 10 m/s weight 3"""
    solution = solved(text, road(15))
    assert solution.plans[0, 19:, 3].mean() == pytest.approx((18 + 3 * 10) / 4, abs=0.05)
    assert {verdict.blocked_by for verdict in solution.verdicts[0].values()} == {"its own level"}


def test_an_objective_can_be_what_blocks_a_rule():
    solution = solved("traffic go: keep_speed(10 m/s)\ncomfort gentle: always ego.accel <= 1 m/s^2", road(2))
    assert solution.verdicts[0]["gentle"].blocked_by == "go"


def test_the_blocker_is_the_rule_that_binds_not_merely_the_highest():
    text = """safety: avoid_collisions()
traffic halt: eventually[0 s, 3 s] ego.speed < 0.1 m/s
comfort gentle: always ego.accel >= -3 m/s^2
comfort: minimize mean(ego.jerk^2)"""
    solution = solved(text, road(13, gap=30))
    assert solution.verdicts[0]["gentle"].blocked_by == "halt"
    assert solution.plans[0, :, 1].abs().max() < 0.1  # a restart's swerve is given back


def test_the_presets_ease_a_speeding_car_down_to_the_limit():
    lane = {"id": "main", "centerline": [[-50, 0], [400, 0]], "width": 3.5, "speed_limit": "50 km/h"}
    solution = normlang.solve(planner([road()]), normlang.Guide(normlang.load("urban"), road(lanes=[lane])))
    speeds = solution.plans[0, :, 3]
    assert all(verdict.holds for verdict in solution.verdicts[0].values())
    assert 13 < speeds[5:].min() <= speeds[5:].max() < 13.9


def test_the_limits_are_above_every_rule():
    scene = road(ego={"x": 0, "y": 0, "heading": 0, "speed": 10, "limits": {"acceleration": 2}})
    solution = solved("safety fly: eventually ego.speed >= 40 m/s", scene)
    assert solution.plans[0, -1, 3] == pytest.approx(18, abs=0.05)
    assert solution.verdicts[0]["fly"].blocked_by == "the vehicle's limits"


def test_starting_inside_the_margin_is_no_reason_to_crash_later():
    car = {"kind": "car", "length": 4.5, "width": 2, "heading": 0, "speed": 0}
    scene = road(10, agents=[car | {"id": "beside", "x": 0, "y": 2.3}, car | {"id": "lead", "x": 30, "y": 0}])
    solution = solved(RULES, scene)
    assert solution.verdicts[0]["avoid_collisions"].margin > -0.3
    assert 20 < solution.plans[0, -1, 0] < 25.1
    assert solution.verdicts[0]["stay_on_road"].holds


@pytest.mark.parametrize("xy", [1, 1e-6, 1e6])
def test_brake_to_reaches_its_target(xy):
    solution = solved(f"safety: brake_to(target) weight xy={xy:g}", road(9), road(25))
    torch.testing.assert_close(solution.plans[:, -1, 0], torch.tensor([13.5, 76.0]).double(), atol=0.05, rtol=0)


def test_an_objective_gives_lower_levels_what_within_allows():
    solution = solved("traffic keep: keep_speed(15 m/s) within 1 m^2/s^2\ncomfort slow: keep_speed(5 m/s)", road(15))
    assert 0.8 < solution.verdicts[0]["keep"].energy <= 1.001


def test_samples_in_a_batch_share_nothing():
    scenes, rules = [road(15, gap=35), road(8, gap=12), road(20, gap=200)], normlang.parse(RULES)
    together = normlang.Guide(rules, scenes).settle(torch.cat([cruise(scene) for scene in scenes]))
    for scene, plan in zip(scenes, together, strict=True):
        torch.testing.assert_close(normlang.Guide(rules, scene).settle(cruise(scene))[0], plan, atol=0.02, rtol=0)
