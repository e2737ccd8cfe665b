"""Small scenes, plans and short cuts for the tests of `normlang.energy`."""

from dataclasses import replace

import numpy as np
import torch

from normlang.analysis.load import parse
from normlang.energy import Program
from normlang.scene.batch import SceneBatch
from normlang.scene.scene import Agent, Ego, Lane, Scene

FIRST = torch.zeros(1, dtype=torch.long)


def lane(name="main", points=((-50, 0), (300, 0)), width=3.5, **more):
    return Lane(name, np.array(points, dtype=float), np.full(len(points), float(width)), **more)


def car(name, x, y=0.0, heading=0.0, speed=0.0, kind="car", size=(4.5, 2.0)):
    return Agent(name, kind, *size, np.array([[0.0, x, y, heading, speed]]), steady=True)


def tracked(name, rows, kind="car", size=(4.5, 2.0)):
    return Agent(name, kind, *size, np.array(rows, dtype=float))


def road(*agents, speed=15.0, **more):
    return replace(Scene(Ego(speed=speed), agents=agents, lanes=(lane(speed_limit=50 / 3.6),)), **more)


def drive(speed=15.0, accel=0.0, y=0.0, dt=0.1, rows=40):
    """(T, 4) along +x, stopping rather than reversing."""
    t = dt * torch.arange(1, rows + 1, dtype=torch.float64)
    t = t.clamp_max(-speed / accel) if accel < 0 else t
    return torch.stack([speed * t + accel * t**2 / 2, 0 * t + y, 0 * t, speed + accel * t], -1)


def circle(radius=50.0, speed=10.0, rows=40):
    turn = 0.1 * torch.arange(1, rows + 1, dtype=torch.float64) * speed / radius
    return torch.stack([radius * turn.sin(), radius * (1 - turn.cos()), turn, 0 * turn + speed], -1)


def arc(radius=50.0, turn=2.0, points=101):
    angles = np.linspace(-0.3, turn, points)
    return np.stack([radius * np.sin(angles), radius * (1 - np.cos(angles))], -1)


def program(body, scene, dt=0.1, rows=40, **more):
    scenes = scene if isinstance(scene, list) else [scene]
    return Program(parse(f"safety it: {body}"), SceneBatch.of(scenes, dt=dt, horizon=rows, **more))


def verdict(body, scene, plan, dt=0.1):
    return program(body, scene, dt, len(plan)).verdicts(plan[None, None], FIRST)[0]["it"]


def signal(expression, scene, plan, dt=0.1):
    """A number's values from t = 0, with NaN while it speaks of an absent agent."""
    rows = program(f"always {expression} >= 0", scene, dt, len(plan)).trace("it", plan).rows
    return np.array(rows[2].values, dtype=float)


def push(body, scene, plan, dt=0.1):
    """The energy and its (T, 4) gradient."""
    plan = plan.clone().requires_grad_()
    energy = program(body, scene, dt, len(plan)).energy(plan[None, None], FIRST).sum()
    return energy.item(), torch.autograd.grad(energy, plan)[0]
