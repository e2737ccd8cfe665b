"""The Lark parser, and how a file divides into statements and tokens."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from lark import Lark

from normlang.syntax.source import TEXT_OR_COMMENT, Source, Span
from normlang.units import NUMBER_PATTERN, UNIT_PATTERN

# A unit is not the start of a longer name, a call, a field or a setting: `10 m/speed`, `2 m/min(a, b)`, `weight 2 h=1`.
QUANTITY_PATTERN = rf"{NUMBER_PATTERN}(?:[ \t]*{UNIT_PATTERN}(?![\w(]|\.\w|[ \t]*=(?!=)))?"

# What word processors and PDFs put in place of ASCII. One character for one, so that spans stay true.
_LOOKALIKES = str.maketrans("−–×·“”„‘’\u00a0\u2009\u202f\u200b\ufeff", '--**"""\'\'     ')

ASCII = str.maketrans({"≤": "<=", "≥": ">=", "≠": "!=", "²": "^2", "³": "^3"})


def grammar() -> str:
    number = QUANTITY_PATTERN.replace("/", r"\/")
    return Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8") + f"NUMBER: /{number}/\n"


@cache
def lark() -> Lark:
    return Lark(grammar(), parser="lalr", lexer="basic", start="statement", propagate_positions=True)


@cache
def keywords() -> frozenset[str]:
    return frozenset(terminal.pattern.value for terminal in lark().terminals if terminal.pattern.value.isalpha())


def plain(text: str) -> str:
    """The text that Lark reads."""
    return text.translate(_LOOKALIKES)


def comments(source: Source) -> Iterator[Span]:
    for match in re.finditer(TEXT_OR_COMMENT, plain(source.text)):
        if match[0].startswith("#"):
            yield Span(source, *match.span())


def statements(source: Source) -> Iterator[Span]:
    """A statement runs on over lines that are indented further than its first, or that start with `)`."""
    start = end = indent = -1
    for line in re.finditer(r"^([^\S\n]*)([^\s#]).*", plain(source.text), re.MULTILINE):
        if start < 0 or (len(line[1].expandtabs()) <= indent and line[2] != ")"):
            if start >= 0:
                yield Span(source, start, end)
            start, indent = line.start(2), len(line[1].expandtabs())
        end = line.end()
    if start >= 0:
        yield Span(source, start, end)
