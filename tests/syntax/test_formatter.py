from pathlib import Path

import pytest

from normlang.analysis.modules import PRESETS
from normlang.syntax.diagnostics import RuleError
from normlang.syntax.formatter import format_source
from normlang.syntax.source import Source


def formatted(text):
    return format_source(Source("<test>", text))


@pytest.mark.parametrize(
    ("messy", "tidy"),
    [
        ("", ""),
        ("\n\n  let  a=-1m#why \n\n\n\n#end", "let a = -1 m  #why\n\n#end\n"),
        (
            "def f( a:agent,v : m / s=1m/s , w = 2 )=gap (a , of = ego)≥2e3m",
            "def f(a: agent, v: m/s = 1 m/s, w=2) = gap(a, of=ego) >= 2e3 m\n",
        ),
        (
            "a b :always [0s,1 s]not(x . y ^ 2- -1>3m/s²)weight 2 k = 1",
            "a b: always[0 s, 1 s] not (x.y^2 - -1 > 3 m/s^2) weight 2 k=1\n",
        ),
        ("a: p # one\n# two\n\t\tand (q\n\t\t\tor r\n)", "a: p  # one\n    # two\n    and (q\n        or r\n)\n"),
        ("use “a#b.norm” # it's", 'use "a#b.norm"  # it\'s\n'),
        ("let area = 2 m ^ 2", "let area = 2 m ^ 2\n"),
        ("let v = 10 m/speed + 10 m / s", "let v = 10 m / speed + 10 m / s\n"),
    ],
)
def test_formatting(messy, tidy):
    assert formatted(messy) == tidy
    assert formatted(tidy) == tidy


@pytest.mark.parametrize("path", sorted(PRESETS.rglob("*.norm")), ids=lambda path: path.stem)
def test_the_library_is_formatted(path: Path):
    assert formatted(path.read_text()) == path.read_text()


def test_a_file_with_a_syntax_error_is_refused():
    with pytest.raises(RuleError):
        formatted("safety: (")
