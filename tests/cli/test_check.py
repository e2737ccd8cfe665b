import weakref
from pathlib import Path

import pytest

from normlang.scene.scene import Scene
from tests.cli.running import by_name, refusal, run, run_json, strict_json

RULES = """
let top = 50 km/h
safety clear: always forall a in agents: clearance(a) >= 1 m
traffic limit: always ego.speed <= top
traffic lights: always forall l in lights: not red(l)
comfort smooth: minimize mean(ego.speed)
"""
CHECK = "check", "rules.norm", "--scene", "scene.yaml", "--plan", "plan.csv"


def scene(lead=80, id="lead"):
    return f"ego: {{speed: 15}}\nagents: [{{id: {id}, kind: car, x: {lead}, y: 0, heading: 0, speed: 0}}]\n"


def plan(*speeds, dt=0.1, rows=40):
    lines = [f"{i},{k * dt:g},{v * k * dt:g},0,0,{v}" for i, v in enumerate(speeds) for k in range(1, rows + 1)]
    return "\n".join(["sample,t,x,y,heading,speed", *lines])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules.norm").write_text(RULES)
    Path("scene.yaml").write_text(scene())
    Path("plan.csv").write_text(plan(15))
    Path("many").mkdir()


def test_json_has_exact_margins_and_nulls():
    (sample,) = run_json(*CHECK, status=1)["plans"]
    rules = by_name(sample["rules"])
    assert sample["sample"] == 0
    assert [rules["limit"][key] for key in ("level", "holds", "unit")] == ["traffic", False, "m/s"]
    assert rules["limit"]["margin"] == pytest.approx(50 / 3.6 - 15)
    assert rules["clear"]["margin"] == pytest.approx(80 - 60 - 4.5 - 1)
    assert (rules["clear"]["time"], rules["clear"]["against"]) == (4.0, "lead")
    assert [rules["lights"][key] for key in ("holds", "margin", "vacuous")] == [True, None, True]
    assert [rules["smooth"][key] for key in ("holds", "margin", "energy")] == [None, None, pytest.approx(15)]


def test_the_table_says_the_same_and_nothing_is_written():
    before = set(Path().rglob("*"))
    rows = [" ".join(line.split()) for line in run(*CHECK).stdout.splitlines()]
    assert "safety clear holds +14.50 m at 4 s, against lead" in rows
    assert "traffic limit BROKEN -1.11 m/s at 0.1 s" in rows
    assert "traffic lights vacuous +inf" in rows
    assert "comfort smooth objective 15" in rows
    assert set(Path().rglob("*")) == before


def test_set_changes_the_verdict_and_the_status():
    assert run(*CHECK, "--set", "top=60 km/h").exit_code == 0


def test_each_sample_is_judged_at_its_own_time_step():
    Path("plan.csv").write_text(plan(10, 15, dt=0.5, rows=6))
    clear = [by_name(sample["rules"])["clear"] for sample in run_json(*CHECK, status=1)["plans"]]
    assert [(rule["margin"], rule["time"]) for rule in clear] == [(44.5, 3.0), (29.5, 3.0)]


def test_samples_keep_the_numbers_that_their_file_gives_them():
    Path("plan.csv").write_text(plan(10, 15).replace("\n0,", "\n7,"))
    plans = run_json(*CHECK, status=1)["plans"]
    assert {p["sample"]: by_name(p["rules"])["limit"]["holds"] for p in plans} == {7: True, 1: False}


