"""A comparison is worth something only while both sides compute the same thing."""

import pytest
import torch

from benchmarks.speed.plain import Plain
from benchmarks.speed.timing import Comparison
from benchmarks.speed.workloads import plans_in, real_scene, rule_file, town
from normlang import Guide, Scene, load, parse


def test_the_plain_rules_are_those_of_the_urban_preset(shared, monkeypatch):
    pytest.importorskip("pyarrow")
    monkeypatch.setenv("NORMLANG_SHARED", str(shared))
    scene = real_scene()
    plans, guide = plans_in(scene, 32), Guide(load("urban"), scene)
    ours = dict(zip((rule.name for rule in guide.rules.rules), guide.energy(plans).T, strict=True))
    plain = Plain(scene).urban(plans)
    assert sum(bool(energy.any()) for energy in plain.values()) >= 3
    torch.testing.assert_close({name: plain.get(name, 0 * ours[name]) for name in ours}, ours, atol=0.05, rtol=0.05)


def test_the_generated_town_has_a_hazard_on_its_road():
    scene = Scene.from_dict(town(agents=8, blocks=2))
    verdicts = Guide(parse(rule_file(3)), scene).check(plans_in(scene, 1))[0]
    assert (len(scene.lanes), len(scene.agents), verdicts["r0"].against) == (24, 8, "stopped")
    assert verdicts["r0"].margin < 0


@pytest.mark.parametrize(("theirs", "ending"), [(0.0039, "| 1.95 | 2 | no |"), (0.004, "| 2 | 2 | yes |")])
def test_a_row_says_whether_its_target_is_met(theirs, ending):
    assert str(Comparison("work", "other", 0.002, theirs, 2)).endswith(ending)
