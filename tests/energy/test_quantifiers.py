"""Generated formulas over agents that come and go, against a plain interpreter of the language's definition."""

import math
import random
from typing import NamedTuple

import numpy as np
import pytest
import torch

from tests.energy.rig import program, road, tracked

ROWS = 6


class Formula(NamedTuple):
    text: str
    margin: object
    """Of the bound agents, the step, and the margin that an absent agent's comparisons get."""
    reach: int = 0


class Body(NamedTuple):
    x: np.ndarray
    speed: np.ndarray
    steps: range = range(ROWS + 1)
    kind: str = "car"


def atom(rng, names):
    first, second, bound = rng.choice(names), rng.choice(names), rng.uniform(0, 4)
    apart = first != second and rng.random() < 0.5

    def margin(bodies, step, absent):
        a, b = bodies[first], bodies[second]
        if step not in a.steps or step not in b.steps:
            return absent
        return max(abs(a.x[step] - b.x[step]) - 4.5, -2) - bound if apart else a.speed[step] + b.speed[step] - 2 * bound

    distance = f"clearance({first}, of={second}) >= {bound} m"
    return Formula(distance if apart else f"{first}.speed + {second}.speed >= {2 * bound} m/s", margin)


def formula(rng, depth, names):
    quantifiers = ["forall", "forall", "exists"] if len(names) <= 4 else []
    op = rng.choice(["not", "and", "or", "or", "given", "always", "eventually", *quantifiers])
    if depth == 0:
        return atom(rng, names)
    name, end = f"a{len(names)}", rng.randint(1, 4)
    p = formula(rng, depth - 1, [*names, name] if op in ("forall", "exists") else names)
    pick, ignored = (min, math.inf) if op in ("and", "always", "forall") else (max, -math.inf)
    if op == "not":
        return Formula(f"not ({p.text})", lambda bodies, step, absent: -p.margin(bodies, step, -absent), p.reach)
    if op == "given":
        return Formula(f"given({p.text})", lambda *where: math.copysign(math.inf, p.margin(*where)), p.reach)
    if op in ("and", "or"):
        q = formula(rng, rng.randrange(depth), names)
        return Formula(
            f"({p.text}) {op} ({q.text})", lambda *at: pick(p.margin(*at), q.margin(*at)), max(p.reach, q.reach)
        )

    def over_time(bodies, step, _):
        return pick(p.margin(bodies, later, ignored) for later in range(max(step, 1), min(step + end, ROWS) + 1))

    def over_agents(bodies, step, _):
        members = [a for a in bodies[collection] if set(a.steps) & set(range(step, step + p.reach + 1))]
        return pick((p.margin({**bodies, name: a}, step, ignored) for a in members), default=ignored)

    if op in ("always", "eventually"):
        return Formula(f"{op}[0 s, {end} s] {p.text}", over_time, end + p.reach)
    collection = rng.choice(["agents", "cyclists"])
    return Formula(f"{op} {name} in {collection}: {p.text}", over_agents, p.reach)


def world(seed):
    rng = np.random.default_rng(seed)

    def body(*more):
        return Body(rng.uniform(0, 25, ROWS + 1), rng.uniform(0, 4, ROWS + 1), *more)

    ego, spans = body(), np.sort(rng.integers(0, ROWS + 1, (seed % 5, 2)))
    ego.x[0] = 0
    agents = [body(range(first, last + 1), rng.choice(["car", "cyclist"])) for first, last in spans]
    tracks = [tracked(str(k), [[t, a.x[t], 0, 0, a.speed[t]] for t in a.steps], a.kind) for k, a in enumerate(agents)]
    plan = np.stack([ego.x, 0 * ego.x, 0 * ego.x, ego.speed], -1)[1:]
    bodies = {"ego": ego, "agents": agents, "cyclists": [a for a in agents if a.kind == "cyclist"]}
    return road(*tracks, speed=ego.speed[0]), plan, bodies


@pytest.mark.parametrize("seeds", [range(150), pytest.param(range(150, 700), marks=pytest.mark.slow)])
def test_margins_equal_the_interpreters(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        rule, (scenes, plans, worlds) = (
            formula(rng, rng.randint(2, 6), ["ego"]),
            zip(*map(world, range(seed, seed + 4)), strict=True),
        )
        subject, plans, index = (
            program(rule.text, list(scenes), 1.0, ROWS),
            torch.tensor(np.stack(plans))[:, None],
            torch.arange(4),
        )
        expected = [rule.margin(bodies, 0, math.inf) for bodies in worlds]
        assert [row["it"].margin for row in subject.verdicts(plans, index)] == pytest.approx(expected), rule.text
        assert subject.trace("it", plans[3, 0], 3).rows[0].values[0] == pytest.approx(expected[3]), rule.text
        terms = subject.measure(plans.expand(-1, 2, -1, -1), index).margins[:, 1].tolist()
        assert [min([3, *row]) for row in terms] == pytest.approx(np.minimum(expected, 3)), rule.text
