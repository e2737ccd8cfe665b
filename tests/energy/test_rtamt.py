"""Generated formulas and signals, against rtamt's offline monitor."""

import math
import random

import numpy as np
import pytest
import torch

from normlang.energy.program import FAR
from normlang.errors import InputError
from normlang.scene.scene import Ego, Scene
from tests.energy.rig import FIRST, program

rtamt = pytest.importorskip("rtamt")

SIGNALS = {"x": ("ego.x", "m"), "y": ("ego.y", "m"), "v": ("ego.speed", "m/s")}
UNARY = ["not", "always", "always", "eventually", "historically", "once", "previous"]
BINARY = ["and", "or", "implies", "until", "since"]


def formula(rng, depth):
    """One formula in both syntaxes. In rtamt's, `planned` keeps the future operators to the plan's rows."""
    if depth == 0:
        name, sign, bound = rng.choice(list(SIGNALS)), rng.choice(["<", "<=", ">", ">="]), rng.randint(0, 40) / 10
        return f"{SIGNALS[name][0]} {sign} {bound} {SIGNALS[name][1]}", f"{name} {sign} {bound}"
    op, start = rng.choice(UNARY + BINARY), rng.randint(0, 3)
    end = start + rng.randint(0, 5)
    timed = op not in ("not", "previous", "and", "or", "implies") and rng.random() < 0.6
    ours, theirs = (f"{op}[{start / 2} s, {end / 2} s]", f"{op}[{start},{end}]") if timed else (op, op)
    (p, their_p), (q, their_q) = formula(rng, depth - 1), formula(rng, rng.randrange(depth))
    if op in ("always", "until"):
        their_p = f"({their_p}) or (planned <= 0)"
    if op == "eventually":
        their_p = f"({their_p}) and (planned >= 0)"
    if op == "until":
        their_q = f"({their_q}) and (planned >= 0)"
    if op in UNARY:
        return f"{ours}({p})", f"{theirs.replace('previous', 'prev')}({their_p})"
    return f"({p}) {ours} ({q})", f"({their_p}) {theirs} ({their_q})"


def monitor(text, signals, now):
    spec = rtamt.StlDiscreteTimeOfflineSpecification()
    data = dict(zip(SIGNALS, signals.T.tolist(), strict=True))
    data["planned"] = [math.inf if sample > now else -math.inf for sample in range(len(signals))]
    for name in data:
        spec.declare_var(name, "float")
    spec.spec = text
    spec.parse()
    return [value for _, value in spec.evaluate({"time": list(range(len(signals))), **data})][now:]


def agree(seed):
    """Whether the formula could be judged at all: one whose outermost window is empty is refused."""
    rng = random.Random(seed)
    ours, theirs = formula(rng, rng.randint(1, 4))
    now, rows = rng.choice([0, 0, 4, 9]), rng.randint(9, 14)
    signals = np.random.default_rng(seed).uniform(0, 4, (now + 1 + rows, 3))
    states = np.insert(signals, 2, 0, axis=1)
    history = np.column_stack([np.arange(-now, 0) / 2, states[:now]])
    scene = Scene(Ego(*states[now], history=history))
    plan = torch.tensor(states[now + 1 :] - [*states[now, :2], 0, 0])
    try:
        subject = program(ours, scene, 0.5, rows)
    except InputError as error:
        assert "holds no sample" in str(error) or "window is empty" in str(error)
        return False
    expected, plans = monitor(theirs, signals, now), plan[None, None]
    verdict = subject.verdicts(plans, FIRST)[0]["it"]
    assert verdict.margin == pytest.approx(expected[0], abs=1e-9), ours
    assert (verdict.energy == 0) == (expected[0] >= 0), ours
    assert min([FAR, *subject.measure(plans, FIRST).margins.flatten().tolist()]) == min(FAR, verdict.margin), ours
    assert subject.trace("it", plan).rows[0].values == pytest.approx(expected, abs=1e-9), ours
    flag = program(f"given({ours})", scene, 0.5, rows).verdicts(plans, FIRST)[0]["it"]
    assert flag.margin == math.copysign(math.inf, expected[0]), ours
    return True


@pytest.mark.parametrize(("first", "count"), [(0, 150), pytest.param(1000, 2000, marks=pytest.mark.slow)])
def test_margins_equal_rtamts(first, count):
    judged = (seed for seed in range(first, first + 2 * count) if agree(seed))
    assert len([seed for _, seed in zip(range(count), judged, strict=False)]) == count
