from pathlib import Path

import pytest

from tests.cli.running import Lines, by_name, refusal, run, run_json, strict_json, watching

RULES = """
safety limit: always ego.speed <= 15 m/s
traffic hurry: always[3 s, 4 s] ego.speed >= 25 m/s
comfort sane: always ego.speed <= 90 m/s
comfort empty: always forall a in agents: given(a.length > 50 m) implies clearance(a) > 1 m
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules.norm").write_text(RULES)


def test_findings_and_conflicts():
    report = run_json("dry-run", "rules.norm", "--out", "out")
    assert (report["never_fired"], report["always_fired"], report["vacuous"]) == (
        ["sane", "empty"],
        ["hurry"],
        ["empty"],
    )
    (conflict,) = report["conflicts"]
    assert (conflict["winner"], conflict["loser"]) == ("limit", "hurry")
    assert "cruising" in conflict["unmet"]
    (speeding,) = (plan for plan in report["plans"] if plan["trajectory"] == "speeding")
    assert by_name(speeding["unguided"])["limit"]["margin"] == pytest.approx(15 - (13.5 + 2 * 4))
    assert by_name(speeding["rules"])["limit"]["holds"]
    assert by_name(speeding["rules"])["hurry"]["blocked_by"] == "limit"
    assert strict_json(Path("out/report.json").read_text()) == report


def test_the_tables_name_every_trajectory_and_fit_the_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "70")
    Path("rules.norm").write_text("traffic limit: always ego.speed <= 15 m/s")
    margins, _, rest = run("dry-run", "rules.norm").stdout.partition("Before and after")
    assert max(map(len, margins.splitlines())) <= 70
    assert margins.count("!-6.50") == 1
    for name in ["cruising", "speeding", "gently", "hard", "weaving", "drifting", "tailgating", "light", "still"]:
        assert name in margins
        assert name in rest


def test_the_status_is_1_if_the_highest_level_in_use_stays_broken():
    Path("rules.norm").write_text("traffic fly: eventually ego.speed >= 100 m/s")
    result = run("dry-run", "rules.norm")
    assert result.exit_code == 1
    assert "The top level is not met" in result.stdout


@pytest.mark.parametrize(
    "rule",
    [
        "brake_to(target) weight xy=1",
        "always ego.speed <= 10 km/h",
        "always 25 m/s <= ego.speed <= 30 m/s",
        'always gap(agent("lead")) >= 15 m and clearance(agent("other")) >= 1 m',
        "eventually always abs(offset(left_lane)) <= 0.3 m",
        "stop_at_red()",
        "keep_lane()",
        "given(once[1 s, 2 s] ego.speed > 1 m/s) implies always ego.speed > 1 m/s",
    ],
)
def test_the_scenes_supply_what_a_rule_needs_and_can_be_solved(rule):
    Path("rules.norm").write_text(f"safety: {rule}")
    plans = run_json("dry-run", "rules.norm")["plans"]
    assert any(plan["unguided"][0]["energy"] > 0 for plan in plans)


@pytest.mark.parametrize("preset", ["urban", pytest.param("highway", marks=pytest.mark.slow)])
def test_presets_meet_their_top_level(preset):
    report = run_json("dry-run", preset)
    assert "avoid_collisions" not in report["never_fired"]
    assert report["vacuous"] == []


def test_the_users_scene_takes_the_place_of_the_synthetic_ones():
    Path("rules.norm").write_text("safety: avoid_collisions()")
    plans = run_json("dry-run", "rules.norm", "--scene", "stopped-car")["plans"]
    assert {plan["scene"] for plan in plans} == {"stopped-car"}
    crashed = {plan["trajectory"] for plan in plans if not plan["unguided"][0]["holds"]}
    assert "cruising" in crashed
    assert "braking hard" not in crashed


def test_unusable_input():
    assert "need --scene" in refusal("dry-run", "rules.norm", "--ego", "3")
    Path("rules.norm").write_text("safety: brake_to(goal)")
    assert "goal" in refusal("dry-run", "rules.norm", "--scene", "stopped-car")
    assert "rules.norm" in refusal("dry-run", "rules.norm", "--out", "rules.norm")


def test_watch_reruns_at_each_good_save_and_follows_used_files():
    Path("rules.norm").write_text("")
    with watching("dry-run", "rules.norm", "--watch", "--output-format", "json") as process:
        out, err = Lines(process.stdout), Lines(process.stderr)

        def rules():
            return list(by_name(strict_json(out.until())["plans"][0]["rules"]))

        assert rules() == []
        Path("fleet.norm").write_text("traffic first: always ego.speed <= 20 m/s")
        Path("rules.norm").write_text('use "fleet.norm"')
        assert rules() == ["first"]
        Path("fleet.norm").write_text("traffic broken: always ego.speed <= 20")
        err.until("needs a unit")
        err.until("The old rules stay in force")
        Path("draft").write_text("traffic second: always ego.speed <= 20 m/s")
        Path("draft").replace("fleet.norm")
        assert rules() == ["second"]
