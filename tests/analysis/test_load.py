from pathlib import Path

import pytest

from normlang.analysis.load import RuleError, load, override, parse
from normlang.errors import InputError
from tests.analysis.shapes import meaning, shape, summary

CORPUS = Path(__file__).with_name("corpus")


def errors(text, **options):
    with pytest.raises(RuleError) as caught:
        parse(text, **options)
    return [(finding.code, finding.span.text) for finding in caught.value.diagnostics]


@pytest.fixture
def folder(tmp_path):
    def write(**files):
        for name, text in files.items():
            (tmp_path / f"{name}.norm").write_text(text)
        return tmp_path / f"{next(iter(files))}.norm"

    return write


def test_stored_files_keep_their_meaning():
    found = [" ".join(map(str, rule)) for rule in summary(load(CORPUS / "town.norm"))]
    assert found == (CORPUS / "meanings.txt").read_text().splitlines()
    [rule] = load(CORPUS / "paper.norm").rules
    assert (rule.level, rule.name, rule.objective) == ("safety", "brake_to", True)


def test_the_demanding_rulebook_loads(shared):
    rules = load(shared / "cases" / "rulebook.norm")
    assert (len(rules.levels), len(rules.rules), sum(rule.objective for rule in rules.rules)) == (5, 22, 2)


def test_constants_fold_to_si():
    [rule] = parse("def d(v, b) = v^2 / (2 * b)\nsafety: always ego.x <= max(1 ft, d(72 km/h, 4 m/s^2))").rules
    assert shape(rule.body) == "always[0,inf](ge(50, ego.x))"
    assert rule.body.args[0].unit == "m"


@pytest.mark.parametrize(
    ("expr", "unit"),
    [
        ("rate(ego.heading)", "rad/s"),
        ("savgol(ego.x, 1 s, 3, deriv=2)", "m/s^2"),
        ("sqrt(ego.x * ego.accel)", "m/s"),
        ("ego.speed * ego.yaw_rate", "m/s^2"),
        ("cos(ego.heading)", ""),
        ("max(0, ego.jerk)", "m/s^3"),
    ],
)
def test_units_follow_the_arithmetic(expr, unit):
    assert parse(f"comfort: minimize mean({expr})").rules[0].body.unit == unit


def test_equal_expressions_are_one_node():
    first, second = parse("safety: always ego.speed^2 > 0\ntraffic: eventually ego.speed^2 > 0").rules
    assert first.body.args[0] is second.body.args[0]


def test_unnamed_rules_get_unique_names():
    text = "traffic: true\ntraffic: true\ncomfort traffic_2: true\nsafety: keep_lane()\nsafety: keep_lane()"
    assert [rule.name for rule in parse(text).rules] == [
        "traffic",
        "traffic_3",
        "traffic_2",
        "keep_lane",
        "keep_lane_2",
    ]


def test_a_definitions_variables_do_not_capture_its_arguments():
    text = "def nearest(b: agent) = forall a in agents: gap(a) >= gap(b)\nsafety: exists a in vehicles: nearest(a)"
    expected = "exists[0,vehicles](forall[1,agents](ge(gap(var[1,agents], ego), gap(var[0,vehicles], ego))))"
    assert meaning(text)[0][-1] == expected


def test_the_library_keeps_its_own_bindings():
    shadows = "def smoothed(x) = x\ndef abs(x) = 0\nlet ego = 1\n"
    assert meaning(shadows + "comfort: comfortable()") == meaning("comfort: comfortable()")


def test_a_files_names_shadow_the_library_and_the_primitives():
    text = "let time = 2 s\ndef abs(x) = -x\ndef keep_lane() = always[0, time] abs(ego.y) > 0\nsafety: keep_lane()"
    assert meaning(text)[0][-1] == "always[0,2](gt(neg(ego.y), 0))"


def test_a_value_does_not_hide_a_function():
    text = "let gap = 5 m\ndef f(a: agent, clearance=1 m) = clearance(a) > clearance and gap(a) > gap\nsafety: f(ego)"
    assert meaning(text)[0][-1] == "and(gt(clearance(ego, ego, 0), 1), gt(gap(ego, ego), 5))"


