import contextlib
import copy
import math

import pytest
import torch

import normlang
from normlang import Agents, Guide, InputError, Layout, parse
from tests.guide.planners import TIMES, cruise, faults, holding, road

STOP = parse("safety: avoid_collisions()\ncomfort: limit_accel()")
LIMIT = parse("let top = 50 km/h\ntraffic limit: always ego.speed <= top")


def test_energy_and_verdict_of_the_manual():
    guide, plans = Guide(LIMIT, road(15)), cruise(road(15)).float()
    assert guide.energy(plans).tolist() == [[pytest.approx((15 - 50 / 3.6) ** 2, rel=1e-5)]]
    assert guide.energy(plans).dtype == torch.float32
    assert guide.check(plans)[0]["limit"].margin == pytest.approx(50 / 3.6 - 15)


def test_a_copy_of_a_used_guide_is_its_own():
    guide, plans = Guide(LIMIT, road(15)), cruise(road(15))
    guide.settle(plans)
    twin = copy.deepcopy(guide)
    twin.set(top="16 m/s")
    assert (guide.energy(plans) > 0, twin.energy(plans) > 0) == (True, False)


def test_a_guide_says_what_it_takes():
    with pytest.raises(InputError, match=r"Scene\.load"):
        Guide(LIMIT, "stopped-car")


def test_energy_keeps_its_precision_under_autocast():
    guide, plans = Guide(parse("comfort: limit_accel(braking=1 m/s^2)"), road(15)), cruise(road(15)).float()
    plans[..., 3] -= 2 * TIMES
    with torch.autocast("cpu", torch.bfloat16):
        assert guide.energy(plans).item() == pytest.approx(1, rel=1e-4)


def test_energy_is_a_training_loss():
    scene = road(15, gap=40)
    guide, braking = Guide(STOP, scene), torch.zeros((), dtype=torch.float64, requires_grad=True)

    def plan():
        return torch.stack([15 * TIMES - braking * TIMES**2 / 2, 0 * TIMES, 0 * TIMES, 15 - braking * TIMES], -1)[None]

    with torch.no_grad():
        braking += 2.45
    optimiser = torch.optim.Adam([braking], lr=0.03)
    assert not guide.check(plan())[0]["avoid_collisions"].holds
    for _ in range(25):
        optimiser.zero_grad()
        guide.energy(plan()).sum().backward()
        optimiser.step()
    assert holding(guide.check(plan())[0]) == {"avoid_collisions", "limit_accel"}


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("method", ["step", "settle", "energy"])
def test_the_callers_grad_mode_changes_nothing(mode, method):
    rules, scene = parse("safety: avoid_collisions()\ncomfort: keep_speed(12 m/s)"), road(15, gap=58)
    guide, results = Guide(rules, scene), []
    for context in (mode, contextlib.nullcontext):
        with context():
            results.append(getattr(guide, method)(cruise(scene)))
    assert torch.equal(*results)
    assert not torch.equal(results[0], cruise(scene))


def test_a_step_is_the_same_in_metres_whatever_the_normalisation():
    scene, mean, std = road(15, gap=58), torch.tensor([10.0, 0, 0, 0]), torch.tensor([20.0, 1, 1, 1])
    scaled = Guide(STOP, scene, Layout(mean=mean, std=std)).step((cruise(scene) - mean) / std)
    torch.testing.assert_close(scaled * std + mean, Guide(STOP, scene).step(cruise(scene)))


def moved(x, y, turn):
    def place(along):
        return {"x": x + along * math.cos(turn), "y": y + along * math.sin(turn), "heading": turn}

    lead = {"id": "lead", "kind": "car", "length": 4.5, "width": 2, "speed": 0}
    return normlang.Scene.from_dict({"ego": place(0) | {"speed": 15}, "agents": [lead | place(40)]})


