"""The text of a rule file, and places in it."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

TEXT_OR_COMMENT = r"""("[^"\n]*"|'[^'\n]*')|#.*"""


class Source:
    """A named text, without a byte-order mark and with plain newlines."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column, both from 1, in code points."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1


@dataclass(frozen=True)
class Span:
    source: Source
    start: int
    end: int

    @classmethod
    def of(cls, text: str, name: str = "") -> "Span":
        """The whole of a text that is in no file."""
        source = Source(name, text)
        return cls(source, 0, len(source.text))

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def compact(self) -> str:
        """The text on one line, without comments."""
        return " ".join(re.sub(TEXT_OR_COMMENT, r"\1", self.text).split())

    @property
    def line(self) -> int:
        return self.source.position(self.start)[0]

    @property
    def column(self) -> int:
        return self.source.position(self.start)[1]

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"
