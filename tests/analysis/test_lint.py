import itertools
import random
import re
from pathlib import Path

import pytest

import normlang
from normlang.analysis.checker import Checker
from normlang.analysis.lint import lint
from normlang.analysis.lint.codes import codes
from normlang.analysis.modules import PRESETS, Project
from normlang.syntax.source import Source

NAMES = "let p = ego.x > 0\nlet q = ego.y > 0\nlet v = ego.speed / 1 m/s\nlet a = ego.accel / 1 m/s^2\n"


def findings(text, **options):
    return lint(Checker(Project(Source("<test>", text))), **options)


def found(text, **options):
    return [finding.code for finding in findings(text, **options)]


@pytest.mark.parametrize("code", [code for code in codes().values() if code.wrong], ids=lambda code: code.code)
def test_each_codes_example_draws_it_and_its_repair_is_clean(code):
    assert (found(code.wrong), found(code.right)) == ([code.code], [])


def test_every_code_in_the_source_is_explained():
    sources = "".join(path.read_text() for path in Path(normlang.__file__).parent.rglob("*.py"))
    assert set(re.findall(r'"([EW]\d{3})"', sources)) == set(codes())


@pytest.mark.parametrize("code", ["E001", "E101", "E202", "E301", "W102", "W201", "W202", "W203", "W301", "W303"])
def test_every_offered_repair_gives_a_clean_file(code):
    text = codes()[code].wrong
    [finding] = findings(text)
    assert finding.repairs
    for repair in finding.repairs:
        assert found(text[: finding.span.start] + repair + text[finding.span.end :]) == []


@pytest.mark.parametrize("path", sorted(PRESETS.rglob("*.norm")), ids=lambda path: path.stem)
def test_the_library_is_clean(path):
    assert lint(Checker(Project.read(path))) == []


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("safety: always p and eventually q", "W201"),
        ("safety: always forall b in agents: gap(b) > 0 or eventually q", "W201"),
        ("safety: always not once p implies q", "W201 W303"),
        ("safety: always given(p) implies eventually q", ""),
        ("safety: always p or once q", ""),
        ("safety: eventually always p and q", ""),
        ("safety: always not exists b in agents: ahead(b) and gap(b) < 0", ""),
        ("safety: historically p", "W301"),
        ("safety: p and always q", "W301"),
        ("safety: forall b in agents: clearance(b) > 0", "W301"),
        ("comfort: minimize ego.jerk^2", "W301"),
        ("safety: final(ego.speed) < 1 m/s", ""),
        ("safety: p implies always q", ""),
        ('safety: always agent("b").speed > 1 m/s', "W302"),
        ("safety: always given(p)", "W302"),
        ("safety: always forall b in agents: gap(b) < 9 m implies v < 5", "W303"),
        ("def f(b: agent) = gap(b) < 9 m implies v < 5\nsafety: always forall b in agents: f(b)", "W303"),
        ("safety: always forall b in agents: b.speed < 1 m/s implies v < 5", ""),
        ("safety: always time > 2 s implies v < 5", ""),
        ("safety: always q or given(p implies q)", ""),
        ("comfort: keep_speed(5 m/s)\ncomfort: comfortable()\nsafety: stay_on_road()", ""),
        ("safety: always forall b in agents: gap(ego, b) > 0", "W203"),
        ("safety: always forall b in agents: gap(ego, of=b) > 0 and clearance(ego, b) > 0", ""),
        ("safety: always eventually[1 s, 2 s] p", "W401"),
        ("safety: always p until[1 s, 2 s] q", "W401"),
        ("safety: always[0 s, 2 s] eventually[1 s, 2 s] p", ""),
        ("safety: always eventually[0 s, 2 s] p", ""),
        ("safety: eventually always[1 s, 2 s] p", "W402"),
        ("safety: always v < -1", "W401"),
        ("safety: eventually abs(a) < -1", "W401"),
        ("safety: eventually v > 5 and v < 3", "W401"),
        ("safety: (always v < 3) and (eventually v > 5)", "W401"),
        ("safety: always 5 <= v <= 5", ""),
        ("safety: always 5 <= v <= 4 within 0.5", ""),
        ("safety: always forall b in agents: 5 m <= gap(b) <= 4 m", ""),
        ("safety: always v >= 0", "W402"),
        ("safety: always ego.jerk^2 >= 0", "W402"),
        ("safety: always abs(a) < 1\nsafety: always a > 2", "W403"),
        ("safety: always[0, 2 s] v < 3\nsafety: always[2 s, 4 s] v > 5", "W403"),
        ("safety: always[0, 1 s] v < 3\nsafety: always[2 s, 4 s] v > 5", ""),
        ("safety: always[0, 2 s] v < 3\nsafety: eventually v > 5", ""),
        ("safety: eventually v < 3\nsafety: eventually v > 5", ""),
        ("safety: always v < 5\nsafety: always 2 * v < 6", "W404"),
        ("safety: always v < 3\ntraffic: eventually v < 5", "W404"),
        ("safety: stay_on_road()\nsafety: stay_on_road()", "W404"),
        ("safety: give_room(2 m)\ntraffic: give_room(1 m)", "W404"),
        ("safety: always v < 5\ntraffic: always v < 3", ""),
        ("safety: always[0, 2 s] v < 3\ntraffic: always v < 5", ""),
        ("comfort: eventually v > 5\nsafety: always v < 3", "W405"),
    ],
)
def test_warnings(rules, expected):
    assert sorted(found(NAMES + rules, ignore=["W101"])) == expected.split()