def test_a_path_may_have_the_name_of_a_library_function():
    assert meaning("safety: brake_to(approach)") == meaning('safety: brake_to(path("approach"))')


def test_named_weights_set_parameters():
    assert meaning("safety: brake_to(p) weight heading=0.5") == meaning("safety: brake_to(p, 1, 0.5, 0)")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("safety: always target.x > 0", [("E101", "target")]),
        ("safety: always forall a in cars: gap(a) > 0", [("E101", "cars")]),
        ("def f(a: car) = a.x", [("E101", "car")]),
        ("safety a: true\ntraffic a: true", [("E102", "a")]),
        ("priority a > b > a", [("E102", "a")]),
        ("priority a\npriority a", [("E102", "priority a")]),
        ("def f(a, a) = a", [("E102", "a")]),
        ("let a = b\nlet b = a\nsafety: a > 0", [("E104", "a")]),
        ("def f(x) = g(x)\ndef g(x) = f(x)\nsafety: f(1)", [("E104", "f")]),
        ("safety: always[0, 3] true", [("E202", "3")]),
        ("safety: avoid_collisions(2 s)", [("E201", "2 s")]),
        ("safety: always ego.speed < 1 m/s within 1 m", [("E201", "1 m")]),
        ("safety: keep_speed(1 m/s) within 1 m/s", [("E201", "1 m/s")]),
        ("safety: stay_on_road() weight 2 m", [("E201", "2 m")]),
        ("safety: brake_to(route)", [("E203", "route")]),
        ("safety: always gap(agent(7)) > 0", [("E203", "7")]),
        ("safety: always keep_speed(1 m/s)", [("E203", "keep_speed(1 m/s)")]),
        ("safety: forall l in stop_signs: red(l)", [("E203", "l")]),
        ("safety: stay_on_road", [("E204", "stay_on_road")]),
        ("safety: always time() > 0", [("E204", "time()")]),
        ("safety: brake_to(p, xy=1) weight xy=2", [("E204", "xy=2")]),
        ("safety: avoid_collisions(margn=1 m)", [("E204", "margn")]),
        ("safety: ego.x^ego.heading > 0", [("E205", "ego.heading")]),
        (
            "let a = 1 / 0\nlet b = 1e9^99\nlet c = (-1)^0.5",
            [("E206", "1 / 0"), ("E206", "1e9^99"), ("E206", "(-1)^0.5")],
        ),
        ("safety: savgol(ego.x, 1 s, 2.5) > 0", [("E206", "2.5")]),
        ("safety: always[0 s, 0 s] ego.x > 0", [("E301", "always[0 s, 0 s] ego.x > 0")]),
        ("safety: change_lane(left_lane, by=-1 s)", [("E301", "change_lane(left_lane, by=-1 s)")]),
        ("safety: brake_to(p) weight xy=-1", [("E302", "-1")]),
        ("safety: stay_on_road() weight 0", [("E302", "0")]),
        ("safety: avoid_collisions() weight margin=1", [("E303", "margin")]),
        ("safety: always ego.x > 0 weight xy=1", [("E303", "xy")]),
        ("safety: given(true) weight xy=1", [("E303", "xy")]),
    ],
)
def test_errors(text, expected):
    assert errors(text) == expected


def test_every_error_is_found_in_one_run_and_none_follows_from_another():
    text = """
        let broken = (1
        def wrong(a: agent) = a.speed < 5 m
        law: always broken > 1 m and wrong(ego) and wrong(ego) and nope and ego.x > 2 weight -1
    """
    assert errors(text) == [
        ("E001", "("),
        ("E201", "5 m"),
        ("E103", "law"),
        ("E101", "nope"),
        ("E202", "2"),
        ("E302", "-1"),
    ]


def test_use_brings_a_file_in_once_and_the_root_wins(folder):
    root = folder(
        root='priority a > b\nuse "left.norm"\nuse "right.norm"\nlet d = 1 m',
        left='use "base.norm"',
        right='use "./base.norm"',
        base="priority b\nlet d = 9 m\nb: always ego.x > d",
    )
    rules = load(root)
    assert (rules.levels, len(rules.files)) == (("a", "b"), 4)
    assert summary(rules) == [("b", "b", 1, None, "always[0,inf](gt(ego.x, 1))")]
    assert summary(load(root, {"d": "2m"}))[0][-1] == "always[0,inf](gt(ego.x, 2))"


