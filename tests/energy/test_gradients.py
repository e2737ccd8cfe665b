"""Every primitive and every field of the table, so that a new one cannot be left out."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from normlang.analysis.primitives import FIELDS, PRIMITIVES
from normlang.scene.scene import Brake, Crosswalk, Ego, Light, Scene
from tests.energy.rig import FIRST, arc, car, circle, drive, lane, program, push, tracked

ROWS = 6
NUMBERS = {
    "ego": "ego.speed",
    "time": "time * ego.speed",
    "route": "offset(route)",
    "lane": "offset(lane) + offset(lane, of=a)",
    "left_lane": "offset(left_lane)",
    "right_lane": "offset(right_lane)",
    "road_margin": "road_margin",
    **{name: f"{name}(ego.y)" for name in ("abs", "sqrt", "rate", "mean", "lowest", "highest", "final")},
    **{name: f"{name}(ego.x / 9, ego.y)" for name in ("min", "max", "hypot")},
    **{name: f"{name}(ego.heading)" for name in ("sin", "cos", "wrap")},
    "initial": "initial(ego.speed) - ego.speed",
    "savgol": "savgol(ego.speed, 0.4 s, 2, deriv=1)",
    "clearance": "clearance(a) + clearance(ego, of=a, after=0.5 s)",
    **{name: f"{name}(a)" for name in ("swept_clearance", "braking_clearance", "gap")},
    "offset": "offset(route) - offset(route, of=a)",
    "progress": "progress()",
    "distance_to": "distance_to(l)",
    **{f"agent.{name}": f"ego.{name} - a.{name}" for name in FIELDS["agent"]},
    **{f"path.{name}": f'ego.{name} - path("target").{name}' for name in FIELDS["path"]},
    **{f"lane.{name}": f"lane.{name} * ego.speed" for name in FIELDS["lane"]},
}
FORMULAS = {
    "given": "given(ego.x > 3.3 m) implies ego.speed <= 0",
    "previous": "previous(ego.speed <= 0)",
    "ahead": "ahead(a) implies ego.speed <= 0",
    "overlaps": "overlaps(a, c) or overlaps(ego, lane) implies ego.speed <= 0",
    "red": "red(l) implies ego.speed <= 0",
    "temporal": "(ego.y > 0 until ego.speed < 0) and (eventually[0 s, 0.2 s] ego.y < 0)",
    "past": "(ego.y < 0 since ego.x < 0) and (historically[0 s, 0.2 s] ego.y < 0)",
    "quantifiers": "exists b in agents: clearance(b) < gap(a) - 20 m",
    **{name: f"({text}) >= 0 and ({text}) <= 0" for name, text in NUMBERS.items()},
}
SCENE = Scene(
    Ego(speed=10),
    agents=(
        car("ahead", 14, 1.2, 0.3, 2),
        car("across", 5, -9, 1.3, 25),
        tracked("late", [[0.25, 4, 2.2, 0.2, 3], [9, 30, 7, 0.2, 3]]),
    ),
    lanes=(
        replace(lane(points=arc(), speed_limit=9, left="left", right="right"), width=np.linspace(3, 9, 101)),
        lane("left", arc() + np.array([0, 3.5])),
        lane("right", arc() - np.array([0, 3.5])),
    ),
    lights=(Light("light", np.array([[20.0, -5], [20, 15]]), ((0.2, 9),)),),
    crosswalks=(Crosswalk("walk", np.array([[3.0, -9], [6, -9], [6, 9], [3, 9]])),),
    paths={"target": Brake(3)},
)


def rule(name):
    return f"always forall a in agents: forall l in lights: forall c in crosswalks: {FORMULAS[name]}"


def test_the_cases_cover_the_table():
    assert set(PRIMITIVES) <= set(FORMULAS)


@pytest.mark.parametrize("name", FORMULAS)
def test_gradcheck(name):
    noise = 0.05 * torch.randn(ROWS, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    plans, subject = (circle(rows=ROWS) + noise)[None, None].requires_grad_(), program(rule(name), SCENE, rows=ROWS)
    assert torch.autograd.gradcheck(lambda x: subject.energy(x, FIRST), plans, atol=1e-5, rtol=1e-4, fast_mode=True)
    assert name in ("agent.length", "agent.width") or push(rule(name), SCENE, plans[0, 0].detach())[1].any()


@pytest.mark.parametrize("name", FORMULAS)
def test_gradients_are_finite_at_standstill_at_contact_and_with_absent_agents(name):
    agents = car("same centre", 0), car("touching", 4.5), car("corner", 4.5, 2), tracked("never", [[9, 0, 0, 0, 0]])
    scene = replace(SCENE, ego=Ego(), agents=agents)
    energy, gradient = push(rule(name), scene, drive(0, rows=ROWS))
    assert np.isfinite(energy)
    assert gradient.isfinite().all()