def test_utm_coordinates_give_the_same_plan():
    home, away = moved(0, 0, 0), moved(500_000, 4_000_000, 3.1)
    wrapped = cruise(away) - torch.tensor([0, 0, 2 * math.pi, 0], dtype=torch.float64)
    near, far = Guide(STOP, home).settle(cruise(home))[0], Guide(STOP, away).settle(wrapped)[0]
    torch.testing.assert_close(far[:, 3], near[:, 3], atol=0.02, rtol=0)
    travelled = (far[:, :2] - far.new_tensor([500_000, 4_000_000])).norm(dim=1)
    torch.testing.assert_close(travelled, near[:, :2].norm(dim=1), atol=0.02, rtol=0)
    with pytest.raises(InputError, match="float32 is too coarse"):
        Guide(STOP, away).step(cruise(away).float())


def test_a_rear_axle_plan_is_judged_at_its_bumper():
    ego = {"x": 1.461, "y": 0, "heading": 0, "speed": 0, "length": 5.176, "width": 2.3}  # the bumper is at 4.049
    lead = {"id": "lead", "kind": "car", "length": 4.5, "width": 2, "x": 7, "y": 0, "heading": 0, "speed": 0}
    rules = parse('safety room: always gap(agent("lead")) >= 0')
    for frame in ("scene", "ego"):
        guide = Guide(rules, road(ego=ego, agents=[lead]), Layout(rear_axle=1.461, frame=frame))
        assert guide.check(torch.zeros(1, 40, 4))[0]["room"].margin == pytest.approx(0.701)


@pytest.mark.parametrize("frame", ["scene", "ego"])
@pytest.mark.parametrize(
    "channels",
    [("x", "y", "cos", "sin"), ("y", "x"), ("vx", "vy", "x", "y", None, "heading"), ("x", "y", "speed")],
    ids=str,
)
def test_any_layout_reads_a_circle(channels, frame):
    """The rear axle goes round a 50 m circle at 10 m/s, starting at (100, 200) and facing +y."""
    times = torch.arange(1, 17, dtype=torch.float64) / 4
    start = (100, 200, math.pi / 2) if frame == "scene" else (0, 0, 0)
    heading = start[2] + times / 5
    cos, sin = heading.cos(), heading.sin()
    x, y = start[0] + 50 * (sin - math.sin(start[2])), start[1] - 50 * (cos - math.cos(start[2]))
    values = {"x": x, "y": y, "cos": cos, "sin": sin, "vx": 10 * cos, "vy": 10 * sin, "heading": heading}
    plans = torch.stack([(values | {"speed": 10 + 0 * x, None: times})[name] for name in channels], -1)[None]
    scene = normlang.Scene.from_dict({"ego": {"x": 100, "y": 201.4, "heading": math.pi / 2, "speed": 10}})
    rules = parse("comfort side: always ego.lat_accel <= 3 m/s^2\ncomfort west: eventually ego.x <= 0 m")
    guide = Guide(rules, scene, Layout(0.25, channels, frame, rear_axle=1.4))
    verdicts = guide.check(plans)[0]
    assert verdicts["side"].margin == pytest.approx(1, abs=0.01)
    assert verdicts["west"].margin == pytest.approx(-(100 - 50 * (1 - math.cos(0.8)) - 1.4 * math.sin(0.8)), abs=0.01)

    guide.swap(parse("comfort side: always ego.lat_accel <= 1.5 m/s^2"))
    settled = guide.settle(plans)
    assert settled.shape == plans.shape
    assert guide.check(settled)[0]["side"].holds
    if None in channels:
        assert torch.equal(settled[0, :, channels.index(None)], times)


@pytest.mark.parametrize("speed", [0, 5, 20])
def test_a_centimetre_of_noise_on_bare_positions_is_comfortable(speed):
    scene = road(speed)
    noise = 0.01 * torch.randn(50, 40, 2, generator=torch.Generator().manual_seed(0))
    guide = Guide(parse("comfort: comfortable()"), scene, Layout(channels=("x", "y")))
    assert all(verdicts["comfortable"].holds for verdicts in guide.check(cruise(scene)[..., :2] + noise))