def test_a_used_file_does_not_see_its_users_names(folder):
    root = folder(root='use "lib.norm"\nlet lane = 1', lib="safety: always offset(lane) > 0")
    assert summary(load(root))[0][-1] == "always[0,inf](gt(offset(lane, ego), 0))"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a": 'use "b.norm"', "b": 'use "a.norm"'}, "cycle"),
        ({"a": 'use "b.norm"\ndef f() = 1', "b": "def f() = 2"}, "already defined"),
        ({"a": 'use "b.norm"\nuse "c.norm"', "b": "let x = 1", "c": "let x = 2"}, "already defined"),
        ({"a": 'use "b.norm"\nuse "c.norm"', "b": "priority x", "c": "priority y"}, "already set"),
        ({"a": 'use "gone.norm"\nlaw: from_there()'}, "no file"),
        ({"a": 'use "."'}, "no file"),
    ],
)
def test_bad_uses(folder, files, message):
    with pytest.raises(RuleError, match=message) as caught:
        load(folder(**files))
    assert len(caught.value.diagnostics) == 1


def test_an_error_lists_the_files_to_watch(folder):
    with pytest.raises(RuleError) as caught:
        load(folder(root='use "gone.norm"'))
    assert [path.name for path in caught.value.files] == ["root.norm", "gone.norm"]


def test_overrides_accumulate_and_read_no_file(folder):
    root = folder(root='use "lib.norm"\nsafety: a < ego.x < b', lib="let a = 1 m\nlet b = 2 m")
    rules = load(root, {"a": "3 m"})
    for path in rules.files:
        path.unlink()
    assert summary(override(rules, {"b": "2 * a"}))[0][-1] == "and(gt(ego.x, 3), gt(6, ego.x))"


@pytest.mark.parametrize(
    ("overrides", "code"),
    [
        ({"margn": "1 m"}, "E106"),
        ({"margin": "1 s"}, "E201"),
        ({"margin": 1}, "E202"),
        ({"margin": "1 m\nsafety: true"}, "E001"),
        ({"margin": "margin"}, "E104"),
    ],
)
def test_bad_overrides(overrides, code):
    assert [found for found, _ in errors("let margin = 2 m", overrides=overrides)] == [code]


def test_presets_are_found_by_name_unless_a_file_has_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        load("urban").rules == load("urban.norm").rules == load("rules/urban.norm").rules == parse('use "urban"').rules
    )
    Path("urban.norm").write_text("safety mine: true")
    assert load("urban.norm").rules[0].name == "mine"
    with pytest.raises(InputError, match="No such file"):
        load("elsewhere/urban.norm")


def doubling(levels, first, step):
    return "\n".join([first, *(step.format(i + 1, i) for i in range(levels))])


@pytest.mark.parametrize(
    "text",
    [
        "#" * 500_001,
        "safety: " + "(" * 5000 + "true" + ")" * 5000,
        "safety: " + "not " * 5000 + "true",
        "let a = " + " + ".join(["ego.x"] * 5000),
        doubling(60, "let a0 = ego.x", "let a{0} = a{1} + a{1}"),
        doubling(60, "def f0(x: m) = x + ego.x", "def f{0}(x: m) = f{1}(f{1}(x))"),
        doubling(40, "def f0(x: 1) = x", "def f{0}(x: 1) = f{1}(2 * x) + f{1}(2 * x + 1)"),
        doubling(500, "", "def f{1}(x: m) = f{0}(x)") + "\ndef f500(x: m) = x",
        "safety: " + "forall a in agents: " * 5 + "true",
        "let a = ego.x^1000",
        "?\n" * 1000,
    ],
    ids=range(11),
)
def test_input_past_a_limit_is_refused(text):
    assert "E002" in {code for code, _ in errors(text)}


def test_a_long_conjunction_is_not_a_deep_one():
    assert len(parse("safety: " + " and ".join(f"ego.x > {i} m" for i in range(500))).rules[0].body.args) == 500
