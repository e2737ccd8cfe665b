"""Damaged rule files give findings, never a crash; and formatting changes neither meaning nor comments."""

import random
import re
from pathlib import Path

from normlang.analysis.checker import Checker
from normlang.analysis.lint import lint
from normlang.analysis.modules import Project
from normlang.syntax.formatter import format_source
from normlang.syntax.lexer import comments, keywords
from normlang.syntax.source import Source
from tests.analysis.shapes import shape

CORPUS = Path(__file__).with_name("corpus")
ODDITIES = [
    *sorted(keywords()),
    *"()[],:.=<>^*/+-#\"'²≤°\0\t\n\r\u2028\ud7ff0",
    "==",
    "inf",
    "1e308",
    " m",
    "ego",
    "\n ",
]


def damaged(rng):
    pieces = re.findall(r"\w+|\s+|.", (CORPUS / "town.norm").read_text(encoding="utf-8"))
    for _ in range(rng.choice([1, 1, 2, 10])):
        at = rng.randrange(len(pieces))
        alike = [
            piece
            for piece in pieces
            if piece.isdigit() == pieces[at].isdigit() and piece.isalnum() == pieces[at].isalnum()
        ]
        pieces[at] = rng.choice(
            ["", rng.choice(ODDITIES), pieces[at] + rng.choice(ODDITIES), rng.choice(alike), f" {pieces[at]} "]
        )
    return Source(str(CORPUS / "damaged.norm"), "".join(pieces))


def essence(checker):
    rules = [(rule.name, rule.weight, rule.within, shape(rule.body)) for rule in checker.rules.values()]
    return rules, [comment.text.rstrip() for comment in comments(checker.project.root.source)]


def test_damaged_files():
    rng, formatted = random.Random(0), 0
    for _ in range(120):
        source = damaged(rng)
        checker = Checker(Project(source))
        assert all(finding.full() for finding in lint(checker))
        assert checker.errors or len(checker.rules) == sum(hasattr(s, "level") for s in checker.project.statements)
        if not any(error.code == "E001" for error in checker.errors):
            tidy = Source(source.name, format_source(source))
            assert format_source(tidy) == tidy.text
            assert essence(Checker(Project(tidy))) == essence(checker), source.text
            formatted += 1
    assert formatted > 20
