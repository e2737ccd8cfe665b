"""The manual's examples are run, and its tables come from the code. Run this file as a script to rewrite the tables."""

import json
import re
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

from normlang.analysis.calls import signature
from normlang.analysis.checker import Checker
from normlang.analysis.lint import lint
from normlang.analysis.lint.codes import codes
from normlang.analysis.load import parse
from normlang.analysis.modules import Project
from normlang.analysis.primitives import COLLECTIONS, FIELDS, PRIMITIVES
from normlang.cli import main
from normlang.energy import Program
from normlang.scene.batch import SceneBatch
from normlang.scene.scene import Scene
from normlang.syntax.formatter import format_source
from normlang.syntax.lexer import keywords
from normlang.syntax.source import Source
from normlang.units import SYMBOLS

ROOT = Path(__file__).parents[2]


def table(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def primitive_tables():
    collections = [(f"`{name}`", member) for name, member in COLLECTIONS.items()]
    fields = [
        (kind, ", ".join(f"`{name}` ({unit})" for name, unit in units.items()))
        for kind, units in FIELDS.items()
        if units
    ]
    primitives = [(f"`{signature(p)}`", p.result, p.doc) for p in PRIMITIVES.values()]
    return "\n".join(
        [
            table(("Collection", "Members"), collections),
            table(("Type", "Fields"), fields),
            table(("Primitive", "Gives", "Meaning"), primitives),
        ]
    )


def code_table():
    return table(("Code", "Name", "Meaning"), [(c.code, c.name, " ".join(c.reason.split())) for c in codes().values()])


TABLES = {"language.md": primitive_tables, "lint.md": code_table}


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def regenerated(name):
    return re.sub(r"(?s)(?<=<!-- generated -->\n).*(?=<!-- end -->)", lambda _: f"\n{TABLES[name]()}\n", page(name))


def blocks(kind):
    return [block for name in TABLES for block in re.findall(rf"(?s)```{kind}\n(.*?)```", page(name))]


@pytest.mark.parametrize("name", TABLES)
def test_tables_are_current(name):
    assert page(name) == regenerated(name), "run `python tests/analysis/test_manual.py`"


@pytest.mark.parametrize("text", blocks("norm"), ids=lambda text: text[:30])
def test_examples_are_clean_formatted_and_run(text):
    source = Source("<example>", text)
    assert (lint(Checker(Project(source))), format_source(source)) == ([], text)
    batch = SceneBatch.of([Scene.load("stopped-car")], dt=0.1, horizon=40, device="cpu", dtype=torch.float32)
    assert Program(parse(text), batch).energy(torch.zeros(1, 1, 40, 4), torch.tensor([0])).isfinite().all()


@pytest.mark.parametrize("transcript", blocks("console"), ids=lambda text: text[:20])
def test_transcripts(transcript, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, text, command, shown = re.fullmatch(r"(?s)\$ cat (\S+)\n(.*)\$ normlang (.*?)\n(.*)", transcript).groups()
    Path(name).write_text(text, encoding="utf-8")
    printed = CliRunner().invoke(main, command.partition(" <")[0].split(), input=text).stdout
    assert printed.startswith(shown[:-4]) if shown.endswith("...\n") else printed == shown


def test_the_manual_and_the_highlighter_know_every_keyword_and_unit():
    patterns = json.loads((ROOT / "editors/vscode/normlang.tmLanguage.json").read_text(encoding="utf-8"))["patterns"]
    words = [pattern["match"] for pattern in patterns if pattern.get("name", "").startswith("keyword")]
    [quantity] = [pattern["match"] for pattern in patterns if "unit" in str(pattern.get("captures"))]
    assert [word for word in keywords() if not any(re.fullmatch(match, word) for match in words)] == []
    assert [re.match(quantity, f"5 {symbol}/s^2")[2] for symbol in SYMBOLS] == [f"{symbol}/s^2" for symbol in SYMBOLS]
    assert [symbol for symbol in SYMBOLS if f"`{symbol}`" not in page("language.md")] == []


if __name__ == "__main__":
    for name in TABLES:
        (ROOT / "docs" / name).write_text(regenerated(name), encoding="utf-8")
