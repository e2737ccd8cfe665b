import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from normlang.cli import main

BAD = "traffic: always ego.speed <= 50\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bad.norm").write_text(BAD)


def lint(*args, **options):
    return CliRunner().invoke(main, ["lint", *args], **options)


def test_full_output_underlines_the_span():
    result = lint("bad.norm")
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "bad.norm:1:30: E202 `50` needs a unit: write `50 km/h` or `50 m/s`",
        " 1 | traffic: always ego.speed <= 50",
        "   |                              ^^",
        "   = It has none, but `ego.speed` is a speed (m/s).",
    ]


def test_json_is_one_document():
    [finding] = json.loads(lint("bad.norm", "--output-format", "json").stdout)
    assert finding.items() >= {"code": "E202", "severity": "error", "path": "bad.norm", "line": 1, "column": 30}.items()
    clean = lint("urban", "--output-format", "json")
    assert (clean.exit_code, json.loads(clean.stdout)) == (0, [])


def test_github_output_escapes_the_name_given_for_standard_input():
    result = lint("-", "--stdin-filename", "a,b.norm", "--output-format", "github", "--exit-zero", input="\ufeff" + BAD)
    assert result.exit_code == 0
    assert result.stdout.startswith("::error file=a%2Cb.norm,line=1,col=30,title=E202::`50` needs")
    assert result.stdout.count("\n") == 1


def test_colour_is_for_terminals_that_want_it():
    assert "\x1b[" in lint(color=True, env={"NO_COLOR": ""}).stdout
    assert "\x1b[" not in lint(color=True, env={"NO_COLOR": "1"}).stdout


def test_a_used_file_is_judged_once_with_its_users_levels():
    Path("bad.norm").write_text('priority law\nuse "part.norm"\n')
    Path("part.norm").write_text("law: ego.x > 0\n")
    Path(".hidden").mkdir()
    Path(".hidden/old.norm").write_text(BAD)
    assert [line[:19] for line in lint(".", "--output-format", "concise").stdout.splitlines()] == [
        "part.norm:1:6: W301"
    ]


def test_files_that_use_each_other_are_still_reported():
    Path("bad.norm").write_text('use "other.norm"')
    Path("other.norm").write_text('use "bad.norm"')
    assert "cycle" in lint().stdout


def test_an_unreadable_file_does_not_stop_the_others():
    Path("a.norm").write_bytes("safety: é".encode("utf-16"))
    result = lint("a.norm", "missing.norm", "bad.norm")
    assert (result.exit_code, "E202" in result.stdout) == (2, True)
    assert "UTF-8" in result.stderr
    assert "missing.norm" in result.stderr


def test_an_unknown_code_is_a_usage_error():
    assert lint("--select", "X9").exit_code == 2


def test_linting_the_library_loads_neither_torch_nor_sympy():
    script = """if True:
        import sys
        from normlang.cli import main
        try:
            main(["lint", "urban", "highway", "brake"])
        finally:
            print(sorted({"torch", "sympy", "numpy"} & set(sys.modules)))
    """
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"