def test_a_trace_shows_when_a_part_turns_false():
    Path("scene.yaml").write_text(scene(lead=60.25))  # within 1 m from t = 3.65 s on
    lines = run(*CHECK, "--trace", "clear").stdout.splitlines()
    assert any(
        line.split()[:4] == ["clearance(a)", ">=", "1", "m"] and line.endswith("+" * 37 + "----") for line in lines
    )
    trace = run_json(*CHECK, "--trace", "clear", status=1)["plans"][0]["trace"]
    (row,) = (row for row in trace["rows"] if row["text"] == "clearance(a)")
    assert row["values"][trace["times"].index(2.0)] == pytest.approx(60.25 - 30 - 4.5)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--trace", "limt"], "no rule `limt`"),
        (["--set", "top"], "NAME=VALUE"),
        (["--set", "tip=1"], "no `let tip`"),
        (["--at", "soon"], "--at"),
        (["--ego", "7"], "written scene"),
        (["--plan", "absent.csv"], "absent.csv: No such file"),
        (["--scene", "many"], "holds no scene"),
    ],
)
def test_unusable_input(extra, message):
    assert message in refusal(*CHECK, *extra)


def test_a_plan_in_another_frame_is_judged_with_a_warning():
    assert run(*CHECK).stderr == ""
    Path("scene.yaml").write_text("ego: {x: 1001.5, speed: 15}")
    result = run(*CHECK)
    assert (result.exit_code, "warning: scene: the plan starts 1,000 m from the ego" in result.stderr) == (1, True)


def test_a_written_scene_needs_a_plan():
    assert "give --plan" in refusal(*CHECK[:4])


@pytest.mark.filterwarnings("default")
def test_a_file_with_no_rules_passes_with_one_plain_warning():
    Path("rules.norm").write_text("let x = 1 m")
    result = run(*CHECK)
    assert (result.exit_code, result.stderr) == (0, "warning: rules.norm has no rules, so every plan passes\n")


def test_names_stay_text_in_the_terminal():
    Path("scene.yaml").write_text(scene(id='"[red]x\\e]0;title\\a"'))
    assert "against [red]x\ufffd]0;title\ufffd" in run(*CHECK).stdout


def test_a_folder_gives_a_line_for_each_scene_and_bad_ones_stop_no_other():
    Path("rules.norm").write_text('safety clear: always clearance(agent("lead")) >= 1 m')
    texts = [scene(70), "ego: [", scene(80), scene(id="other"), scene(65)]
    for index, text in enumerate(texts):
        Path(f"many/{index}.yaml").write_text(text)
    result = run(*CHECK, "--scene", "many")
    lines = [strict_json(line) for line in result.stdout.splitlines()]
    assert result.exit_code == 2
    assert [line["scene"] for line in lines] == list("01234")
    assert [line["plans"][0]["rules"][0]["margin"] for line in lines[::2]] == pytest.approx([4.5, 14.5, -0.5])
    assert "1.yaml" in lines[1]["error"]
    assert "lead" in lines[3]["error"]
    assert "2 of 5" in result.stderr


def test_a_folder_of_one_scene_is_still_a_folder():
    Path("many/only.yaml").write_text(scene())
    result = run(*CHECK, "--scene", "many/")
    assert (result.exit_code, strict_json(result.stdout)["scene"]) == (1, "only")


def test_a_folder_is_never_held_in_memory_at_once(monkeypatch):
    for index in range(40):
        Path(f"many/{index}.yaml").write_text(scene())
    alive, counts, load = weakref.WeakSet(), [], Scene.load

    def counting(*args, **options):
        alive.add(loaded := load(*args, **options))
        counts.append(len(alive))
        return loaded

    monkeypatch.setattr(Scene, "load", counting)
    monkeypatch.setattr("normlang.cli.judging._BATCH", 4)
    assert len(run(*CHECK, "--scene", "many").stdout.splitlines()) == 40
    assert max(counts) <= 12


def test_recordings_get_the_same_verdicts_in_a_folder_as_alone(shared):
    lines = run("check", "urban", "--scene", shared / "data/av2_forecasting", "--at", "2").stdout.splitlines()
    assert len(lines) == 5
    for line in map(strict_json, lines):
        alone = strict_json(
            run("check", "urban", "--scene", line["source"], "--at", "2 s", "--output-format", "json").stdout
        )
        assert alone["plans"][0]["rules"] == [pytest.approx(rule) for rule in line["plans"][0]["rules"]]
