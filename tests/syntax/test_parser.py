import pytest
from lark import Lark
from lark.lexer import Lexer

from normlang.analysis.load import RuleError, parse
from normlang.syntax.lexer import grammar
from tests.analysis.shapes import meaning

NAMES = "let p = ego.x > 0\nlet q = ego.y > 0\nlet r = ego.speed > 0\nlet x = ego.heading\nlet speed = 2 s\n"
CLEAN = """\
let top = 50 km/h  # town

traffic: always ego.speed <= top and
    ego.accel >= -2 * 1 m/s^2
safety: always gap(agent("a")) >= 5 m
"""


def test_the_grammar_has_no_conflicts():
    class Unused(Lexer):
        def __init__(self, conf): ...
        def lex(self, *args): ...

    assert Lark(grammar(), parser="lalr", lexer=Unused, start="statement", strict=True).rules


@pytest.mark.parametrize(
    ("written", "bracketed"),
    [
        ("always p and eventually q or r", "always (p and (eventually (q or r)))"),
        ("p implies q implies r", "p implies (q implies r)"),
        ("p or q implies r", "(p or q) implies r"),
        ("p or q and r", "p or (q and r)"),
        ("p and q until r", "p and (q until r)"),
        ("not p since q", "(not p) since q"),
        ("p until always q and r", "p until (always (q and r))"),
        ("not once p implies q", "not (once (p implies q))"),
        ("not x > 1", "not (x > 1)"),
        ("0 <= x < 1", "(0 <= x) and (x < 1)"),
        ("x - x - 1 + x * 2 / x > 0", "(((x - x) - 1) + ((x * 2) / x)) > 0"),
        ("-x^2^3 * x > x^-1", "(-(x^(2^3))) * x > x^(-1)"),
        ("ego.speed > 10 m/speed", "ego.speed > (10 m) / speed"),
        ("ego.speed > 10 m/min(speed, 3 s)", "ego.speed > 5 m/s"),
        ("ego.x^2 > 3 m^2", "ego.x² > (3 m) * (1 m)"),
        ("p\n  # why\n\n  and (q\n)", "p and q"),
    ],
)
def test_precedence(written, bracketed):
    assert meaning(f"{NAMES}safety: {written}") == meaning(f"{NAMES}safety: {bracketed}")


def test_keywords_end_at_word_boundaries_and_may_name_rules():
    assert meaning("let nothing = 1 m\nlet orbit = nothing\ntraffic until: always ego.x < orbit")[0][1] == "until"


def test_a_weights_name_is_not_taken_for_a_unit():
    text = "def f(s=1, h=1) = minimize mean(s * ego.x + h * ego.y)\ncomfort: "
    assert meaning(text + "f() weight 2 s=3 h=4") == meaning(text + "f(3, 4) weight 2")


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("    ", "\t").replace(" <= ", "\t<=\t"),
        CLEAN.rstrip(),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.replace("<=", "≤").replace(">=", "≥").replace("^2", "²").replace("-", "−").replace("*", "×"),
        CLEAN.replace(" km/h", "kph"),
        CLEAN.replace('"a"', "“a”"),
        CLEAN.replace('"a"', "'a'"),
        "\n" + "".join(f"    {line}  \n" for line in CLEAN.splitlines()),
    ],
)
def test_files_as_people_type_them(typed):
    assert meaning(typed) == meaning(CLEAN)


@pytest.mark.parametrize(
    ("text", "underlined", "message"),
    [
        ("safety: Always ego.x > 0", "Always", "lower case"),
        ("safety: always ego.x > 0 AND ego.y > 0", "AND", "lower case"),
        ("Let a = 1", "Let", "lower case"),
        ("safety: ALWAYS[0 s, 1 s] ego.x > 0", "ALWAYS", "lower case"),
        ("safety: alwys ego.x > 0", "alwys", "`always`"),
        ("safety: stay_on_road() wieght 2", "wieght", "`weight`"),
        ("safety: always ego.x > 0 && ego.y > 0", "&&", "`and`"),
        ("safety: always ego.x > 0 -> ego.y > 0", "->", "`implies`"),
        ("comfort: minimize mean(ego.x**2)", "**", "`^`"),
        ("comfort: maximize mean(ego.x)", "maximize", "negative"),
        ("safety: always if ego.x > 0 then ego.y > 0", "if", "`p implies q`"),
        ("safety: always ego.x > 0 or p q", "q", "expected an operator"),
        ("safety: always ego.y < target.y", "target", 'path("target")'),
        ("// a note", "//", "`#`"),
        ("safety: always ego.x > 1,5 m", "1,5", "`1.5`"),
        ("safety: always ego.speed < 50 KM/H", "KM/H", "`km/h`"),
        ("safety: always ego.accel < 2 m/s2", "m/s2", "`m/s^2`"),
        ("safety: always ego.speed < 50 km / h", "km / h", "`km/h`"),
        ("safety: always ego.speed < 5 knots", "knots", "unknown unit"),
        ("safety: always ego.speed = 5 m/s", "=", "does not compare"),
        ("safety: always (ego.x > 0", "(", "never closed"),
        ("safety: always ego.x > 0)", ")", "closes nothing"),
        ('use "a.norm', '"', "never closed"),
        ("safety: stay_on_road();", ";", "ends with its line"),
        ("safety: always ego.x > $", "$", "dollar sign"),
        ("always ego.x > 0", "always", "level"),
        ("safety stay_on_road()", "safety", "colon"),
        ("safety always ego.x > 0", "safety", "colon"),
        ("margin = 1 m", "margin", "let margin"),
        ("safety keep-clear: true", "keep-clear", "`keep_clear`"),
        ("let in = 1 m", "in", "keyword"),
        ("safety: stay_on_road()\n  comfort: comfortable()", "comfort", "indented"),
        ("safety: always ego.x > 0\nand ego.y > 0", "and", "cannot start"),
        ("safety: always ego.x >", "", "expected a number after `>`"),
        ("safety: always[0 s: 1 s] ego.x > 0", ":", "`,`"),
        ("safety: forall a in agents gap(a) > 0", "gap", "`:`"),
        ("safety: 2 < count a in agents: ahead(a)", "count", "parentheses"),
        ("priority a, b", ",", "`>`"),
    ],
)
def test_a_syntax_error_points_at_its_cause(text, underlined, message):
    with pytest.raises(RuleError) as caught:
        parse(text)
    [finding] = caught.value.diagnostics
    assert (finding.span.text, message in finding.message) == (underlined, True), finding.message


def test_control_characters_do_not_reach_the_terminal():
    with pytest.raises(RuleError) as caught:
        parse("safety: \x1b[31m")
    assert "\x1b" not in str(caught.value)