def test_bare_positions_of_a_hard_stop_never_turn_round():
    moving = TIMES.clamp(max=1.25)
    plans = torch.stack([10 * moving - 4 * moving**2, 0 * moving], -1)[None]
    rules = parse("safety ahead: always abs(ego.heading) <= 0\nsafety still: always[2 s, 4 s] ego.speed <= 0")
    assert holding(Guide(rules, road(10), Layout(channels=("x", "y"))).check(plans)[0]) == {"ahead", "still"}


def test_predicted_agents_and_a_batch_of_scenes():
    scenes = [road(15), road(8)]
    states = torch.zeros(2, 2, 40, 4)
    states[:, 0, :, 0] = torch.tensor([[40.0], [20]])
    states[:, 1] = torch.nan
    agents = Agents(states, torch.tensor([4.5, 2]).expand(2, 2, 2), present=torch.tensor([[True, False]] * 2))
    plans = torch.cat([cruise(scene) for scene in scenes]).repeat_interleave(2, 0)
    rules = parse("safety: avoid_collisions()\ntraffic: stay_on_road()")
    ends = Guide(rules, scenes, agents=agents).settle(plans)[:, -1, 0]
    assert ends.tolist() == pytest.approx([34.5, 34.5, 14.5, 14.5], abs=0.52)


@pytest.mark.parametrize(("rows", "dt"), [(1, 0.5), (2, 1), (6, 0.5), (400, 0.02)])
def test_any_horizon_and_time_step(rows, dt):
    scene = road(10)
    guide = Guide(parse("traffic slow: eventually ego.speed <= 8 m/s"), scene, Layout(dt))
    plans = cruise(scene, torch.arange(1, rows + 1, dtype=torch.float64) * dt)
    assert guide.check(guide.settle(plans))[0]["slow"].holds


def test_with_no_rules_settling_only_makes_a_plan_drivable():
    scene, guide = road(15), Guide(parse(""), road(15))
    teleporting = cruise(scene) * torch.tensor([3, 1, 1, 1])
    assert faults(scene, teleporting[0])
    assert faults(scene, guide.settle(teleporting)[0]) == faults(scene, guide.step(teleporting)[0]) == []


@pytest.mark.parametrize(
    ("plans", "message"),
    [
        (torch.zeros(40, 4), r"shape \(B, T, 4\), not \(40, 4\)"),
        (torch.zeros(1, 40, 3), "shape"),
        (torch.zeros(0, 40, 4), "shape"),
        (torch.zeros(1, 40, 4).numpy(), "as_tensor"),
        (torch.zeros(1, 5000, 4), "at most"),
        (torch.zeros(1, 40, 4).index_fill(1, torch.tensor([6]), torch.nan), "step 7"),
    ],
)
@pytest.mark.parametrize("method", ["check", "step", "energy"])
def test_unusable_plans_get_a_message(plans, message, method):
    with pytest.raises(InputError, match=message):
        getattr(Guide(LIMIT, road()), method)(plans)


@pytest.mark.parametrize(
    "options",
    [
        {"channels": ("x", "z")},
        {"channels": ("x", "y", "cos")},
        {"frame": "map"},
        {"dt": 0},
        {"std": 0},
        {"std": torch.nan},
        {"rear_axle": torch.nan},
        {"mean": [0, 0, 0]},
        {"mean": torch.zeros(1, 1, 4)},
    ],
)
def test_unusable_layouts_get_a_message(options):
    with pytest.raises(InputError):
        Layout(**options)


def test_a_scaling_for_another_horizon_gets_a_message():
    with pytest.raises(InputError, match="the plans' 40"):
        Guide(LIMIT, road(), Layout(mean=torch.zeros(30, 4))).check(cruise(road()))


def test_layouts_compare_by_value():
    assert Layout(channels=["x", "y", "heading", "speed"]) == Layout()
    assert Layout(mean=torch.ones(4)) == Layout(mean=[1, 1, 1, 1]) != Layout()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_settling_on_a_gpu_agrees_with_the_cpu():
    scene = road(15, gap=35)
    settled = Guide(STOP, scene).settle(cruise(scene).cuda())
    assert settled.is_cuda
    torch.testing.assert_close(settled.cpu(), Guide(STOP, scene).settle(cruise(scene)), atol=0.05, rtol=0)
