"""What `explain` prints must be what is computed, so its formulas are evaluated here by plain loops."""

import math
import re
import statistics

import pytest
import sympy
import torch
from click.testing import CliRunner

from normlang.analysis.formulas import energy, margin
from normlang.analysis.load import parse
from normlang.analysis.notation import Notation
from normlang.cli import main
from normlang.energy import Program
from normlang.scene.batch import SceneBatch
from normlang.scene.scene import Scene

DT, STEPS, SPEEDS = 0.5, 8, (4.0, 6.0)
NAMES = """
let p = ego.x > 0
let q = ego.y > 0
let r = ego.speed < 5 m/s
let outrun = exists a in agents: a.speed > ego.speed + 1 m/s
def everyone(also: formula) = forall c in agents: also and ego.speed < c.speed + 2 m/s
"""
REDUCTIONS = {
    "min": lambda values: min(values, default=math.inf),
    "max": lambda values: max(values, default=-math.inf),
    "sum": sum,
    "mean": statistics.mean,
}


def evaluate(formula, rows, names):
    """`rows` are the ego's states from t = 0 on."""

    def value(part, **bound):
        return evaluate(part, rows, names | bound)

    if not isinstance(formula, Notation):
        if formula.is_Symbol or formula.is_number:
            return names[formula.name] if formula.is_Symbol else float(formula)
        return {sympy.Add: sum, sympy.Mul: math.prod, sympy.Pow: lambda v: v[0] ** v[1]}[formula.func](
            [*map(value, formula.args)]
        )
    name, args = formula.args[0].name.partition("(")[0], formula.args[2:]
    if " in " in formula.args[0].name:
        variable, domain, body = args
        members = SPEEDS
        if bounds := [*map(value, domain.args[2:])]:
            members = [step * DT for step in range(STEPS + 1) if bounds[0] <= step * DT <= bounds[1]]
        return REDUCTIONS[name]([value(body, **{str(variable): member}) for member in members])
    if field := re.fullmatch(r"(\w+)\.(\w+)", name):
        row = rows[round(value(args[0]) / DT)]
        return row[["x", "y", "heading", "speed"].index(field[2])] if field[1] == "ego" else names[field[1]]
    functions = {"min": min, "max": max, "abs": abs, "given": lambda x: math.inf if x > 0 else -math.inf}
    return functions[name](*map(value, args))


@pytest.mark.parametrize(
    "body",
    [
        "always p weight 3",
        "always[1 s, 3 s] p and not q",
        "always forall a in agents: ego.speed < a.speed",
        "always given(p) implies q and r",
        "not eventually p or exists a in agents: ego.speed > a.speed",
        "always forall a in agents: outrun or ego.speed > a.speed + 1 m/s",
        "always exists a in agents: everyone(exists b in agents: ego.speed > (a.speed + b.speed) / 2)",
        "eventually[1 s, 2 s] p and q",
        "always[0 s, 2 s] p implies always[0.5 s, 1 s] q",
        "always p or always q",
        "(eventually p and q) or eventually[0 s, 2 s] always r",
        "p until[1 s, 3 s] q",
        "always[1 s, inf] (p since[0 s, 1 s] q) and historically[0 s, 0.5 s] r",
        "minimize mean(hypot(ego.x, ego.y)) + abs(final(ego.x)) * lowest(ego.speed) / 2 m/s weight 2",
    ],
)
def test_formulas_equal_the_computed_energy_and_margin(body):
    rules = parse(f"{NAMES}safety: {body}")
    agents = [{"id": f"a{v}", "kind": "car", "x": 50, "y": 9, "heading": 0, "speed": v} for v in SPEEDS]
    scene = Scene.from_dict({"ego": {"x": 0, "y": 0, "heading": 0, "speed": 5}, "agents": agents})
    program = Program(rules, SceneBatch.of([scene], dt=DT, horizon=STEPS, device="cpu", dtype=torch.float64))
    plans = torch.randn(1, 4, STEPS, 4, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    plans[..., 3] += 5
    verdicts = [verdict["safety"] for verdict in program.verdicts(plans, torch.tensor([0]))]
    assert any(verdict.energy > 0 for verdict in verdicts)
    for plan, verdict in zip(plans[0].tolist(), verdicts, strict=True):
        rows, names = [[0, 0, 0, 5], *plan], {"dt": DT, "T": DT * STEPS}
        assert evaluate(energy(rules.rules[0]), rows, names) == pytest.approx(verdict.energy, rel=1e-5)
        if verdict.margin is not None:
            assert evaluate(margin(rules.rules[0]), rows, names) == pytest.approx(verdict.margin, rel=1e-5)


def explain(*args):
    return CliRunner().invoke(main, ["explain", *args])


def test_explain_expands_the_library(tmp_path):
    (tmp_path / "a.norm").write_text("let room = 1 m\nsafety: give_room(room)")
    text = explain(str(tmp_path / "a.norm"), "--set", "room=2m").stdout
    assert "sum(a in cyclists: mean(t in [dt, T]: min(0, clearance(a, t) - 2)^2))" in text
    assert explain("brake", "--latex").stdout.startswith(
        r"\[ E_\mathrm{brake\_to} = \operatorname*{mean}_{t \in [dt, T]}"
    )


def test_every_rule_of_the_rulebook_has_a_formula(shared):
    assert explain(str(shared / "cases" / "rulebook.norm")).stdout.count("energy = ") == 22


def test_explain_a_code():
    assert explain("e202").stdout == explain("missing-unit").stdout
    assert "50 km/h" in explain("E202").stdout
    assert "E202 missing-unit" in explain().stdout
    assert explain("E999").exit_code == 2