def test_findings_about_bounds_equal_those_of_a_search_over_all_short_signals():
    """Bounds are whole and the tolerance is 0.25, so a grid of halves misses no case. Samples are at 1 s and 2 s."""
    rng, seen = random.Random(0), set()
    signals = list(itertools.product([x / 2 for x in range(-8, 9)], repeat=2))

    def rule():
        op, bound = rng.choice(["always", "eventually"]), rng.randint(-2, 2)
        start, end = rng.choice([(1, 1), (1, 2), (2, 2)])
        text, margin = rng.choice(
            [
                ("a <= {}", lambda x: bound - x),
                ("a >= {}", lambda x: x - bound),
                ("not abs(a) > {}", lambda x: bound - abs(x)),
            ]
        )
        holds = {s for s in signals if {"always": min, "eventually": max}[op](map(margin, s[start - 1 : end])) >= -0.25}
        return f"safety: {op}[{start} s, {end} s] {text.format(bound)} within 0.25\n", holds

    for _ in range(150):
        (first, first_holds), (second, second_holds) = rule(), rule()
        reported = set(found(NAMES + first + second, select=["W4"]))
        truths = {
            "W401": not (first_holds and second_holds),
            "W403": not first_holds & second_holds,
            "W404": first_holds <= second_holds or second_holds <= first_holds,
        }
        assert all(truths[code] for code in reported), first + second
        assert ("W401" in reported) == truths["W401"]
        seen |= reported
    assert seen == set(truths)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("abs(a - 1) + abs(a + 2) <= 2.9", ["W401"]),
        ("abs(a - 1) + abs(a + 2) <= 3", []),
        ("abs(2 * a - 7) - 2 * a >= -7", ["W402"]),
        ("abs(2 * a - 7) - 3 * a >= -1e12", []),
        ("a - a >= 1", ["W401"]),
    ],
)
def test_lines_that_abs_folds_are_solved_exactly(body, expected):
    assert found(f"{NAMES}safety: always {body}\n", select=["W4"]) == expected


def test_a_file_without_rules_is_a_library():
    assert found("def f() = 1") == []
    assert found("def f() = 1\nsafety: stay_on_road()") == ["W101"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("safety: ego.x > 0  # on purpose # noqa: W301", []),
        ("safety: ego.x > 0\n    and ego.y > 0  # NOQA:w301", []),
        ("safety: ego.x > 0  # noqa: W301, W101", ["W102"]),
        ("safety: ego.x > 0  # noqa", ["W301", "W102"]),
        ("safety: always ego.x > 1  # noqa: E202", ["E202", "W102"]),
        ('safety: gap(agent("# noqa: W301")) > 0', ["W301"]),
    ],
)
def test_suppression(text, expected):
    assert found(text) == expected


def test_the_longest_prefix_decides_and_errors_stay():
    text = "let a = 1\nsafety: ego.x > 0\nsafety: nope"
    assert found(text, select=["W3"]) == found(text, select=["W301"], ignore=["W", "E"]) == ["W301", "E101"]
